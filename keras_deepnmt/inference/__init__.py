"""Translating and scoring with a trained model: `Translator`, and the runtimes under it."""
