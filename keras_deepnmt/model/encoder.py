"""The encoder: alternating bidirectional levels, then unidirectional ones."""

from typing import Any

import tensorflow as tf

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers.cells import TransitionGRUCell
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.run import Run
from keras_deepnmt.layers.time_loop import scan


class Encoder(Part):
    """Every encoder of the paper. With B bidirectional levels, and → and ← for directions:

    F¹ = →cell(x)               R¹ = ←cell(x)
    Fˡ = →cell(Rˡ⁻¹) + Rˡ⁻¹     Rˡ = ←cell(Fˡ⁻¹) + Fˡ⁻¹     for l = 2..B
    C  = [Fᴮ, Rᴮ]               C ← C + →cell(C)            for each level above B
    """

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config

    def build(self, input_shape: tuple[int, ...]) -> None:
        config, units = self.config, self.config.state_size
        bidirectional = config.enc_bidirectional_depth or config.enc_depth

        def cell(name: str, units: int, input_size: int) -> TransitionGRUCell:
            new = TransitionGRUCell(
                units, config.enc_transition_depth, config.layer_norm, name=name
            )
            return self.add(new, input_size)

        self.rightward, self.leftward = [], []
        for level in range(1, bidirectional + 1):
            input_size = input_shape[-1] if level == 1 else units
            self.rightward.append(cell(f"level_{level}_forward", units, input_size))
            self.leftward.append(cell(f"level_{level}_backward", units, input_size))
        self.unidirectional = [
            cell(f"level_{level}_forward", 2 * units, 2 * units)
            for level in range(bidirectional + 1, config.enc_depth + 1)
        ]

    def apply(self, embedded: tf.Tensor, mask: tf.Tensor, run: Run) -> tf.Tensor:
        """Maps [source, batch, embedding] and its mask to [source, batch, 2 * state]."""
        batch = tf.shape(embedded)[1]
        backward_mask = tf.expand_dims(tf.cast(mask, embedded.dtype), -1)

        def read(cell: TransitionGRUCell, x: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
            start = tf.zeros([batch, cell.units], x.dtype)
            return scan(cell, cell.project(x, None, run), start, (), run, mask)[0]

        forward = read(self.rightward[0], embedded)
        backward = read(self.leftward[0], embedded, backward_mask)
        for rightward, leftward in zip(self.rightward[1:], self.leftward[1:], strict=True):
            forward, backward = (
                read(rightward, backward) + backward,
                read(leftward, forward, backward_mask) + forward,
            )
        annotations = tf.concat([forward, backward], axis=-1)
        for cell in self.unidirectional:
            annotations += read(cell, annotations)
        return annotations
