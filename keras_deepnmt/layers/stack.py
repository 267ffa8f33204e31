"""Cells stacked with residual connections."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_deepnmt.layers.cells import Cell, ConditionalGRUCell, serializable, source_from_states
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.run import Run

Advance = Callable[[Cell, Sequence[tf.Tensor], tf.Tensor, Any, Run], list[tf.Tensor]]


class StackOutput(NamedTuple):
    """The top residual sum, each level's state, and what level 1's attention found, if any."""

    output: tf.Tensor
    states: list[tf.Tensor]
    context: tf.Tensor | None
    attention: tf.Tensor | None


def one_step(
    cell: Cell, projected: Sequence[tf.Tensor], state: tf.Tensor, memory: Any, run: Run
) -> list[tf.Tensor]:
    """Advances a cell by one position; `time_loop.scan` does so for a whole sentence."""
    return cell.step(projected, state, memory, run)


@serializable
class ResidualStackedCell(Part):
    """Stacked cells: o¹ = s¹ and oˡ = oˡ⁻¹ + sˡ, where sˡ is the state of level l after oˡ⁻¹.

    With deep-transition cells this is BiDeep. There is one state per level; if a level is a
    `ConditionalGRUCell`, the annotations and their mask follow them, once.

    Args:
        cells: `TransitionGRUCell`s and `ConditionalGRUCell`s of one width, lowest first.
        feed_context: whether higher levels also read level 1's context, as in the paper's rGRU.

    >>> cell = ResidualStackedCell([ConditionalGRUCell(8), ConditionalGRUCell(8)])
    >>> states = [tf.zeros([2, 8]), tf.zeros([2, 8]), tf.ones([2, 7, 16]), tf.ones([2, 7])]
    >>> keras.layers.RNN(cell)(tf.ones([2, 5, 3]), initial_state=states).shape
    TensorShape([2, 8])
    """

    def __init__(self, cells: Sequence[Cell], feed_context: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not cells or not all(isinstance(cell, Cell) for cell in cells):
            raise ValueError("`cells` must be TransitionGRUCells or ConditionalGRUCells.")
        if len({cell.units for cell in cells}) > 1:
            raise ValueError("Residual connections need all `cells` to have the same `units`.")
        if feed_context and not isinstance(cells[0], ConditionalGRUCell):
            raise ValueError("`feed_context` needs a ConditionalGRUCell as the first cell.")
        contexts = {cell.context_size for cell in cells if isinstance(cell, ConditionalGRUCell)}
        if len(contexts) > 1:
            raise ValueError("All conditional `cells` must have the same `context_size`.")
        self.cells = list(cells)
        self.feed_context = feed_context
        self.context_size = max(contexts, default=0)
        self.output_size = cells[0].units
        self.state_size = [cell.units for cell in cells]
        if self.context_size:
            self.state_size += [self.context_size, 1]

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.add(self.cells[0], input_shape[-1])
        for cell in self.cells[1:]:
            self.add(cell, self.output_size + self.feed_context * self.context_size)

    def remember(self, annotations: tf.Tensor, mask: tf.Tensor, run: Run) -> list[Any]:
        """Returns each level's memory of the source."""
        return [cell.remember(annotations, mask, run) for cell in self.cells]

    def apply(
        self,
        inputs: tf.Tensor,
        states: Sequence[tf.Tensor],
        memories: Sequence[Any],
        run: Run,
        advance: Advance = one_step,
    ) -> StackOutput:
        """Runs the levels from the lowest up, each as far as `advance` takes it."""
        base, *higher = self.cells
        output, *found = advance(base, base.project(inputs, None, run), states[0], memories[0], run)
        context, attention = found or (None, None)
        new_states = [output]
        for cell, state, memory in zip(higher, states[1:], memories[1:], strict=True):
            below = tf.concat([output, context], axis=-1) if self.feed_context else output
            state, *_ = advance(cell, cell.project(below, context, run), state, memory, run)
            new_states.append(state)
            output += state
        return StackOutput(output, new_states, context, attention)

    def call(self, inputs: tf.Tensor, states: Any) -> tuple[tf.Tensor, list[tf.Tensor]]:
        run = Run.reading(self)
        levels = len(self.cells)
        states = tf.nest.flatten(states)
        memories: list[Any] = [()] * levels
        if self.context_size:
            memories = self.remember(*source_from_states(states[levels:]), run)
        result = self.apply(inputs, states[:levels], memories, run)
        return result.output, result.states + states[levels:]

    def get_config(self) -> dict[str, Any]:
        cells = [keras.saving.serialize_keras_object(cell) for cell in self.cells]
        return {**super().get_config(), "cells": cells, "feed_context": self.feed_context}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ResidualStackedCell":
        cells = [keras.saving.deserialize_keras_object(cell) for cell in config["cells"]]
        return cls(**{**config, "cells": cells})
