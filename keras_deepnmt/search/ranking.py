"""Puts the hypotheses that search found in their final order."""

from typing import NamedTuple

import tensorflow as tf
from keras import ops

from keras_deepnmt.search.loop import IMPOSSIBLE, Beams


class Ranked(NamedTuple):
    """Hypotheses, best first. Slots from `found` on are padding, and hold zeros."""

    ids: tf.Tensor  # [batch, slots, time], padded with zeros to the length limit
    lengths: tf.Tensor  # [batch, slots], counting end-of-sentence
    log_prob: tf.Tensor  # [batch, slots]
    score: tf.Tensor  # [batch, slots]
    finished: tf.Tensor  # [batch, slots]
    found: tf.Tensor  # [batch]


def rank(beams: Beams, eos: int, length_penalty: tf.Tensor | float) -> Ranked:
    """Sorts by score = log_prob / lengthᵃ."""
    filled = beams.log_prob > IMPOSSIBLE
    tokens = tf.reduce_sum(tf.cast((beams.ids >= 0) & (beams.ids != eos), tf.int32), 2)
    lengths = tf.where(filled, tokens + tf.cast(beams.finished, tf.int32), 0)
    score = beams.log_prob / tf.cast(tf.maximum(lengths, 1), tf.float32) ** length_penalty
    order = tf.math.top_k(tf.where(filled, score, IMPOSSIBLE), ops.shape(score)[1]).indices
    ids = tf.cast(beams.ids, tf.int32)
    fields = (
        tf.where(tf.range(tf.shape(ids)[2]) < tf.expand_dims(lengths, 2), ids, 0),
        lengths,
        tf.where(filled, beams.log_prob, 0.0),
        tf.where(filled, score, 0.0),
        beams.finished,
    )
    found = tf.reduce_sum(tf.cast(filled, tf.int32), 1)
    return Ranked._make([*(tf.gather(field, order, batch_dims=1) for field in fields), found])
