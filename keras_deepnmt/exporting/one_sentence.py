"""The inference graph for a batch of one, in the forms that LiteRT runs well.

The cells and the search are those of every other path. Only the loop over a sentence differs.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from keras_deepnmt.inference.ensemble import Ensemble, Tokens
from keras_deepnmt.layers.chain import BlockChain
from keras_deepnmt.layers.stack import Advanced, one_step
from keras_deepnmt.model.network import Decoded, Encoded


class OneSentence(Ensemble):
    """An `Ensemble` whose batches are one sentence, so that nothing is padded."""

    def _encode(self, source: Tokens) -> list[Encoded]:
        return [model.encode(source.ids, None, unroll=_unroll) for model in self.models]

    def _decode(self, encoded: Sequence[Encoded], ids: tf.Tensor) -> list[Decoded]:
        members = zip(self.models, encoded, strict=True)
        return [model.force(own, ids, unroll=_unroll) for model, own in members]


def _unroll(
    cell: BlockChain,
    inputs: Any,
    states: list[tf.Tensor],
    memory: Any,
    training: bool,
    backwards: bool = False,
    real: tf.Tensor | None = None,
) -> Advanced:
    """See `Unroll`. LiteRT has no `TensorArray`, but it can overwrite a slice of a tensor."""
    projected = cell.project(inputs)
    steps = tf.shape(tf.nest.flatten(projected)[0])[0]

    def body(count: tf.Tensor, old: list[tf.Tensor], found: list[tf.Tensor]) -> Any:
        time = steps - 1 - count if backwards else count
        here = tf.nest.map_structure(lambda x: tf.gather(x, time), projected)
        output, new, context, attention = one_step(cell, here, old, memory, training)
        for after, before in zip(new, old, strict=True):
            after.set_shape(before.shape)
        values = zip(found, (output, context, attention), strict=False)
        place = tf.stack([time, 0, 0])
        written = [
            xla.dynamic_update_slice(rows, tf.expand_dims(x, 0), place) for rows, x in values
        ]
        return count + 1, new, written

    widths = [cell.units]
    if memory:
        widths += [memory.annotations.shape[-1], tf.shape(memory.annotations)[1]]
    start = 0, list(states), [tf.zeros([steps, 1, width]) for width in widths]
    _, last, (output, *attended) = tf.while_loop(lambda count, *_: count < steps, body, start)
    return Advanced(output, last, *attended)
