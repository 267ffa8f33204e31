"""The loop that beam search and sampling share.

Each sentence has a fixed number of slots. A hypothesis that ends keeps its slot for good, so the
rest compete for fewer: that is the original's shrinking beam. One that falls far behind the best
is dropped. The model runs only on the slots that are still live, packed into rows.

The same code becomes a LiteRT graph. Integers have the type of `Task.slots`: a GPU keeps int64 on
the device, where int32 would make it wait for the host, while LiteRT divides only int32.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from keras import ops

from keras_deepnmt.layers.attention import Packed
from keras_deepnmt.search.repeats import Repeats

IMPOSSIBLE = -1e30  # LiteRT's kernels clip infinities. Adding a log-probability leaves this as is.
_USUAL_COST = 0.6  # A good model's −log p for a token of its own translation is below this.


class Beams(NamedTuple):
    """Hypotheses. A slot that is not filled has an impossible `log_prob` and `score`."""

    ids: tf.Tensor  # [batch, slots, time], padded with -1
    last: tf.Tensor  # [batch, slots]: the newest id
    log_prob: tf.Tensor  # [batch, slots], less the penalty
    penalty: tf.Tensor  # [batch, slots]: what its loops have cost
    score: tf.Tensor  # [batch, slots]: `log_prob` over lengthᵃ


class Task(NamedTuple):
    """What is asked for each sentence. Every field is batch-first, or None."""

    slots: tf.Tensor  # [batch]
    max_length: tf.Tensor  # [batch]
    loop_penalty: tf.Tensor  # [batch]
    prefix: tf.Tensor | None = None  # [batch, time]: ids to force, then at least one -1
    noise: tf.Tensor | None = None  # [batch, time, slots]: uniform numbers, for sampling


class Choice(NamedTuple):
    """The next hypothesis of each slot, [batch, slots]. A closed slot's is ignored."""

    parents: tf.Tensor
    tokens: tf.Tensor
    log_prob: tf.Tensor
    penalty: tf.Tensor


class Prediction(NamedTuple):
    """What the model makes of the live hypotheses at one step."""

    logits: tf.Tensor  # [rows, vocabulary], with forbidden tokens impossible
    tokens: tf.Tensor | None  # those of `Rules`
    packed: Packed
    offsets: tf.Tensor  # [batch, slots]: a logit plus this is the `log_prob` of that extension
    closed: tf.Tensor  # [batch, slots]: whether its hypothesis is finished or at its length limit


# (previous ids, states, memory, packed) -> (logits [rows, vocabulary], states). `memory` has an
# entry for each sentence, and the rest one for each row.
Step = Callable[[tf.Tensor, Any, Any, Packed], tuple[tf.Tensor, Any]]
# (parents, tokens) -> what each of these extensions costs for a loop. All are [batch, candidates].
Penalise = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
Choose = Callable[[Prediction, Beams, Task, tf.Tensor, Penalise], Choice]  # The tensor is the time.


class Rules(NamedTuple):
    """Which tokens a hypothesis may hold, and how it competes."""

    start: int
    eos: int
    penalties: tf.Tensor  # [2, logits]: added from `min_length` on, and before it
    min_length: tf.Tensor
    sizes: tf.Tensor  # [vocabulary], from `repeats.token_sizes`
    tokens: tf.Tensor | None  # [logits]: the token of each, if some have no logit
    length_penalty: tf.Tensor
    threshold: tf.Tensor  # the log-probability by which one may trail the best, or more if unsure


