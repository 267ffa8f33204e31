"""The encoder: alternating bidirectional levels, then unidirectional ones."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_deepnmt.layers.cells import TransitionGRUCell
from keras_deepnmt.layers.named import NamedLayer
from keras_deepnmt.model.levels import LevelFactory
from keras_deepnmt.model.unrolling import Unroll

# Runs a level's two directions: (their cells, their inputs, the mask) → their outputs.
BothWays = Callable[..., tuple[tf.Tensor, tf.Tensor]]


class Encoder(NamedLayer):
    """Every encoder of the paper. With B bidirectional levels, and → and ← for directions:

    F¹ = →cell(x)               R¹ = ←cell(x)
    Fˡ = →cell(Rˡ⁻¹) + Rˡ⁻¹     Rˡ = ←cell(Fˡ⁻¹) + Fˡ⁻¹     for l = 2..B
    C  = [Fᴮ, Rᴮ]               C ← C + →cell(C)            for each level above B
    """

    def __init__(self, levels: LevelFactory, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.levels = levels
        self.config = levels.config

    def build(self, input_shape: tuple[int, ...]) -> None:
        config, units = self.config, self.config.state_size

        def cell(level: int, direction: str, units: int) -> TransitionGRUCell:
            depth = config.enc_transition_depth
            new = self.levels.make(TransitionGRUCell, level, direction, units=units, depth=depth)
            return self.add(new, input_shape[-1] if level == 1 else units)

        self.rightward, self.leftward = [], []
        for level in range(1, config.bidirectional_levels + 1):
            self.rightward.append(cell(level, "_forward", units))
            self.leftward.append(cell(level, "_backward", units))
        self.unidirectional = [
            cell(level, "_forward", 2 * units)
            for level in range(config.bidirectional_levels + 1, config.enc_depth + 1)
        ]
        for higher in (*self.rightward[1:], *self.leftward[1:], *self.unidirectional):
            higher.scale_for_residual()

    def call(
        self,
        embedded: tf.Tensor,
        real: tf.Tensor | None,
        unroll: Unroll,
        both: BothWays | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        """Maps [source, batch, embedding] to the annotations, [source, batch, 2 * state].

        `real`, [source, batch], is False at padding; None says that there is none.
        """
        batch = embedded.shape[1] or tf.shape(embedded)[1]
        held = None if real is None else tf.expand_dims(real, -1)

        def rightward(cell: TransitionGRUCell, x: tf.Tensor) -> tf.Tensor:
            return unroll(cell, x, cell.first_states(batch), (), training).output

        def in_turn(cells: Any, inputs: Any, held: Any) -> tuple[tf.Tensor, tf.Tensor]:
            states = cells[1].first_states(batch)
            leftward = unroll(cells[1], inputs[1], states, (), training, True, held).output
            return rightward(cells[0], inputs[0]), leftward

        both = both or in_turn
        first, *higher = zip(self.rightward, self.leftward, strict=True)
        forward, backward = both(first, (embedded, embedded), held)
        for cells in higher:
            right, left = both(cells, (backward, forward), held)
            forward, backward = right + backward, left + forward
        annotations = tf.concat([forward, backward], axis=-1)
        for cell in self.unidirectional:
            annotations += rightward(cell, annotations)
        return annotations

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], 2 * self.config.state_size)
