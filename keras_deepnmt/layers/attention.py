"""Additive attention over the source annotations."""

from types import MappingProxyType
from typing import Any, NamedTuple

import tensorflow as tf

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.operation import Operation, Tensors, column_sum
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.layers.run import Run

_EXCLUDED = -1e30  # Finite, so that a row with no real position gives no NaN.


class Memory(NamedTuple):
    """What attention needs of a source sentence, computed once for all target steps."""

    keys: tf.Tensor  # [batch, source, width]
    annotations: tf.Tensor  # [batch, source, width]
    penalty: tf.Tensor  # [batch, 1, source]: zero at real positions


class Attention(Part):
    """e_i = tanh(N(C_i K + k) + N(q Q)) v;  α = softmax(e);  c = Σ_i α_i C_i.

    The original adds a scalar to every e_i, which the softmax cancels. It is kept as the weight
    `inert_bias`, so that parameter counts and stored models match the original's.
    """

    def __init__(self, width: int, layer_norm: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.layer_norm = layer_norm

    def build(self, input_shape: tuple[int, ...]) -> None:
        width = self.width
        self.keys = self.add(Projection([width], True, self.layer_norm, name="keys"), width)
        self.query = self.add(
            Projection([width], False, self.layer_norm, name="query"), input_shape[-1]
        )
        self.energy = self.add_weight(
            name="energy", shape=(width, 1), initializer=initializers.matrix(1)
        )
        self.inert_bias = self.add_weight(
            name="inert_bias", shape=(1,), initializer="zeros", trainable=False
        )

    def remember(self, annotations: tf.Tensor, mask: tf.Tensor, run: Run) -> Memory:
        """Prepares annotations, [source, batch, width], with their mask, [source, batch]."""
        (keys,) = self.keys.apply(annotations, run)
        return Memory(
            keys=tf.transpose(keys, [1, 0, 2]),
            annotations=tf.transpose(annotations, [1, 0, 2]),
            penalty=tf.where(tf.transpose(mask), 0.0, _EXCLUDED)[:, None],
        )

    def apply(self, state: tf.Tensor, memory: Memory, run: Run) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the context, [rows, width], and the weights α, [rows, source].

        `state` may hold several consecutive rows per sentence (a beam); they share its memory.
        """
        (query,) = self.query.apply(state, run)
        context, weights = run.do(Attend(), query, *memory, run[self.energy], run.mask(self))
        return context, weights


def _annotations_gradient(weights: tf.Tensor, d_context: tf.Tensor) -> tf.Tensor:
    return tf.matmul(tf.transpose(weights, [1, 2, 0]), tf.transpose(d_context, [1, 0, 2]))


class Attend(Operation):
    """(N(qQ), keys, annotations, penalty, v, mask) → (c, α). `backward` takes no beam."""

    deferred = MappingProxyType({2: _annotations_gradient})

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        query, keys, annotations, penalty, energy, mask = inputs
        width = query.shape[1]
        batch, source, _ = tf.unstack(tf.shape(annotations))
        hidden = tf.tanh(tf.expand_dims(keys, 1) + tf.reshape(query, [batch, -1, 1, width]))
        hidden = tf.reshape(hidden, [batch, -1, width])
        # Masking v for each sentence equals masking tanh(…), and is far less work.
        vector = tf.reshape(energy, [1, width, 1])
        if mask is not None:
            vector *= tf.expand_dims(mask, 2)
        energies = tf.reshape(tf.matmul(hidden, vector), [batch, -1, source])
        weights = tf.nn.softmax(energies + tf.cast(penalty, energies.dtype))
        context = tf.reshape(tf.matmul(weights, annotations), [-1, width])
        weights = tf.reshape(weights, [-1, source])
        return [context, weights], [hidden, weights, vector, annotations, mask]

    def backward(self, saved: Tensors, *d_outputs: Any) -> Tensors:
        (hidden, weights, vector, annotations, mask), (d_context, d_given) = saved, d_outputs
        d_weights = tf.squeeze(tf.matmul(annotations, tf.expand_dims(d_context, 2)), 2)
        if d_given is not None:
            d_weights += d_given
        d_energies = weights * (d_weights - tf.reduce_sum(weights * d_weights, 1, keepdims=True))
        d_hidden = tf.expand_dims(d_energies, 2) * tf.reshape(vector, [-1, 1, hidden.shape[2]])
        d_keys = tf.raw_ops.TanhGrad(y=hidden, dy=d_hidden)
        d_vector = tf.squeeze(tf.matmul(tf.expand_dims(d_energies, 1), hidden), 1)
        d_energy = tf.expand_dims(column_sum(d_vector if mask is None else d_vector * mask), 1)
        return [tf.reduce_sum(d_keys, 1), d_keys, (weights, d_context), None, d_energy, None]
