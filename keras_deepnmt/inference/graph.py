"""The one inference graph, from ids to ids. Both runtimes and both kinds of export run it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from keras_deepnmt.base.limits import MAX_TARGET_TOKENS
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.shortlist import Columns, Shortlist
from keras_deepnmt.layers.attention import Packed
from keras_deepnmt.model import randomness
from keras_deepnmt.model.embedding import NO_TOKEN
from keras_deepnmt.model.model import Encoded, TranslationModel
from keras_deepnmt.model.unrolling import Unroll, unroll
from keras_deepnmt.search.choosing import Ranked, choose_best, rank, sampler
from keras_deepnmt.search.loop import IMPOSSIBLE, Choose, Rules, Step, Task, search
from keras_deepnmt.search.repeats import have_loops, token_sizes

_WIDE = 256  # From this state on, multiplying the annotations ahead of the loop saves time.


class Tokens(NamedTuple):
    """Tokenised lines."""

    ids: tf.Tensor  # [batch, time], with end-of-sentence
    lengths: tf.Tensor  # [batch]


TOKENS_SPEC = Tokens(tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32))


class Settings(NamedTuple):
    """A `SearchConfig` as scalars, so that one trace serves all of its values."""

    length_penalty: tf.Tensor
    min_length: tf.Tensor
    max_length: tf.Tensor  # 0 leaves it to each sentence's length
    suppress_unk: tf.Tensor
    temperature: tf.Tensor
    top_k: tf.Tensor
    loop_penalty: tf.Tensor
    threshold: tf.Tensor

    @classmethod
    def of(cls, config: SearchConfig) -> "Settings":
        values = (getattr(config, name) for name in cls._fields)
        return cls._make(tf.constant(0 if value is None else value) for value in values)


class Scores(NamedTuple):
    """Forced scores, in reading order, and zero at padding."""

    token_log_probs: tf.Tensor  # [rows, target]
    attention: tf.Tensor  # [rows, target, source]


class InferenceGraph:
    """Search and scoring with one model, or with the mean of several models' probabilities.

    Args:
        models: the model, or an ensemble's members.
        loop: runs their cells over time.
    """

    def __init__(self, models: Sequence[TranslationModel], loop: Unroll = unroll) -> None:
        self.models, self.target, self._unroll = list(models), models[0].target_vocabulary, loop

    def translate(
        self,
        source: Tokens,
        slots: tf.Tensor,
        settings: Settings,
        prefix: Tokens | None = None,
        keys: tf.Tensor | None = None,
        width: int | None = None,
        shortlist: Shortlist | None = None,
    ) -> Ranked:
        """Returns hypotheses whose ids are in reading order, whichever way the model writes.

        Args:
            source: the sentences.
            slots: [batch], hypotheses per sentence. Search counts in this type of integer.
            settings: the options of search.
            prefix: what each translation must start with.
            keys: [batch], if given, hypotheses are sampled with each line's key as their seed.
            width: the most `slots`, if that is known in advance.
            shortlist: the pieces to search among, if not all. Not with a `prefix`.
        """
        columns = shortlist.columns(*source) if shortlist else None
        states, memories = zip(*self._encode(source), strict=True)
        steps, memories = zip(
            *(_step(*member, columns) for member in zip(self.models, memories, strict=True)),
            strict=True,
        )

        def advance(previous: tf.Tensor, live: Any, remembered: Any, packed: Packed) -> Any:
            members = zip(steps, live, remembered, strict=True)
            logits, new = zip(
                *(own(previous, *rest, packed) for own, *rest in members), strict=True
            )
            return _mix(logits), new

        width = width or tf.maximum(tf.reduce_max(tf.cast(slots, tf.int32)), 1)
        task = self._task(source, slots, settings, prefix)
        choose: Choose = choose_best
        if keys is not None:
            times = tf.maximum(tf.cast(tf.reduce_max(task.max_length), tf.int32), 1)
            noise = randomness.uniform(keys, times * width, "sampling")
            task = task._replace(noise=tf.reshape(noise, [-1, times, width]))
            choose = sampler(settings.temperature, settings.top_k)
        rules = self._rules(settings, columns, slots.dtype)
        beams = search(advance, states, memories, task, rules, choose, width)
        ranked = rank(beams, self.target.eos)

        shape = ops.shape(ranked.ids)
        words = tf.reshape(ranked.lengths - tf.cast(ranked.finished, tf.int32), [-1])
        blank = tf.expand_dims(source.lengths == 1, 1) & (tf.range(width) == 0)
        return ranked._replace(
            ids=tf.reshape(self._flip(tf.reshape(ranked.ids, [-1, shape[2]]), words), shape),
            finished=ranked.finished | blank,
        )

    def score(
        self, source: Tokens, target: Tokens, owners: tf.Tensor | None = None, logits: bool = True
    ) -> Scores:
        """Scores exactly the ids of `target`, which need not end in end-of-sentence.

        `owners`, [rows], says which source each target belongs to, so that it is encoded once.
        Without `logits` and their work and memory, the result has only the attention.
        """
        encoded = self._encode(source)
        if owners is not None:
            encoded = tf.nest.map_structure(lambda x: tf.gather(x, owners), encoded)
        last = tf.gather(target.ids, tf.maximum(target.lengths - 1, 0), batch_dims=1)
        words = target.lengths - tf.cast((target.lengths > 0) & (last == self.target.eos), tf.int32)
        ids = self._flip(target.ids, words)
        real = tf.sequence_mask(target.lengths, tf.shape(ids)[1])
        members = zip(self.models, encoded, strict=True)
        forced = [model.decode(own, ids, None, self._unroll) for model, own in members]
        attention = tf.transpose(tf.add_n([each.attention for each in forced]), [1, 0, 2])
        attention *= tf.expand_dims(tf.cast(real, tf.float32), 2) / len(forced)
        if not logits:
            return Scores(None, self._flip(attention, words))
        places = tf.where(real)
        hidden = (tf.gather_nd(each.hidden, places[:, ::-1]) for each in forced)
        mixed = _mix([model.logits(own) for model, own in zip(self.models, hidden, strict=True)])
        chosen = tf.gather(mixed, tf.gather_nd(ids, places), batch_dims=1)
        chosen -= tf.reduce_logsumexp(mixed, 1)
        log_probs = tf.scatter_nd(places, chosen, tf.shape(ids, tf.int64))
        return Scores(self._flip(log_probs, words), self._flip(attention, words))

    def _encode(self, source: Tokens) -> list[Encoded]:
        return [model.encode(*source, None, self._unroll) for model in self.models]

    def _rules(self, settings: Settings, columns: Columns | None, dtype: tf.DType) -> Rules:
        target, tokens = self.target, None
        shared = columns.common if columns else np.arange(target.size)
        forbidden, eos, unknown = (
            np.isin(shared, ids) * np.float32(IMPOSSIBLE)
            for ids in ([NO_TOKEN, *target.forbidden()], target.eos, target.unknown_ids())
        )
        penalties = tf.cast(settings.suppress_unk, tf.float32) * unknown
        penalties += np.stack([forbidden, forbidden + eos])
        if columns:
            penalties = tf.pad(penalties, [[0, 0], [0, tf.size(columns.extra)]])
            tokens = tf.cast(columns.ids(), dtype)
        sizes = tf.constant(token_sizes(target), dtype)
        return Rules(
            NO_TOKEN,
            target.eos,
            penalties,
            settings.min_length,
            sizes,
            tokens,
            settings.length_penalty,
            settings.threshold,
        )

    def _task(
        self, source: Tokens, slots: tf.Tensor, settings: Settings, prefix: Tokens | None
    ) -> Task:
        ratio, forced = max(model.metadata.max_length_ratio for model in self.models), None
        limit = tf.maximum(ratio * (source.lengths - 1) + 10, settings.min_length + 1)
        if prefix is not None:
            given = tf.sequence_mask(prefix.lengths - 1, tf.shape(prefix.ids)[1])
            forced = tf.cast(tf.where(given, prefix.ids, -1), slots.dtype)
            limit += prefix.lengths - 1
        limit = tf.minimum(limit, MAX_TARGET_TOKENS)
        limit = tf.where(settings.max_length > 0, settings.max_length, limit)
        limit = tf.where(source.lengths > 1, limit, 0)  # A blank line stays blank.
        sizes = tf.constant(token_sizes(self.models[0].metadata.source), slots.dtype)
        penalty = tf.where(have_loops(source.ids, sizes), 0.0, settings.loop_penalty)
        return Task(slots, tf.cast(limit, slots.dtype), penalty, forced)

    def _flip(self, values: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """Goes between reading order and the model's order. End-of-sentence is last in both."""
        backwards = self.models[0].config.right_to_left
        return tf.reverse_sequence(values, words, seq_axis=1) if backwards else values


def _step(model: TranslationModel, memories: Any, columns: Columns | None) -> tuple[Step, Any]:
    """Returns the model as a step of search, and all that this reads of each sentence."""
    if model.config.state_size < _WIDE:
        memories = [each and each._replace(products=()) for each in memories]
    if columns:
        logits, biases = columns.output_layer(model)
    else:
        matrix, biases = tf.transpose(model.output_weights()[0]), None  # Once, ahead of the loop.

    def step(previous: tf.Tensor, states: Any, memory: Any, packed: Packed) -> Any:
        levels = [each and each._replace(packed=packed) for each in memory[0]]
        hidden, states = model.step(previous, states, levels)
        if columns:
            return logits(hidden, tf.gather(memory[1], packed.owners)), states
        return model.output_layer(hidden, matrix), states

    return step, (memories, biases)


def _mix(logits: Sequence[tf.Tensor]) -> tf.Tensor:
    """Returns logits of the mean of the members' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return tf.reduce_logsumexp(tf.stack([tf.nn.log_softmax(each) for each in logits]), 0)
