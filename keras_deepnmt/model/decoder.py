"""The decoder: a conditional cell with any number of levels above it."""

from typing import Any

import tensorflow as tf

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers.cells import ConditionalGRUCell, ReusedContextGRUCell, TransitionGRUCell
from keras_deepnmt.layers.chain import BlockChain
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.layers.stack import ResidualStackedCell
from keras_deepnmt.model.levels import CellClass, with_first_block


class Decoder(ResidualStackedCell):
    """Every decoder of the paper: a residual stack that starts from a summary of the source.

    Annotations are [source, batch, 2 * state]. `real`, [source, batch], is False at their padding,
    and None if they have none.
    """

    def __init__(self, config: ModelConfig, cell: CellClass | None, **kwargs: Any) -> None:
        levels = [_level(config, number) for number in range(1, config.dec_depth + 1)]
        cells = [with_first_block(level, cell) for level in levels]
        super().__init__(cells, config.feeds_context, **kwargs)
        self.layer_norm = config.layer_norm

    def build(self, input_shape: tuple[int, ...]) -> None:
        start = Projection([self.output_size], True, self.layer_norm, name="initial_state")
        self.start = self.add(start, self.context_size)
        super().build(input_shape)

    def initial_states(
        self, annotations: tf.Tensor, real: tf.Tensor | None, training: bool
    ) -> list[list[tf.Tensor]]:
        """Returns each level's states. The first is s₀ = tanh(N(mean_i(C_i) W + b)) for all."""
        if real is None:
            mean = tf.reduce_mean(annotations, 0)
        else:
            counted = tf.expand_dims(tf.cast(real, annotations.dtype), -1)
            mean = tf.reduce_sum(annotations * counted, 0) / tf.maximum(
                tf.reduce_sum(counted, 0), 1
            )
        start = tf.tanh(self.start(mean, training=training)[0])
        batch = start.shape[0] or tf.shape(start)[0]
        return [[start, *cell.first_states(batch)[1:]] for cell in self.cells]

    def remember(self, annotations: tf.Tensor, real: tf.Tensor | None, training: bool) -> list[Any]:
        """Returns each level's `Memory` of the source, or `()` for one that does not attend."""
        return [
            cell.remember(annotations, real, training)
            if isinstance(cell, ConditionalGRUCell)
            else ()
            for cell in self.cells
        ]

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.output_size)


def _level(config: ModelConfig, number: int) -> BlockChain:
    units, norm = config.state_size, config.layer_norm
    options: dict[str, Any] = {"name": f"level_{number}", "dtype": "float32"}
    options["linear_path"] = config.linear_path
    if number == 1:
        return ConditionalGRUCell(units, config.dec_base_transition_depth, norm, **options)
    if config.dec_high_cell == "crgru":
        return ReusedContextGRUCell(units, norm, **options)
    kind = ConditionalGRUCell if config.dec_high_cell == "cgru" else TransitionGRUCell
    return kind(units, config.high_transition_depth, norm, **options)
