"""Measures of translation quality, and plots."""
