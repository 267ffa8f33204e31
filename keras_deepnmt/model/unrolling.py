"""Runs a cell over a sentence, under ordinary automatic differentiation."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from keras import ops

from keras_deepnmt.layers.chain import BlockChain, CellOutput

Unroll = Callable[..., CellOutput]  # A `TimeLoop`, or the fused path's loop.


class TimeLoop:
    """The loop over time. A subclass may keep more of each step, or keep it in another way."""

    def __call__(
        self,
        cell: BlockChain,
        inputs: Any,
        states: list[tf.Tensor],
        memory: Any,
        training: bool,
        backwards: bool = False,
        real: tf.Tensor | None = None,
    ) -> CellOutput:
        """Returns the cell's outputs at every position, each [time, batch, ...].

        Args:
            cell: the cell.
            inputs: [time, batch, input]; two such for a crGRU.
            states: before the first position that is read, each [batch, width].
            memory: from `cell.memory_of` if the cell attends, or else `()`.
            training: whether dropout applies.
            backwards: whether to read right to left.
            real: [time, batch, 1]; where it is False, the cell keeps its states. Left to right
                needs none, as padding comes last. Outputs at padding are meaningless.
        """
        projected = cell.project(inputs, training)
        steps, batch, _ = ops.shape(tf.nest.flatten(projected)[0])
        positions = tf.nest.map_structure(self.unstack, projected)

        def body(count: tf.Tensor, old: list[tf.Tensor], buffers: dict[str, Any]) -> Any:
            time = steps - 1 - count if backwards else count
            here = tf.nest.map_structure(lambda x: self.read(x, time), positions)
            found = self.step(cell, here, old, memory, training)
            new = found.states
            if real is not None:
                new = [tf.where(tf.gather(real, time), a, b) for a, b in zip(new, old, strict=True)]
            for after, before in zip(new, old, strict=True):
                after.set_shape(before.shape)
            written = {
                name: self.write(x, time, getattr(found, name)) for name, x in buffers.items()
            }
            return count + 1, new, written

        widths = self.widths(cell, memory)
        _, last, buffers = tf.while_loop(
            lambda count, *_: count < steps,
            body,
            (0, list(states), {name: self.buffer(steps, batch, n) for name, n in widths.items()}),
            parallel_iterations=1,
            maximum_iterations=steps if training else None,  # XLA needs it for the gradient.
        )
        return CellOutput(states=last, **{name: self.stack(x) for name, x in buffers.items()})

    def step(self, cell: BlockChain, *arguments: Any) -> CellOutput:
        return cell.step(*arguments)

    def widths(self, cell: BlockChain, memory: Any) -> dict[str, Any]:
        """Returns the fields of `CellOutput` to keep, each with its width."""
        if not memory:
            return {"output": cell.units}
        _, source, width = ops.shape(memory.annotations)
        return {"output": cell.units, "context": width, "attention": source}

    def unstack(self, x: tf.Tensor) -> Any:
        # The gradient is then written a position at a time, and not as a whole sentence for each.
        return tf.TensorArray(x.dtype, tf.shape(x)[0], element_shape=x.shape[1:]).unstack(x)

    def read(self, positions: Any, time: tf.Tensor) -> tf.Tensor:
        return positions.read(time)

    def buffer(self, steps: Any, batch: Any, width: Any) -> Any:
        known = width if isinstance(width, int) else None
        return tf.TensorArray(tf.float32, steps, element_shape=[None, known])

    def write(self, buffer: Any, time: tf.Tensor, value: tf.Tensor) -> Any:
        return buffer.write(time, value)

    def stack(self, buffer: Any) -> tf.Tensor:
        return buffer.stack()


unroll = TimeLoop()
