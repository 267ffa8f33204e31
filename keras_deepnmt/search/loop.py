"""The loop that beam search and sampling share.

Each sentence has a fixed number of slots. A hypothesis that ends keeps its slot for good, so the
rest compete for fewer: that is the original's shrinking beam. A sentence leaves the batch as soon
as none of its slots is live.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

IMPOSSIBLE = float("-inf")


class Beams(NamedTuple):
    """Hypotheses. A slot that is not filled has an impossible `log_prob`."""

    ids: tf.Tensor  # [batch, slots, time], padded with end-of-sentence, then with -1
    log_prob: tf.Tensor  # [batch, slots]
    finished: tf.Tensor  # [batch, slots]: whether the ids end in end-of-sentence


class Task(NamedTuple):
    """What is asked for each sentence. Every field is batch-first, or None."""

    slots: tf.Tensor  # [batch]
    max_length: tf.Tensor  # [batch]
    prefix: tf.Tensor | None = None  # [batch, time]: ids to force, then -1
    noise: tf.Tensor | None = None  # [batch, time, slots]: uniform numbers, for sampling


class Choice(NamedTuple):
    """The next hypotheses, each [batch, slots]."""

    parents: tf.Tensor
    tokens: tf.Tensor
    log_prob: tf.Tensor


# (previous ids [rows], states, memory) -> (logits [rows, vocabulary], states). Each sentence has
# the same number of consecutive rows in `states`, and one in `memory`.
Step = Callable[[tf.Tensor, Any, Any], tuple[tf.Tensor, Any]]
# (logits with forbidden tokens impossible, their log-normaliser [rows], beams, task, time, slots)
Choose = Callable[[tf.Tensor, tf.Tensor, Beams, Task, tf.Tensor, tf.Tensor], Choice]


class Rules(NamedTuple):
    """Which tokens a hypothesis may hold."""

    vocab_size: int
    start: int
    eos: int
    forbidden: Sequence[int] = ()
    min_length: tf.Tensor | int = 0


def search(step: Step, states: Any, memory: Any, task: Task, rules: Rules, choose: Choose) -> Beams:
    """Extends hypotheses until each is finished or at its sentence's `max_length`."""
    batch = tf.shape(task.slots)[0]
    slots = tf.maximum(tf.reduce_max(task.slots), 1)
    longest = tf.maximum(tf.reduce_max(task.max_length), 1)
    usual = _penalty(rules.forbidden, rules.vocab_size)
    early = _penalty([*rules.forbidden, rules.eos], rules.vocab_size)

    def extend(time: Any, previous: Any, beams: Beams, states: Any, memory: Any, task: Task) -> Any:
        logits, states = step(tf.reshape(previous, [-1]), states, memory)
        allowed = tf.nn.bias_add(logits, tf.where(time < rules.min_length, early, usual))
        if task.prefix is not None:
            allowed = _force(logits, allowed, task.prefix, time, tf.shape(previous)[1])
        choice = choose(allowed, _log_sum_exp(logits), beams, task, time, slots)

        sentences, width = tf.unstack(tf.shape(previous))
        rows = choice.parents + tf.range(sentences)[:, None] * width
        ended = tf.gather(tf.reshape(beams.finished, [-1]), rows)
        tokens = tf.where(ended, rules.eos, choice.tokens)
        history = tf.gather(tf.reshape(beams.ids, [sentences * width, time]), rows)
        log_prob = tf.where(
            tf.range(tf.shape(rows)[1]) < task.slots[:, None], choice.log_prob, IMPOSSIBLE
        )
        beams = Beams(
            tf.concat([history, tf.expand_dims(tokens, 2)], 2),
            log_prob,
            (tokens == rules.eos) & (log_prob > IMPOSSIBLE),
        )
        return time + 1, tokens, beams, _gather(states, tf.reshape(rows, [-1]))

    def active(time: tf.Tensor, beams: Beams, task: Task) -> tf.Tensor:
        live = tf.reduce_any(~beams.finished & (beams.log_prob > IMPOSSIBLE), 1)
        return live & (time < task.max_length)

    def advance(
        time: Any,
        previous: Any,
        beams: Beams,
        states: Any,
        memory: Any,
        task: Task,
        places: Any,
        done: Beams,
    ) -> Any:
        """Steps until some sentence is done, then moves those that are out of the batch."""
        time, previous, beams, states = _while(
            lambda time, _, beams, __: tf.reduce_all(active(time, beams, task)),
            lambda time, tokens, beams, states: extend(time, tokens, beams, states, memory, task),
            (time, previous, beams, states),
        )
        going = active(time, beams, task)
        kept, left = _indices(going), _indices(~going)
        done = Beams(
            *(
                tf.tensor_scatter_nd_update(whole, tf.gather(places, left)[:, None], part)
                for whole, part in zip(
                    done, _padded(_gather(beams, left), slots, longest), strict=True
                )
            )
        )
        width = tf.shape(previous)[1]
        states = _gather(states, tf.reshape(kept[:, None] * width + tf.range(width), [-1]))
        previous, beams, memory, task, places = _gather(
            (previous, beams, memory, task, places), kept
        )
        return time, previous, beams, states, memory, task, places, done

    first = Beams(
        tf.zeros([batch, 1, 0], tf.int32), tf.zeros([batch, 1]), tf.zeros([batch, 1], tf.bool)
    )
    start = (
        tf.constant(0),
        tf.fill([batch, 1], rules.start),
        first,
        states,
        memory,
        task,
        tf.range(batch),
        _padded(first, slots, longest),
    )
    return _while(lambda *carried: tf.size(carried[-2]) > 0, advance, start)[-1]


