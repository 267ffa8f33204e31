"""Dropout with one mask for all positions of a sequence."""

from typing import Any

import keras
from keras import ops

from keras_deepnmt.layers.named import NamedLayer


class DropoutSite(NamedLayer):
    """A layer that drops the share `dropout` of the features that it multiplies by a matrix.

    Attributes:
        input_size: the number of those features.
        dropout_mask: [batch, input_size], scaled; set for the length of a sequence, or else None.
    """

    input_size: int
    dropout_mask: Any = None

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout

    def drop(self, x: Any, training: bool) -> Any:
        """Applies the mask to [..., batch, input_size]."""
        return x * self.dropout_mask if training and self.dropout_mask is not None else x


class DropoutCell(NamedLayer, keras.layers.SimpleRNNCell):
    """A cell whose masks `keras.layers.RNN` draws before its loop and resets after it.

    Keras does that only for its own cells and their subclasses, hence the second base. A subclass
    handles all of its masks in `get_dropout_mask` and `reset_dropout_mask`.
    """

    def get_recurrent_dropout_mask(self, step_input: Any) -> None:
        pass

    def reset_recurrent_dropout_mask(self) -> None:
        pass

    def get_initial_state(self, batch_size: Any = None) -> list[Any]:
        sizes = keras.tree.flatten(self.state_size)
        return [ops.zeros((batch_size, size), self.compute_dtype) for size in sizes]

    def get_config(self) -> dict[str, Any]:
        return keras.Layer.get_config(self)


def dropout_sites(layer: NamedLayer) -> list[DropoutSite]:
    """Returns the parts of `layer` that drop anything."""
    parts = (part for _, part in layer.named_parts())
    return [part for part in parts if isinstance(part, DropoutSite) and part.dropout]


def draw_masks(cell: Any, batch: Any, input_size: int, units: int) -> None:
    """Has any cell draw its masks ahead of a loop, as `keras.layers.RNN` would."""
    if hasattr(cell, "get_dropout_mask"):
        cell.get_dropout_mask(ops.ones((batch, input_size), cell.compute_dtype))
        cell.get_recurrent_dropout_mask(ops.ones((batch, units), cell.compute_dtype))


def reset_masks(cell: Any) -> None:
    """Has any cell forget its masks after a loop."""
    if hasattr(cell, "reset_dropout_mask"):
        cell.reset_dropout_mask()
        cell.reset_recurrent_dropout_mask()
