"""Beam search: of all extensions of the live hypotheses, keep the likeliest."""

import tensorflow as tf

from keras_deepnmt.search.loop import IMPOSSIBLE, Beams, Choice, Task

_GROUP_SIZES = (32, 40, 48, 24)


def choose_best(
    logits: tf.Tensor,
    log_sum: tf.Tensor,
    beams: Beams,
    task: Task,
    time: tf.Tensor,
    slots: tf.Tensor,
) -> Choice:
    """Finished hypotheses keep their slots; the likeliest extensions fill the others."""
    sentences, width = tf.unstack(tf.shape(beams.log_prob))
    per_row = tf.minimum(slots, logits.shape[1])
    best, tokens = top_k(logits, per_row)
    so_far = tf.reshape(beams.log_prob, [-1, 1])
    finished = tf.reshape(beams.finished, [-1, 1])
    # A finished hypothesis offers one candidate, itself, which outranks every extension.
    log_prob = tf.where(
        finished,
        tf.where(tf.range(per_row) == 0, so_far, IMPOSSIBLE),
        so_far + (best - tf.expand_dims(log_sum, 1)),
    )
    rank = tf.where(finished & (log_prob > IMPOSSIBLE), -IMPOSSIBLE, log_prob)
    candidates = width * per_row
    _, chosen = tf.math.top_k(
        tf.reshape(rank, [sentences, candidates]), tf.minimum(slots, candidates)
    )
    flat = chosen + tf.expand_dims(tf.range(sentences) * candidates, 1)
    return Choice(
        chosen // per_row,
        tf.gather(tf.reshape(tokens, [-1]), flat),
        tf.gather(tf.reshape(log_prob, [-1]), flat),
    )


def top_k(values: tf.Tensor, k: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.math.top_k` over [rows, columns], several times faster on the CPU for many columns.

    The k largest values lie in the k groups of columns with the largest maxima, and finding those
    maxima is vectorised, which top-k is not.
    """
    columns = values.shape[1]
    size = next((n for n in _GROUP_SIZES if columns % n == 0), _GROUP_SIZES[0])
    if columns < size**2:
        return tf.math.top_k(values, k)
    groups = -(-columns // size)
    if columns % size:
        values = tf.pad(values, [[0, 0], [0, -columns % size]], constant_values=IMPOSSIBLE)
    grouped = tf.reshape(values, [-1, groups, size])
    searched = tf.minimum(k, groups)
    _, group = tf.math.top_k(tf.reduce_max(grouped, 2), searched)
    members = tf.reshape(tf.gather(grouped, group, batch_dims=1), [-1, searched * size])
    best, place = tf.math.top_k(members, k)
    column = tf.gather(group, place // size, batch_dims=1) * size + place % size
    return best, tf.minimum(column, columns - 1)
