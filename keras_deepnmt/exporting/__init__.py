"""Writes a model so that it runs without its training code."""
