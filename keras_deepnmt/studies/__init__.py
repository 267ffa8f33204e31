"""Whole workflows: the demo, and comparisons of architectures."""
