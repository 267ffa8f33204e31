"""Corpora, and their way into batches."""
