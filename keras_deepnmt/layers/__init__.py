"""Recurrent cells of the deep architectures, for use in `keras.layers.RNN`."""

from keras_deepnmt.layers.cells import ConditionalGRUCell, TransitionGRUCell
from keras_deepnmt.layers.stack import ResidualStackedCell

__all__ = ["ConditionalGRUCell", "ResidualStackedCell", "TransitionGRUCell"]
