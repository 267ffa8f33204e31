"""Beam search: of all extensions of the live hypotheses, keep the likeliest."""

import tensorflow as tf
from keras import ops

from keras_deepnmt.search.loop import IMPOSSIBLE, Beams, Choice, Task

_GROUP_SIZES = (48, 40, 32, 64, 50)


def choose_best(
    logits: tf.Tensor, log_sum: tf.Tensor, beams: Beams, task: Task, time: tf.Tensor
) -> Choice:
    """The likeliest extensions go, in order, to the slots that are not finished."""
    offsets = tf.where(beams.finished, IMPOSSIBLE, beams.log_prob - log_sum)
    best = likeliest(logits, offsets, time.dtype)
    place = tf.cumsum(tf.cast(~beams.finished, time.dtype), 1, exclusive=True)
    return Choice._make(tf.gather(field, place, batch_dims=1) for field in best)


def likeliest(logits: tf.Tensor, offsets: tf.Tensor, whole: tf.DType) -> Choice:
    """Finds each sentence's `slots` largest sums of a logit and its slot's offset, best first.

    The k largest values lie in the k groups of tokens with the largest maxima. Finding those
    maxima is vectorised, which top-k is not, so this is several times faster than one top-k.

    Args:
        logits: [batch, slots, vocabulary].
        offsets: [batch, slots].
        whole: the type of the parents and tokens.
    """
    _, slots, tokens = ops.shape(logits)
    size = next((n for n in _GROUP_SIZES if tokens % n == 0), _GROUP_SIZES[0])
    groups = -(-tokens // size)
    if tokens % size:
        logits = tf.pad(logits, [[0, 0], [0, 0], [0, -tokens % size]], constant_values=IMPOSSIBLE)
    grouped = tf.reshape(logits, [-1, slots * groups, size])

    def top(values: tf.Tensor, columns: int) -> tuple[tf.Tensor, tf.Tensor]:
        found, places = tf.math.top_k(tf.reshape(values, [-1, slots * columns]), slots)
        return found, tf.cast(places, whole)

    maxima = tf.reshape(tf.reduce_max(grouped, 2), [-1, slots, groups])
    _, group = top(maxima + tf.expand_dims(offsets, 2), groups)
    offsets = tf.gather(offsets, group // groups, batch_dims=1)
    best, place = top(tf.gather(grouped, group, batch_dims=1) + tf.expand_dims(offsets, 2), size)
    group = tf.gather(group, place // size, batch_dims=1)
    token = tf.minimum(group % groups * size + place % size, tokens - 1)
    return Choice(group // groups, token, best)
