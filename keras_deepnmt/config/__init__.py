"""Every option, declared once; presets; and the merge of both. No TensorFlow here."""

from keras_deepnmt.config.model import ModelConfig
from keras_deepnmt.config.search import SearchConfig
from keras_deepnmt.config.training import TrainingConfig

__all__ = ["ModelConfig", "SearchConfig", "TrainingConfig"]
