"""How hypotheses are chosen at each step, by beam search or sampling, and ranked at the end."""

from typing import Any, NamedTuple

import tensorflow as tf
from keras import ops

from keras_deepnmt.search.loop import IMPOSSIBLE, Beams, Choice, Choose, Penalise, Prediction, Task

GROUP = 32  # If the number of logits is known only at run time, it must be a multiple of this.


def choose_best(
    prediction: Prediction, beams: Beams, task: Task, time: tf.Tensor, penalise: Penalise
) -> Choice:
    """The best extensions go, in order, to the slots that are not closed.

    Only the likeliest are checked for loops. One spare is enough to lead a beam out of a loop.
    """
    logits, listed, packed, offsets, closed = prediction
    parents, tokens, log_prob = likeliest(logits, packed.rows, offsets)
    tokens = tokens if listed is None else tf.gather(listed, tokens)
    # A sentence has one spare, however wide its batch is.
    ranks = tf.cast(tf.range(ops.shape(log_prob)[1]), time.dtype)
    log_prob = tf.where(ranks <= tf.expand_dims(task.slots, 1), log_prob, IMPOSSIBLE)
    cost = penalise(parents, tokens)
    penalty = tf.gather(beams.penalty, parents, batch_dims=1) + cost
    candidates = Choice(parents, tokens, log_prob - cost, penalty)
    order = tf.cast(tf.math.top_k(candidates.log_prob, ops.shape(offsets)[1]).indices, time.dtype)
    place = tf.cumsum(tf.cast(~closed, time.dtype), 1, exclusive=True)
    chosen = tf.gather(order, place, batch_dims=1)
    return Choice._make(tf.gather(field, chosen, batch_dims=1) for field in candidates)


