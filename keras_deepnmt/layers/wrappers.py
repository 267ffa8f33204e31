"""A user's Keras layers, in the place of GRU blocks or of attention."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.layers.attention import Memory, batch_major
from keras_deepnmt.layers.base import DropoutSite
from keras_deepnmt.layers.block import BlockOutput


def state_sizes(cell: Any) -> list[int]:
    """Returns the width of each of a Keras cell's states."""
    sizes = getattr(cell, "state_size", None)
    sizes = list(sizes) if isinstance(sizes, list | tuple) else [sizes]
    if not (isinstance(cell, keras.Layer) and sizes and all(isinstance(n, int) for n in sizes)):
        raise InputError(
            f"{type(cell).__name__} is not a recurrent cell: that is a Keras layer whose"
            " `state_size` is a whole number or a list of them."
        )
    return sizes


def output_size(cell: Any) -> int:
    """Returns the width of a Keras cell's output."""
    return getattr(cell, "output_size", None) or state_sizes(cell)[0]


def draw_masks(cell: Any, batch: Any, input_size: int, units: int) -> None:
    """Has any cell draw its dropout masks ahead of a loop, as `keras.layers.RNN` would."""
    if hasattr(cell, "get_dropout_mask"):
        cell.get_dropout_mask(ops.ones((batch, input_size), cell.compute_dtype))
        cell.get_recurrent_dropout_mask(ops.ones((batch, units), cell.compute_dtype))


def reset_masks(cell: Any) -> None:
    """Has any cell forget its masks after a loop."""
    if hasattr(cell, "reset_dropout_mask"):
        cell.reset_dropout_mask()
        cell.reset_recurrent_dropout_mask()


class Wrapper(DropoutSite):
    """Holds a user's layer. `build` calls it, as only that builds all of its sublayers."""

    def __init__(self, cell: keras.Layer, dropout: float, name: str) -> None:
        super().__init__(dropout, name)
        self.cell = cell

    def own_weights(self) -> dict[str, keras.Variable]:
        # By position, since the names that Keras makes up differ from one process to the next.
        return {f"weight_{number}": weight for number, weight in enumerate(self.cell.weights, 1)}


class KerasBlock(Wrapper):
    """Runs `cell` as a first block. Unless it is `last`, its output replaces its first state."""

    def __init__(self, cell: keras.Layer, units: int, dropout: float, last: bool) -> None:
        super().__init__(cell, dropout, "block_1")
        self.state_size, self.last = state_sizes(cell), last
        if (output_size(cell), self.state_size[0]) != (units, units):
            raise InputError(
                f"The output and the first state of {type(cell).__name__}(units={units}) must both"
                f" be {units} wide, not {output_size(cell)} and {self.state_size[0]}."
            )

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_size = input_shape[-1]
        self.cell(ops.zeros((1, self.input_size)), _zeros(self.state_size))

    def call(self, states: list[Any], inputs: Any, training: bool = False) -> BlockOutput:
        output, new = self.cell(self.drop(inputs, training), states)
        first, *others = keras.tree.flatten(new)
        return {"state": output}, [first if self.last else output, *others]


class KerasTransition(Wrapper):
    """Runs `cell` in the place of a block that has no input, on states of `carried_sizes`.

    A plain layer maps the first state to a new one. A recurrent cell gets a zero for its input and
    as many of the states as it has, so LSTM blocks hand their memory along the transition.
    """

    input_size = 1

    def __init__(self, cell: keras.Layer, carried_sizes: list[int], name: str) -> None:
        super().__init__(cell, 0.0, name)
        self.carried_sizes = tuple(carried_sizes)
        self.state_size = tuple(state_sizes(cell) if hasattr(cell, "state_size") else ())
        if self.state_size != self.carried_sizes[: len(self.state_size)]:
            raise InputError(
                f"The transition's {type(cell).__name__} has states of widths {self.state_size},"
                f" but its level carries {self.carried_sizes}. Give a `cell` with the same states."
            )

    def build(self, input_shape: tuple[int, ...]) -> None:
        width = self.call(_zeros(self.carried_sizes))[0]["state"].shape[-1]
        if width != input_shape[-1]:
            raise InputError(
                f"The transition's {type(self.cell).__name__} must return a state that is"
                f" {input_shape[-1]} wide, not {width}."
            )

    def call(self, states: list[Any], inputs: None = None) -> BlockOutput:
        if count := len(self.state_size):
            output, new = self.cell(ops.zeros_like(states[0][:, :1]), states[:count])
            states = [*keras.tree.flatten(new), *states[count:]]
        else:
            output = self.cell(states[0])
        return {"state": output}, [output, *states[1:]]


class KerasAttention(Wrapper):
    """Runs a user's attention over annotations that are `width` wide. `dropout` is the query's.

    The layer's `prepare`, if it has one, maps the annotations, [batch, source, width], to a memory
    of tensors that start with [batch]. Its `call` maps queries, [batch, queries, units], the memory
    and the mask, [batch, source], to contexts, [batch, queries, width], and attention weights,
    [batch, queries, source]. In search, each hypothesis is a row of the batch.
    """

    def __init__(self, layer: keras.Layer, width: int, dropout: float) -> None:
        super().__init__(layer, dropout, "attention")
        self.width = width

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_size, name = input_shape[-1], type(self.cell).__name__
        # Two sentences with three queries each, and the last of five positions is padding.
        queries, mask = ops.zeros((2, 3, self.input_size)), ops.tile(ops.arange(5) < 4, (2, 1))
        memory = self._prepare(ops.zeros((2, 5, self.width)))
        try:
            context, weights = self.cell(queries, memory, mask)
        except TypeError as error:
            raise InputError(
                f"The attention {name} must map (queries, memory, mask) to contexts and weights:"
                f" {error}"
            ) from error
        found = [tuple(x.shape) for x in (context, weights)]
        found += {x.shape[0] for x in keras.tree.flatten(memory)} - {2}
        if found != [(2, 3, self.width), (2, 3, 5)]:
            raise InputError(
                f"The attention {name} must return contexts, [batch, queries, {self.width}], and"
                " weights, [batch, queries, source], from a memory whose tensors start with"
                f" [batch]. For a batch of 2, 3 queries and 5 positions, it gave {found}."
            )
        if ops.max(weights[..., -1]) > 1e-6:
            raise InputError(f"The attention {name} must give no weight where `mask` is False.")

    def memory_of(self, annotations: Any, mask: Any, training: bool = False) -> Memory:
        """Prepares annotations, [source, batch, width], and their mask, [source, batch] or None."""
        annotations = batch_major(annotations)
        return Memory.of(self._prepare(annotations), annotations, mask)

    def call(self, state: Any, memory: Memory, training: bool = False) -> tuple[Any, Any]:
        """Maps q, [rows, units], to the context, [rows, width], and the weights, [rows, source]."""
        batch, source, _ = ops.shape(memory.annotations)
        penalty = ops.zeros((batch, 1, source)) if memory.penalty is None else memory.penalty
        queries = ops.reshape(self.drop(state, training), (batch, -1, self.input_size))
        context, weights = self.cell(queries, memory.keys, ops.squeeze(penalty, 1) > -1)
        return ops.reshape(context, (-1, self.width)), ops.reshape(weights, (-1, source))

    def _prepare(self, annotations: Any) -> Any:
        return self.cell.prepare(annotations) if hasattr(self.cell, "prepare") else annotations


def _zeros(sizes: Sequence[int]) -> list[Any]:
    return [ops.zeros((1, size)) for size in sizes]
