"""The decoder: a conditional cell with any number of levels above it."""

from typing import Any

import tensorflow as tf

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers.cells import (
    Cell,
    ConditionalGRUCell,
    ReusedContextGRUCell,
    TransitionGRUCell,
)
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.layers.run import Run
from keras_deepnmt.layers.stack import ResidualStackedCell


class Decoder(ResidualStackedCell):
    """Every decoder of the paper: a residual stack that starts from a summary of the source."""

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        base = ConditionalGRUCell(
            config.state_size, config.dec_base_transition_depth, config.layer_norm, name="level_1"
        )
        higher = [_higher_cell(config, f"level_{n}") for n in range(2, config.dec_depth + 1)]
        super().__init__([base, *higher], config.dec_high_context, **kwargs)
        self.layer_norm = config.layer_norm

    def build(self, input_shape: tuple[int, ...]) -> None:
        start = Projection([self.output_size], True, self.layer_norm, name="initial_state")
        self.start = self.add(start, self.context_size)
        super().build(input_shape)

    def initial_states(self, annotations: tf.Tensor, mask: tf.Tensor, run: Run) -> list[tf.Tensor]:
        """s₀ = tanh(N(mean_i(C_i) W + b)), the same for every level."""
        real = tf.expand_dims(tf.cast(mask, annotations.dtype), -1)
        mean = tf.reduce_sum(annotations * real, 0) / tf.maximum(tf.reduce_sum(real, 0), 1.0)
        return [tf.tanh(self.start.apply(mean, run)[0])] * len(self.cells)


def _higher_cell(config: ModelConfig, name: str) -> Cell:
    if config.dec_high_cell == "crgru":
        return ReusedContextGRUCell(config.state_size, config.layer_norm, name=name)
    kind = ConditionalGRUCell if config.dec_high_cell == "cgru" else TransitionGRUCell
    depth = config.dec_high_transition_depth or kind.minimum_depth
    return kind(config.state_size, depth, config.layer_norm, name=name)