def likeliest(logits: tf.Tensor, rows: tf.Tensor, offsets: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Finds each sentence's `slots` + 1 largest sums of a logit and its slot's offset, best first.

    The k largest values lie in the k groups of tokens with the largest maxima. Finding those
    maxima is vectorised, which top-k is not, so this is several times faster than one top-k.

    Args:
        logits: [rows, vocabulary].
        rows: [batch, slots], the row of each slot, in the type that the parents and tokens get.
        offsets: [batch, slots].

    Returns:
        The parents, the tokens and the sums, each [batch, slots + 1].
    """
    slots, (grouped, groups) = ops.shape(offsets)[1], _grouped(logits)
    size = grouped.shape[1]

    def top(values: tf.Tensor, count: Any) -> tuple[tf.Tensor, tf.Tensor]:
        found, places = tf.math.top_k(tf.reshape(values, [ops.shape(rows)[0], -1]), count)
        return found, tf.cast(places, rows.dtype)

    maxima = tf.gather(tf.reshape(tf.reduce_max(grouped, 1), [-1, groups]), rows)
    one_group = logits.shape[1] is not None and logits.shape[1] <= size
    count = slots if one_group else slots + 1  # Then there are only `slots` groups.
    _, group = top(maxima + tf.expand_dims(offsets, 2), count)
    groups = tf.cast(groups, rows.dtype)
    parents, group = group // groups, group % groups
    members = tf.gather(grouped, tf.gather(rows, parents, batch_dims=1) * groups + group)
    offsets = tf.expand_dims(tf.gather(offsets, parents, batch_dims=1), 2)
    best, place = top(members + offsets, slots + 1)
    parents, group = (tf.gather(each, place // size, batch_dims=1) for each in (parents, group))
    last = tf.cast(ops.shape(logits)[1] - 1, rows.dtype)
    return parents, tf.minimum(group * size + place % size, last), best


def _grouped(logits: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """Cuts each row into groups of tokens. Returns [rows × groups, size] and `groups`."""
    known = logits.shape[1] or GROUP
    size = next((n for n in (48, 40, GROUP, 64, 50) if known % n == 0), GROUP)
    if known % size:
        logits = tf.pad(logits, [[0, 0], [0, -known % size]], constant_values=IMPOSSIBLE)
    # LiteRT would copy for a shape that varies.
    return tf.reshape(logits, [-1, size]), ops.shape(logits)[1] // size


def sampler(temperature: tf.Tensor, top_k: tf.Tensor) -> Choose:
    """Returns a rule that draws by `task.noise`. `log_prob` stays the model's own, untempered.

    Samples follow the model's distribution, loops included. A draw finds its group of tokens first,
    since running sums are slow.
    """
    ranks = tf.range(tf.clip_by_value(top_k, 1, 2**20))  # LiteRT plans by shapes, not by values.

    def choose(
        prediction: Prediction, beams: Beams, task: Task, time: tf.Tensor, penalise: Penalise
    ) -> Choice:
        logits, listed, (_, places, rows), offsets, _ = prediction
        size = ops.shape(logits)[1]
        best = tf.math.top_k(logits, tf.minimum(tf.size(ranks), size)).values
        least = tf.where(top_k > 0, tf.reduce_min(best, 1, keepdims=True), IMPOSSIBLE)
        least = tf.maximum(least, IMPOSSIBLE / 2)
        tempered = tf.where(logits >= least, logits / temperature, IMPOSSIBLE)
        grouped, groups = _grouped(tempered)
        shares = tf.nn.softmax(tf.reshape(grouped, [-1, groups * grouped.shape[1]]))
        shares = tf.reshape(shares, [-1, groups, grouped.shape[1]])
        drawn = tf.gather(tf.reshape(tf.gather(task.noise, time, axis=1), [-1]), places)
        group, drawn = _draw(tf.reduce_sum(shares, 2), drawn, time.dtype)
        member, _ = _draw(tf.gather(shares, group, batch_dims=1), drawn, time.dtype)
        tokens = tf.minimum(group * grouped.shape[1] + member, tf.cast(size - 1, time.dtype))
        gain = tf.gather(tf.gather(logits, tokens, batch_dims=1), rows)
        tokens = tokens if listed is None else tf.gather(listed, tokens)
        own = tf.cast(tf.range(ops.shape(rows)[1]), time.dtype)
        return Choice(own, tf.gather(tokens, rows), offsets + gain, beams.penalty)

    return choose


def _draw(shares: tf.Tensor, drawn: tf.Tensor, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the share that each of `drawn`, in [0, 1], falls into, and how far into it."""
    ends = tf.cumsum(shares, 1)
    # The first whose running sum exceeds the point: never one of probability zero.
    point = tf.clip_by_value(drawn, 0, 1 - 1e-6) * tf.reduce_max(ends, 1)
    index = tf.cast(tf.reduce_sum(tf.cast(ends <= tf.expand_dims(point, 1), tf.float32), 1), dtype)
    end, share = (tf.gather(each, index, batch_dims=1) for each in (ends, shares))
    return index, 1 - (end - point) / share


class Ranked(NamedTuple):
    """Hypotheses, best first. Slots from `found` on are padding, and hold zeros."""

    ids: tf.Tensor  # [batch, slots, time], padded with zeros to the length limit
    lengths: tf.Tensor  # [batch, slots], counting end-of-sentence
    log_prob: tf.Tensor  # [batch, slots]
    score: tf.Tensor  # [batch, slots]
    finished: tf.Tensor  # [batch, slots]
    found: tf.Tensor  # [batch]


def rank(beams: Beams, eos: int) -> Ranked:
    """Sorts by score."""
    filled = beams.log_prob > IMPOSSIBLE
    lengths = tf.where(filled, tf.reduce_sum(tf.cast(beams.ids >= 0, tf.int32), 2), 0)
    order = tf.math.top_k(beams.score, ops.shape(filled)[1]).indices
    ids = tf.cast(beams.ids, tf.int32)
    fields = (
        tf.where(tf.range(tf.shape(ids)[2]) < tf.expand_dims(lengths, 2), ids, 0),
        lengths,
        tf.where(filled, beams.log_prob + beams.penalty, 0.0),
        tf.where(filled, beams.score, 0.0),
        filled & (beams.last == eos),
    )
    found = tf.reduce_sum(tf.cast(filled, tf.int32), 1)
    return Ranked._make([*(tf.gather(field, order, batch_dims=1) for field in fields), found])
