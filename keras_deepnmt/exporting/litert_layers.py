"""Forms of the layers and of the time loop for LiteRT, with weights that will not change again.

They give the layers' own results, apart from rounding.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from keras_deepnmt.layers.attention import Attention, Memory, batch_major
from keras_deepnmt.layers.projection import EPSILON, Projection
from keras_deepnmt.model.embedding import NO_TOKEN, Embedding, OutputLayer
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.model.restated import unedited
from keras_deepnmt.model.unrolling import TimeLoop


class SliceLoop(TimeLoop):
    """LiteRT has no `TensorArray`, but it can overwrite a slice of a tensor."""

    def unstack(self, x: tf.Tensor) -> tf.Tensor:
        return x

    def read(self, positions: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return tf.gather(positions, time)

    def buffer(self, steps: Any, batch: Any, width: Any) -> tf.Tensor:
        return tf.zeros([steps, batch, width])

    def write(self, buffer: tf.Tensor, time: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        return xla.dynamic_update_slice(buffer, tf.expand_dims(value, 0), tf.stack([time, 0, 0]))

    def stack(self, buffer: tf.Tensor) -> tf.Tensor:
        return buffer


class QuantisedEmbedding(Embedding):
    """The converter would quantise the table by itself, but expand all of it to look up one row.

    This rounds as the converter does for the output layer, so a tied table is stored once.
    """

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        with tf.init_scope():
            table = self.table.numpy().astype(np.float64)
        largest = np.maximum(np.abs(table).max(1, keepdims=True), 1e-30)
        rounded = np.round(table / (largest / 127)).astype(np.int8)
        unit = largest.max() / 2**30  # As integers, the scales are not quantised in their turn.
        scales = np.pad(np.round(largest / unit).astype(np.int32), [(-NO_TOKEN, 0), (0, 0)])
        scales = tf.cast(tf.gather(scales, ids - NO_TOKEN), tf.float32) * (unit / 127)
        return tf.cast(tf.gather(rounded, tf.maximum(ids, 0)), tf.float32) * scales


class BatchedOutput(OutputLayer):
    """XNNPACK multiplies by a matrix that varies only if that is a batch of matrices."""

    def times(self, hidden: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
        return tf.squeeze(tf.expand_dims(hidden, 0) @ tf.expand_dims(columns, 0), 0)


class CentredProjection(Projection):
    """N(xW + b). If b and each row of W have mean zero, N need not subtract the mean."""

    def call(self, x: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
        if not self.norms:
            return super().call(x)
        terms = [x @ kernel for kernel in self._centred(self.kernel)]
        if self.use_bias:
            terms = list(map(tf.add, terms, self._centred(self.bias)))
        return [
            v * tf.math.rsqrt(tf.reduce_mean(v * v, -1, keepdims=True) + EPSILON) * n.gamma + n.beta
            for v, n in zip(terms, self.norms, strict=True)
        ]

    def _centred(self, weight: Any) -> list[np.ndarray]:
        with tf.init_scope():
            parts = np.split(weight.numpy(), np.cumsum(self.widths)[:-1], -1)
        return [part - part.mean(-1, keepdims=True) for part in parts]


class DividingAttention(Attention):
    """With K = exp(2k) and Q = exp(−2q), v tanh(k + q) = v − 2vQ / (K + Q).

    The softmax cancels the first term, and a division takes a fraction of the time of a tanh.
    """

    def memory_of(self, annotations: tf.Tensor, mask: Any, training: bool = False) -> Memory:
        annotations = batch_major(annotations)
        return Memory.of(_exp(2 * self.keys(annotations)[0]), annotations, mask)

    def call(self, state: tf.Tensor, memory: Memory, training: bool = False) -> tf.Tensor:
        query = tf.expand_dims(_exp(-2 * self.query(state)[0]), 1)
        terms = query * (-2 * self.energy[:, 0]) / (memory.keys + query)
        return tf.nn.softmax(tf.reduce_sum(terms, 2) + tf.squeeze(memory.penalty, 1))


def litert_copy(model: TranslationModel, int8: bool) -> TranslationModel:
    """Returns a copy of `model` that shares its weights, and whose layers have the faster forms."""
    forms: dict[type, type] = {OutputLayer: BatchedOutput}
    forms |= {Embedding: QuantisedEmbedding} if int8 else {}
    if unedited():
        forms |= {Projection: CentredProjection, Attention: DividingAttention}
    parts = [part for _, part in model.named_parts()]
    # Keras would copy a layer by saving and loading it, which not every user's layer survives.
    copies: dict[int, Any] = {id(p): object.__new__(forms.get(type(p), type(p))) for p in parts}

    def copied(value: Any) -> Any:
        return list(map(copied, value)) if isinstance(value, list) else copies.get(id(value), value)

    for part in parts:
        copy = copies[id(part)]
        vars(copy).update({name: copied(value) for name, value in vars(part).items()})
    return copies[id(model)]


def _exp(x: tf.Tensor) -> tf.Tensor:
    return tf.exp(tf.clip_by_value(x, -80.0, 80.0))  # Float32 overflows at 88.