def search(
    step: Step,
    states: Any,
    memory: Any,
    task: Task,
    rules: Rules,
    choose: Choose,
    width: int | tf.Tensor,
) -> Beams:
    """Extends hypotheses until each is finished or at its sentence's `max_length`.

    Args:
        step: the model.
        states: any structure of tensors with a row for each sentence, which `step` updates.
        memory: the same, but constant.
        task: what is asked.
        rules: what is allowed.
        choose: beam search or sampling.
        width: at least the largest of `task.slots`. If both it and the size of the batch are fixed,
            as under XLA, so are all shapes, and the model has a row for every slot.
    """
    dtype = task.slots.dtype
    batch = ops.shape(task.slots)[0]
    position = tf.range(tf.maximum(tf.reduce_max(task.max_length), 1))
    min_length = tf.cast(rules.min_length, dtype)

    def status(time: tf.Tensor, beams: Beams, task: Task) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns which slots are live, and which are closed."""
        filled = beams.log_prob > IMPOSSIBLE
        ends = (filled & (beams.last == rules.eos)) | tf.expand_dims(time >= task.max_length, 1)
        return filled & ~ends, ends

    def extend(
        memory: Any, task: Task, room: tf.Tensor, time: tf.Tensor, beams: Beams, states: Any
    ) -> Any:
        """Takes one step. `room` has an entry for each of the model's rows."""
        (states, repeats), (live, closed) = states, status(time, beams, task)
        owners, places, rows = packed = _pack(live, ops.shape(room)[0], dtype)
        slot = _range(ops.shape(live)[1], dtype)

        def penalise(parents: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
            own = _gather(repeats, _places(parents, slot))
            counts = own.penalties(tf.reshape(tokens, [-1]), rules.sizes)
            return tf.reshape(counts, ops.shape(tokens)) * tf.expand_dims(task.loop_penalty, 1)

        previous, states = _gather((tf.reshape(beams.last, [-1]), states), places)
        logits, states = step(previous, states, memory, packed)
        # The softmax kernel is one fused pass, and quicker than `tf.reduce_logsumexp`.
        log_sum = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(tf.nn.softmax(logits), 1))
        offsets = tf.where(live, beams.log_prob - tf.gather(log_sum, rows), IMPOSSIBLE)
        allowed = logits + tf.gather(rules.penalties, tf.cast(time < min_length, dtype))
        prediction = Prediction(allowed, rules.tokens, packed, offsets, closed)
        choice = choose(prediction, beams, task, time, penalise)
        if task.prefix is not None:
            last = tf.cast(tf.shape(task.prefix)[1] - 1, dtype)
            token = tf.gather(task.prefix, tf.minimum(time, last), axis=1)
            gain = tf.gather(logits, tf.gather(tf.maximum(token, 0), owners), batch_dims=1)
            token = tf.expand_dims(token, 1)
            forced = Choice(slot, token, offsets + tf.gather(gain, rows), beams.penalty)
            choice = _where(token >= 0, forced, choice)
        unchanged = Choice(slot, beams.last, beams.log_prob, beams.penalty)
        parents, tokens, log_prob, penalty = _where(closed, unchanged, choice)

        filled = (slot < tf.expand_dims(task.slots, 1)) & (log_prob > IMPOSSIBLE)
        length = tf.cast(time + 1, tf.float32) ** rules.length_penalty
        score = tf.where(filled, tf.where(closed, beams.score, log_prob / length), IMPOSSIBLE)
        best = tf.reduce_max(score, 1, keepdims=True) * length
        # Where each token costs more, a hypothesis can catch up from further behind.
        doubt = tf.clip_by_value(best / tf.cast(time + 1, tf.float32) / -_USUAL_COST, 1, 10)
        filled &= closed | (log_prob >= best - rules.threshold * doubt)
        log_prob, score = (tf.where(filled, each, IMPOSSIBLE) for each in (log_prob, score))

        written = tf.expand_dims(tf.where(closed, tf.constant(-1, dtype), tokens), 2)
        ids = tf.where(position == time, written, tf.gather(beams.ids, parents, batch_dims=1))
        parents = _places(parents, slot)
        states = _gather(states, tf.gather(tf.reshape(rows, [-1]), parents))
        newest = tf.reshape(tf.maximum(tokens, 0), [-1])  # A blank line has none.
        repeats = _gather(repeats, parents).extended(newest, rules.sizes)
        return time + 1, Beams(ids, tokens, log_prob, penalty, score), (states, repeats)

    def advance(start: Any, memory: Any, task: Task, fewest: Any, most: Any) -> Any:
        """Steps, with `most` rows, for as long as between `fewest` and `most` slots are live."""
        room = tf.range(most)

        def suits(time: tf.Tensor, beams: Beams, _: Any) -> tf.Tensor:
            count = _count(status(time, beams, task)[0])
            return (fewest <= count) & (count <= most)

        return _while(suits, functools.partial(extend, memory, task, room), start)

    def advance_some(time: tf.Tensor, all_beams: Beams, states: Any, sentences: tf.Tensor) -> Any:
        """Advances `sentences` for a while, and drops those that are then done.

        LiteRT plans a step anew when its shapes change, so the rows have some slack.
        """
        beams, their_memory, own = _gather((all_beams, memory, task), sentences)
        live = status(time, beams, own)[0]
        count = _count(live)
        most = tf.minimum((count + count // 16 + 3) // 4 * 4, tf.size(live))
        fewest = tf.maximum(count - count // 6 - 2, 1)
        time, beams, states = advance((time, beams, states), their_memory, own, fewest, most)
        pairs, rows = zip(all_beams, beams, strict=True), tf.expand_dims(sentences, 1)
        all_beams = Beams(*(tf.tensor_scatter_nd_update(old, rows, new) for old, new in pairs))
        kept = tf.cast(tf.where(tf.reduce_any(status(time, beams, own)[0], 1))[:, 0], dtype)
        places = tf.reshape(tf.expand_dims(kept, 1) * tf.size(slot, dtype) + slot, [-1])
        return time, all_beams, _gather(states, places), tf.gather(sentences, kept)

    # A beam grows from one hypothesis; each sample is independent from the first step.
    slot, sentences = _range(width, dtype), _range(batch, dtype)
    begun = tf.expand_dims(tf.ones_like(task.slots) if task.noise is None else task.slots, 1)
    log_prob = tf.where(slot < begun, 0.0, IMPOSSIBLE)
    beams = Beams(
        tf.fill([batch, width, tf.size(position)], tf.constant(-1, dtype)),
        tf.fill([batch, width], tf.constant(rules.start, dtype)),
        log_prob,
        tf.zeros([batch, width]),
        log_prob,
    )
    owners = tf.reshape(tf.expand_dims(sentences, 1) + tf.zeros_like(slot), [-1])
    start = tf.zeros([], dtype), beams, _gather((states, Repeats.start(batch, dtype)), owners)
    if isinstance(batch, int) and isinstance(width, int):
        return advance(start, memory, task, 1, batch * width)[1]
    return _while(lambda *carried: tf.size(carried[-1]) > 0, advance_some, (*start, sentences))[1]


def _pack(live: tf.Tensor, count: Any, dtype: tf.DType) -> Packed:
    """Gives the first of `count` rows to the slots that are live."""
    flat = tf.cast(tf.reshape(live, [-1]), tf.float32)
    before = tf.cumsum(flat, exclusive=True)
    places = tf.cast(tf.math.top_k(flat / (1 + before), count).indices, dtype)
    rows = tf.reshape(tf.cast(before * flat, dtype), ops.shape(live))
    return Packed(places // tf.cast(ops.shape(live)[1], dtype), places, rows)


def _count(live: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reduce_sum(tf.cast(live, tf.float32)), tf.int32)


def _range(size: Any, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.range(size), dtype)


def _places(slots: tf.Tensor, slot: tf.Tensor) -> tf.Tensor:
    """Counts `slots`, [batch, any], through the batch. `slot` lists a sentence's slots."""
    firsts = _range(ops.shape(slots)[0], slots.dtype) * tf.size(slot, slots.dtype)
    return tf.reshape(tf.expand_dims(firsts, 1) + slots, [-1])


def _where(condition: tf.Tensor, chosen: Choice, other: Choice) -> Choice:
    return Choice._make(tf.where(condition, *pair) for pair in zip(chosen, other, strict=True))


def _gather(structure: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda x: x if x is None else tf.gather(x, rows), structure)


def _while(condition: Callable[..., Any], body: Callable[..., Any], start: tuple[Any, ...]) -> Any:
    """`tf.while_loop`, told that what was known of the shapes at the start still holds."""

    def shaped(*carried: Any) -> Any:
        results = body(*carried)
        if not tf.executing_eagerly():
            tf.nest.map_structure(lambda new, old: new.set_shape(old.shape), results, start)
        return results

    return tf.while_loop(condition, shaped, start, parallel_iterations=1)
