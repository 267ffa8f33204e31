"""The one inference graph. `Translator`, validation and every export run these functions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from keras_deepnmt.base.limits import MAX_LINE_BYTES, MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.model import randomness
from keras_deepnmt.model.embedding import NO_TOKEN
from keras_deepnmt.model.network import Encoded
from keras_deepnmt.search.beam import choose_best
from keras_deepnmt.search.loop import Rules, Task, search
from keras_deepnmt.search.ranking import Ranked, rank
from keras_deepnmt.search.sampling import sampler
from keras_deepnmt.storage.folder import StoredModel
from keras_deepnmt.text.tokenisers import Tokeniser


class Tokens(NamedTuple):
    """Tokenised lines."""

    ids: tf.Tensor  # [batch, time], with end-of-sentence
    lengths: tf.Tensor  # [batch]
    truncated: tf.Tensor  # [batch]: whether the line was over a limit


class Settings(NamedTuple):
    """A `SearchConfig` as scalars, so that one trace serves all of its values."""

    length_penalty: tf.Tensor
    min_length: tf.Tensor
    max_length: tf.Tensor  # 0 leaves it to each sentence's length
    temperature: tf.Tensor
    top_k: tf.Tensor
    join_subwords: tf.Tensor

    @classmethod
    def of(cls, config: SearchConfig) -> "Settings":
        values = (getattr(config, name) for name in cls._fields)
        return cls._make(tf.constant(0 if value is None else value) for value in values)


class Translations(NamedTuple):
    """What search found. Ids are in reading order, whichever way the model writes."""

    text: tf.Tensor  # [batch, slots]
    ranked: Ranked
    truncated: tf.Tensor  # [batch]


class Scores(NamedTuple):
    """Forced scores, in reading order, and zero at padding."""

    token_log_probs: tf.Tensor  # [rows, target]
    attention: tf.Tensor  # [rows, target, source]


class Ensemble:
    """Search and scoring with one model, or with the mean of several models' probabilities."""

    def __init__(self, members: Sequence[StoredModel]) -> None:
        first = members[0].spec
        self.models = [member.model for member in members]
        self.source, self.target = first.source, first.target
        self.source_tokeniser = self.target_tokeniser = Tokeniser.of(first.source)
        if first.target.digest != first.source.digest:
            self.target_tokeniser = Tokeniser.of(first.target)
        self.right_to_left = first.config.right_to_left

    def source_tokens(self, text: tf.Tensor) -> Tokens:
        """Tokenises raw source lines."""
        return _tokens(self.source_tokeniser.encode(text), self.source.eos, text, MAX_SOURCE_TOKENS)

    def target_tokens(self, text: tf.Tensor) -> Tokens:
        """Tokenises raw target lines."""
        return _tokens(self.target_tokeniser.encode(text), self.target.eos, text, MAX_TARGET_TOKENS)

    def translate(
        self,
        text: tf.Tensor,
        slots: tf.Tensor,
        settings: Settings,
        prefix: tf.Tensor | None = None,
        keys: tf.Tensor | None = None,
    ) -> Translations:
        """Translates raw lines.

        Args:
            text: [batch].
            slots: [batch], hypotheses per line.
            settings: the search's.
            prefix: [batch], text that each translation must start with.
            keys: [batch], if given, hypotheses are sampled with each line's key as their seed.
        """
        source = self.source_tokens(text)
        encoded = self._encode(source)
        steps = [model.stepper() for model in self.models]
        task = self._task(source, slots, settings, prefix, keys)
        states = [each.states for each in encoded]
        memories = [each.memories for each in encoded]

        def step(previous: tf.Tensor, live: Any, remembered: Any) -> tuple[tf.Tensor, Any]:
            # The loop forgets the widths that the layers rely on.
            tf.nest.map_structure(_restore_width, (live, remembered), (states, memories))
            members = zip(steps, live, remembered, strict=True)
            results = [advance(previous, own, memory) for advance, own, memory in members]
            return _mix([logits for logits, _ in results]), [new for _, new in results]

        target = self.target
        rules = Rules(target.size, NO_TOKEN, target.eos, target.forbidden(), settings.min_length)
        choose = choose_best if keys is None else sampler(settings.temperature, settings.top_k)
        ranked = rank(
            search(step, states, memories, task, rules, choose), target.eos, settings.length_penalty
        )

        batch, width, time = tf.unstack(tf.shape(ranked.ids))
        words = tf.reshape(ranked.lengths - tf.cast(ranked.finished, tf.int32), [-1])
        ids = self._flip(tf.reshape(ranked.ids, [batch * width, time]), words)
        lines = self.target_tokeniser.decode(_ragged(ids, words), settings.join_subwords)
        ranked = ranked._replace(
            ids=tf.reshape(ids, [batch, width, time]),
            finished=ranked.finished | ((source.lengths == 1)[:, None] & (tf.range(width) == 0)),
        )
        return Translations(tf.reshape(lines, [batch, width]), ranked, source.truncated)

    def score(
        self, source: Tokens, ids: tf.Tensor, lengths: tf.Tensor, owners: tf.Tensor | None = None
    ) -> Scores:
        """Scores exactly the given target ids, [rows, target], whose `lengths` are [rows].

        `owners`, [rows], says which source each belongs to, so that a source is encoded once.
        """
        encoded = self._encode(source)
        if owners is not None:
            encoded = tf.nest.map_structure(lambda x: tf.gather(x, owners), encoded)
        time = tf.shape(ids)[1]
        ids = tf.pad(ids, [[0, 0], [0, tf.maximum(1 - time, 0)]])
        last = tf.gather(ids, tf.maximum(lengths - 1, 0), batch_dims=1)
        words = lengths - tf.cast((lengths > 0) & (last == self.target.eos), tf.int32)
        ids = self._flip(ids, words)

        real = tf.range(tf.shape(ids)[1]) < lengths[:, None]
        places = tf.where(real)
        forced = [m.force(e, ids) for m, e in zip(self.models, encoded, strict=True)]
        logits = _mix(
            [
                model.logits(tf.gather_nd(each.hidden, places[:, ::-1]))
                for model, each in zip(self.models, forced, strict=True)
            ]
        )
        chosen = tf.gather(logits, tf.gather_nd(ids, places), batch_dims=1)
        log_probs = tf.scatter_nd(
            places, chosen - tf.reduce_logsumexp(logits, 1), tf.shape(ids, tf.int64)
        )
        attention = tf.add_n([each.attention for each in forced]) / len(forced)
        attention = tf.transpose(attention, [1, 0, 2]) * tf.cast(real, tf.float32)[:, :, None]
        return Scores(
            self._flip(log_probs, words)[:, :time], self._flip(attention, words)[:, :time]
        )

    def _encode(self, source: Tokens) -> list[Encoded]:
        return [model.encode(source.ids, source.lengths) for model in self.models]

    def _task(
        self,
        source: Tokens,
        slots: tf.Tensor,
        settings: Settings,
        prefix: tf.Tensor | None,
        keys: tf.Tensor | None,
    ) -> Task:
        limit = tf.maximum(3 * (source.lengths - 1) + 10, settings.min_length + 1)
        forced = noise = None
        if prefix is not None:
            tokens = self.target_tokens(prefix)
            given = tf.range(tf.shape(tokens.ids)[1]) < tokens.lengths[:, None] - 1
            forced = tf.where(given, tokens.ids, -1)
            limit += tokens.lengths - 1
        limit = tf.where(
            settings.max_length > 0, settings.max_length, tf.minimum(limit, MAX_TARGET_TOKENS)
        )
        limit = tf.where(source.lengths > 1, limit, 0)  # A blank line stays blank.
        if keys is not None:
            shape = [
                tf.size(keys),
                tf.maximum(tf.reduce_max(limit), 1),
                tf.maximum(tf.reduce_max(slots), 1),
            ]
            noise = tf.reshape(randomness.uniform(keys, shape[1] * shape[2], "sampling"), shape)
        return Task(slots, limit, forced, noise)

    def _flip(self, values: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """Goes between reading order and the model's order. End-of-sentence is last in both."""
        return tf.reverse_sequence(values, words, seq_axis=1) if self.right_to_left else values


def _tokens(ids: tf.RaggedTensor, eos: int, text: tf.Tensor, limit: int) -> Tokens:
    counts = tf.cast(ids.row_lengths(), tf.int32)
    kept = tf.minimum(counts, limit)
    longest = tf.maximum(tf.reduce_max(kept), 0)
    dense = ids.to_tensor(eos, shape=tf.stack([tf.size(kept), longest]))
    dense = tf.pad(dense, [[0, 0], [0, 1]], constant_values=eos)
    truncated = (counts > limit) | (tf.strings.length(text) > MAX_LINE_BYTES)
    return Tokens(tf.ensure_shape(dense, [None, None]), kept + 1, truncated)


def _ragged(ids: tf.Tensor, lengths: tf.Tensor) -> tf.RaggedTensor:
    values = tf.gather_nd(ids, tf.where(tf.range(tf.shape(ids)[1]) < lengths[:, None]))
    return tf.RaggedTensor.from_row_lengths(values, tf.cast(lengths, tf.int64), validate=False)


def _mix(logits: Sequence[tf.Tensor]) -> tf.Tensor:
    """Returns logits of the mean of the members' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return tf.reduce_logsumexp(tf.stack([tf.nn.log_softmax(each) for each in logits]), 0)


def _restore_width(tensor: tf.Tensor, model: tf.Tensor) -> None:
    tensor.set_shape([None] * (model.shape.rank - 1) + [model.shape[-1]])
