"""Layer normalisation: N(v) = γ ⊙ (v − mean v) / sqrt(var v + ε) + β, over each row."""

import tensorflow as tf

from keras_deepnmt.layers.operation import Operation, Tensors, column_sum
from keras_deepnmt.layers.part import Part

EPSILON = 1e-5  # The original's. Keras's 1e-3 moves log-probabilities in the third decimal.


class NormWeights(Part):
    """The γ and β of one norm."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.gamma = self.add_weight(name="gamma", shape=input_shape[-1:], initializer="ones")
        self.beta = self.add_weight(name="beta", shape=input_shape[-1:], initializer="zeros")


class Normalise(Operation):
    """(v [rows, width], γ, β) → N(v)."""

    def forward(self, *inputs: tf.Tensor) -> tuple[Tensors, Tensors]:
        v, gamma, beta = inputs
        centred = v - _row_mean(v)
        scale = tf.math.rsqrt(_row_mean(tf.square(centred)) + EPSILON)
        unit = centred * scale
        return [tf.nn.bias_add(unit * gamma, beta)], [unit, scale, gamma]

    def backward(self, saved: Tensors, *d_outputs: tf.Tensor) -> Tensors:
        (unit, scale, gamma), (d_output,) = saved, d_outputs
        d_unit = d_output * gamma
        d_v = (d_unit - _row_mean(d_unit) - unit * _row_mean(d_unit * unit)) * scale
        return [d_v, column_sum(d_output * unit), column_sum(d_output)]


def _row_mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(x, axis=1, keepdims=True)
