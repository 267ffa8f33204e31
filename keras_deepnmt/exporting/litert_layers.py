"""Forms of the layers that LiteRT runs faster, for weights that will not change again.

They give the layers' own results, apart from rounding.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from keras_deepnmt.layers.attention import Attention, Memory, batch_major
from keras_deepnmt.layers.norm import EPSILON
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.model.embedding import NO_TOKEN
from keras_deepnmt.model.model import TranslationModel

LookUp = Callable[[tf.Tensor], Any]  # From ids to rows.
# In bytes. A table of the previous token's terms saves a few percent, which is not worth more.
_LARGEST_TABLE = 2**23


@contextlib.contextmanager
def faster_layers(models: Sequence[TranslationModel], int8: bool) -> Iterator[None]:
    """Within this scope, the layers of `models` compute in the faster forms."""
    with contextlib.ExitStack() as stack:

        def replace(layer: Any, method: str, function: Callable[..., Any]) -> None:
            vars(layer)[method] = function
            stack.callback(vars(layer).pop, method, None)

        for model in models:
            size = model.target_vocabulary.size
            terms = tf.nest.flatten(model.previous_terms(tf.constant([0])))
            if size * sum(x.shape[1] for x in terms) * (1 if int8 else 4) <= _LARGEST_TABLE:
                replace(model, "previous_terms", tabulated(model.previous_terms, size, int8))
            for layer in {model.source_embedding, model.target_embedding}:
                replace(layer, "call", tabulated(layer, layer.table.shape[0], int8))
            for _, layer in model.named_parts():
                if type(layer) is Projection and layer.layer_norm:
                    replace(layer, "call", functools.partial(_project, layer))
                elif type(layer) is Attention:
                    replace(layer, "memory_of", functools.partial(_memory_of, layer))
                    replace(layer, "call", functools.partial(_attend, layer))
        yield


def tabulated(function: LookUp, size: int, int8: bool) -> LookUp:
    """Returns `function`, from the ids of `size` tokens to rows, as a lookup of its results.

    The converter would quantise a table by itself, but then expand all of it to look up one row.
    """
    with tf.init_scope():
        results = function(tf.range(NO_TOKEN, size))
        tables = [np.asarray(table) for table in tf.nest.flatten(results)]
    scales = [np.maximum(np.abs(table).max(0), 1e-30) / 127 for table in tables]
    if int8:
        tables = [np.round(t / s).astype(np.int8) for t, s in zip(tables, scales, strict=True)]

    def look_up(ids: tf.Tensor) -> Any:
        rows = [tf.gather(table, ids - NO_TOKEN) for table in tables]
        if int8:
            rows = [tf.cast(row, tf.float32) * s for row, s in zip(rows, scales, strict=True)]
        return tf.nest.pack_sequence_as(results, rows)

    return look_up


def _project(layer: Projection, x: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
    """N(xW + b). If b and each row of W have mean zero, N need not subtract the mean."""

    def centred(weight: Any) -> list[np.ndarray]:
        with tf.init_scope():
            parts = np.split(weight.numpy(), np.cumsum(layer.widths)[:-1], -1)
        return [part - part.mean(-1, keepdims=True) for part in parts]

    terms = [x @ kernel for kernel in centred(layer.kernel)]
    if layer.use_bias:
        terms = list(map(tf.add, terms, centred(layer.bias)))
    return [
        v * tf.math.rsqrt(tf.reduce_mean(v * v, -1, keepdims=True) + EPSILON) * n.gamma + n.beta
        for v, n in zip(terms, layer.norms, strict=True)
    ]


# With K = exp(2k) and Q = exp(−2q), v tanh(k + q) = v − 2vQ / (K + Q). The softmax cancels the
# first term, and a division takes a fraction of the time of a tanh.


def _memory_of(layer: Attention, annotations: tf.Tensor, mask: None, training: bool) -> Memory:
    annotations = batch_major(annotations)
    return Memory(tf.expand_dims(_exp(2 * layer.keys(annotations)[0]), 1), annotations, None)


def _attend(layer: Attention, state: tf.Tensor, memory: Memory, training: bool = False) -> Any:
    batch, _, source, width = ops.shape(memory.keys)
    query = tf.reshape(_exp(-2 * layer.query(state)[0]), [batch, -1, 1, width])
    terms = query * (-2 * layer.energy[:, 0]) / (memory.keys + query)
    return tf.reshape(tf.nn.softmax(tf.reduce_sum(terms, 3)), [-1, source])


def _exp(x: tf.Tensor) -> tf.Tensor:
    return tf.exp(tf.clip_by_value(x, -80.0, 80.0))  # Float32 overflows at 88.
