"""The first public home of these two names, kept for the programs that import them from here."""

from keras_deepnmt.inference.runtime import Hypothesis
from keras_deepnmt.inference.translator import Translator

__all__ = ["Hypothesis", "Translator"]
