"""Dropout with one mask for all positions of a sequence."""

from typing import Any

import keras
from keras import ops

# `keras.layers.RNN` draws and resets the masks of this class's instances alone.
from keras.src.layers.rnn.dropout_rnn_cell import DropoutRNNCell

from keras_deepnmt.layers.named import NamedLayer

__all__ = ["DropoutRNNCell", "DropoutSite", "draw_masks", "reset_masks"]


class DropoutSite(NamedLayer):
    """A layer that drops features of the left operand of its product.

    Attributes:
        input_size: the width of that operand.
        dropout_mask: [batch, input_size], scaled; set for the length of a sequence, or else None.
    """

    input_size: int
    dropout_mask: Any = None

    def drop(self, x: Any, training: bool) -> Any:
        """Applies the mask to [..., batch, input_size]."""
        return x * self.dropout_mask if training and self.dropout_mask is not None else x

    def draw_mask(self, batch: Any, rate: float, seed: keras.random.SeedGenerator) -> None:
        """Draws the mask, unless this sequence has one."""
        if rate and self.dropout_mask is None:
            ones = ops.ones((batch, self.input_size), self.compute_dtype)
            self.dropout_mask = keras.random.dropout(ones, rate, seed=seed)


def draw_masks(cell: Any, batch: Any, input_size: int, units: int) -> None:
    """Has any cell draw its masks ahead of a loop, as `keras.layers.RNN` would."""
    if isinstance(cell, DropoutRNNCell):
        cell.get_dropout_mask(ops.ones((batch, input_size), cell.compute_dtype))
        cell.get_recurrent_dropout_mask(ops.ones((batch, units), cell.compute_dtype))


def reset_masks(cell: Any) -> None:
    """Has any cell forget its masks after a loop."""
    if isinstance(cell, DropoutRNNCell):
        cell.reset_dropout_mask()
        cell.reset_recurrent_dropout_mask()
