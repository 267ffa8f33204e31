"""Any Keras cell, in the place of the GRU block that reads a level's input."""

from typing import Any

import keras
from keras import ops

from keras_deepnmt.layers.dropout import DropoutSite


def state_sizes(cell: Any) -> list[int]:
    """Returns the width of each of a Keras cell's states."""
    sizes = getattr(cell, "state_size", None)
    sizes = list(sizes) if isinstance(sizes, list | tuple) else [sizes]
    if not (isinstance(cell, keras.Layer) and sizes and all(isinstance(n, int) for n in sizes)):
        raise ValueError(
            f"{type(cell).__name__} is not a recurrent cell: that is a Keras layer whose"
            " `state_size` is a whole number or a list of them."
        )
    return sizes


def output_size(cell: Any) -> int:
    """Returns the width of a Keras cell's output."""
    return getattr(cell, "output_size", None) or state_sizes(cell)[0]


class KerasBlock(DropoutSite):
    """Runs `cell`. The blocks after it refine its output, which then replaces its first state."""

    def __init__(self, cell: Any, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_size = state_sizes(cell)
        if (output_size(cell), self.state_size[0]) != (units, units):
            raise ValueError(
                f"The output and the first state of {type(cell).__name__}(units={units}) must both"
                f" be {units} wide, not {output_size(cell)} and {self.state_size[0]}."
            )
        self.cell = cell

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_size = input_shape[-1]
        # Unlike `build`, a call also builds the sublayers that the cell leaves to themselves.
        states = [ops.zeros((1, size)) for size in self.state_size]
        self.cell(ops.zeros((1, self.input_size)), states)

    def call(self, inputs: Any, states: list[Any], training: bool = False) -> tuple[Any, list[Any]]:
        """Maps [batch, input] and the cell's states to its output, [batch, units], and states."""
        output, states = self.cell(self.drop(inputs, training), states)
        return output, keras.tree.flatten(states)

    def own_weights(self) -> dict[str, keras.Variable]:
        # By position, since the names that Keras makes up differ from one process to the next.
        return {f"weight_{number}": weight for number, weight in enumerate(self.cell.weights, 1)}