def _log_sum_exp(logits: tf.Tensor) -> tf.Tensor:
    # The softmax kernel is one fused pass, and quicker than `tf.reduce_logsumexp`.
    return tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(tf.nn.softmax(logits), 1))


def _penalty(ids: Sequence[int], size: int) -> tf.Tensor:
    indices = tf.constant(ids, tf.int32, [len(ids), 1])
    return tf.tensor_scatter_nd_update(tf.zeros([size]), indices, tf.fill([len(ids)], IMPOSSIBLE))


def _force(
    logits: tf.Tensor, allowed: tf.Tensor, prefix: tf.Tensor, time: tf.Tensor, width: tf.Tensor
) -> tf.Tensor:
    prefix = tf.pad(prefix, [[0, 0], [0, 1]], constant_values=-1)
    token = tf.repeat(prefix[:, tf.minimum(time, tf.shape(prefix)[1] - 1)], width)[:, None]
    only = tf.where(tf.range(logits.shape[1]) == token, logits, IMPOSSIBLE)
    return tf.where(token >= 0, only, allowed)


def _padded(beams: Beams, slots: tf.Tensor, length: tf.Tensor) -> Beams:
    _, width, time = tf.unstack(tf.shape(beams.ids))
    more = [[0, 0], [0, slots - width]]
    return Beams(
        tf.pad(beams.ids, [*more, [0, length - time]], constant_values=-1),
        tf.pad(beams.log_prob, more, constant_values=IMPOSSIBLE),
        tf.pad(beams.finished, more),
    )


def _indices(condition: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(condition), [-1]), tf.int32)


def _gather(structure: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda x: x if x is None else tf.gather(x, rows), structure)


def _while(condition: Callable[..., Any], body: Callable[..., Any], start: tuple[Any, ...]) -> Any:
    """`tf.while_loop` over tensors whose shapes may change, and over None."""
    leaves = tf.nest.flatten(start)
    tensors = [leaf for leaf in leaves if leaf is not None]

    def packed(values: Sequence[tf.Tensor]) -> Any:
        rest = iter(values)
        return tf.nest.pack_sequence_as(start, [None if x is None else next(rest) for x in leaves])

    return packed(
        tf.while_loop(
            lambda *values: condition(*packed(values)),
            lambda *values: [x for x in tf.nest.flatten(body(*packed(values))) if x is not None],
            tensors,
            [tf.TensorShape([None] * tensor.shape.rank) for tensor in tensors],
            parallel_iterations=1,
        )
    )
