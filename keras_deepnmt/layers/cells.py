"""Deep-transition GRU cells: chains of blocks within one time step."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_deepnmt.layers.attention import Attention, Memory
from keras_deepnmt.layers.block import GRUBlock, Kind
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.run import Run

serializable = keras.saving.register_keras_serializable(package="keras_deepnmt")


class Cell(Part):
    """A chain of GRU blocks, split into the work that depends on the state and the rest.

    A time loop calls `project` and `remember` once for a whole sentence, then `step` per position.
    """

    minimum_depth = 1

    def __init__(self, units: int, depth: int, layer_norm: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"`units` must be positive, not {units}.")
        if depth < self.minimum_depth:
            raise ValueError(f"`depth` must be at least {self.minimum_depth}, not {depth}.")
        self.units = units
        self.depth = depth
        self.layer_norm = layer_norm
        self.state_size: int | list[int] = units
        self.output_size = units
        self.blocks: list[GRUBlock] = []

    def _add_block(self, kind: Kind, input_size: int) -> None:
        block = GRUBlock(kind, self.units, self.layer_norm, name=f"block_{len(self.blocks) + 1}")
        self.blocks.append(self.add(block, input_size))

    def project(self, inputs: tf.Tensor, context: tf.Tensor | None, run: Run) -> list[tf.Tensor]:
        """Computes the input terms, for one position or for [time, batch, input] at once."""
        return self.blocks[0].input_term.apply(inputs, run)

    def remember(self, annotations: tf.Tensor, mask: tf.Tensor, run: Run) -> Sequence[tf.Tensor]:
        """Returns what the cell needs of the source: nothing, unless it attends."""
        return ()

    def step(
        self, projected: Sequence[tf.Tensor], state: tf.Tensor, memory: Any, run: Run
    ) -> list[tf.Tensor]:
        """Returns the next state, followed by the context and the weights if the cell attends.

        All computing must go through `run.do`, or the time loop cannot differentiate it.
        """
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "depth": self.depth, "layer_norm": self.layer_norm}
        return {**super().get_config(), **own}


@serializable
class TransitionGRUCell(Cell):
    """A deep-transition GRU: a block that reads the input, then `depth - 1` that do not.

    Args:
        units: width of the state, which is also the output.
        depth: GRU blocks per time step; 1 is an ordinary GRU.
        layer_norm: whether every product is layer-normalised.

    >>> layer = keras.layers.RNN(TransitionGRUCell(8, depth=4), return_sequences=True)
    >>> layer(tf.ones([2, 5, 3])).shape
    TensorShape([2, 5, 8])
    """

    def __init__(self, units: int, depth: int = 1, layer_norm: bool = True, **kwargs: Any) -> None:
        super().__init__(units, depth, layer_norm, **kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self._add_block("input", input_shape[-1])
        for _ in range(self.depth - 1):
            self._add_block("transition", self.units)

    def step(
        self, projected: Sequence[tf.Tensor], state: tf.Tensor, memory: Any, run: Run
    ) -> list[tf.Tensor]:
        state = self.blocks[0].apply(state, run, projected)
        for block in self.blocks[1:]:
            state = block.apply(state, run)
        return [state]

    def call(self, inputs: tf.Tensor, states: Any) -> tuple[tf.Tensor, list[tf.Tensor]]:
        run = Run.reading(self)
        (previous,) = tf.nest.flatten(states)
        (state,) = self.step(self.project(inputs, None, run), previous, (), run)
        return state, [state]


@serializable
class ConditionalGRUCell(Cell):
    """A conditional GRU: a block, attention, a block that reads the context, then `depth - 2` more.

    `keras.layers.RNN` takes no constants, so the source travels as state. Pass
    `initial_state=[state, annotations, mask]`, shaped [batch, units],
    [batch, source, context_size] and [batch, source] (1.0 at real positions, 0.0 at padding).

    Args:
        units: width of the state, which is also the output.
        depth: GRU blocks per time step, counting the two around attention.
        layer_norm: whether every product is layer-normalised.
        context_size: width of the annotations; by default `2 * units`.

    >>> layer = keras.layers.RNN(ConditionalGRUCell(8, depth=3))
    >>> source = [tf.ones([2, 7, 16]), tf.ones([2, 7])]
    >>> layer(tf.ones([2, 5, 3]), initial_state=[tf.zeros([2, 8]), *source]).shape
    TensorShape([2, 8])
    """

    minimum_depth = 2

    def __init__(
        self,
        units: int,
        depth: int = 2,
        layer_norm: bool = True,
        context_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, depth, layer_norm, **kwargs)
        self.context_size = 2 * units if context_size is None else context_size
        if self.context_size < 1:
            raise ValueError(f"`context_size` must be positive, not {context_size}.")
        self.state_size = [units, self.context_size, 1]

    def build(self, input_shape: tuple[int, ...]) -> None:
        self._add_block("input", input_shape[-1])
        attention = Attention(self.context_size, self.layer_norm, name="attention")
        self.attention = self.add(attention, self.units)
        self._add_block("context", self.context_size)
        for _ in range(self.depth - 2):
            self._add_block("conditional_transition", self.units)

    def remember(self, annotations: tf.Tensor, mask: tf.Tensor, run: Run) -> Memory:
        return self.attention.remember(annotations, mask, run)

    def step(
        self, projected: Sequence[tf.Tensor], state: tf.Tensor, memory: Any, run: Run
    ) -> list[tf.Tensor]:
        first, second, *rest = self.blocks
        state = first.apply(state, run, projected)
        context, weights = self.attention.apply(state, memory, run)
        state = second.apply(state, run, second.input_term.apply(context, run))
        for block in rest:
            state = block.apply(state, run)
        return [state, context, weights]

    def call(self, inputs: tf.Tensor, states: Any) -> tuple[tf.Tensor, list[tf.Tensor]]:
        run = Run.reading(self)
        previous, *source = states
        memory = self.remember(*source_from_states(source), run)
        state, _, _ = self.step(self.project(inputs, None, run), previous, memory, run)
        return state, [state, *source]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "context_size": self.context_size}


class ReusedContextGRUCell(Cell):
    """The crGRU: the two blocks of a conditional GRU, fed the context that level 1 found."""

    def __init__(self, units: int, layer_norm: bool, **kwargs: Any) -> None:
        super().__init__(units, 2, layer_norm, **kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self._add_block("input", input_shape[-1])
        self._add_block("context", 2 * self.units)

    def project(self, inputs: tf.Tensor, context: tf.Tensor | None, run: Run) -> list[tf.Tensor]:
        return super().project(inputs, context, run) + self.blocks[1].input_term.apply(context, run)

    def step(
        self, projected: Sequence[tf.Tensor], state: tf.Tensor, memory: Any, run: Run
    ) -> list[tf.Tensor]:
        first, second = self.blocks
        return [second.apply(first.apply(state, run, projected[:2]), run, projected[2:])]


def source_from_states(states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """Turns the annotations and mask among a Keras RNN's states into their time-major form."""
    if len(states) != 2 or len(states[0].shape) != 3:
        raise ValueError(
            "A cell that attends needs `initial_state` to end with the annotations,"
            " [batch, source, context_size], and their mask, [batch, source]."
        )
    annotations, mask = states
    return tf.transpose(annotations, [1, 0, 2]), tf.transpose(tf.cast(mask, tf.bool))
