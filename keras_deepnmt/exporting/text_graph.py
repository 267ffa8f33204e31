"""The way from raw text to the inference graph's ids and back, inside a SavedModel."""

import tensorflow as tf

from keras_deepnmt.base.limits import MAX_LINE_BYTES
from keras_deepnmt.data.tokenisers import Tokeniser
from keras_deepnmt.inference.graph import Tokens
from keras_deepnmt.vocab.vocabulary import Vocabulary


class Side:
    """The source or the target: its vocabulary, and the most tokens that a line may have."""

    def __init__(self, vocabulary: Vocabulary, limit: int) -> None:
        self.tokeniser = Tokeniser.of(vocabulary)
        self._eos, self._limit = vocabulary.eos, limit

    def lengths(self, text: tf.Tensor) -> tf.Tensor:
        """Returns the lengths that `tokens` would, [batch], without padding any line."""
        counts = tf.cast(self.tokeniser.encode(text).row_lengths(), tf.int32)
        return tf.minimum(counts, self._limit) + 1

    def tokens(self, text: tf.Tensor, tags: tf.Tensor | None = None) -> tuple[Tokens, tf.Tensor]:
        """Tokenises lines, [batch], and says of each whether it was cut at a limit.

        `tags`, [batch], are the ids to put before those that are not blank, or -1 for none.
        """
        ids = self.tokeniser.encode(text)
        if tags is not None:
            tagged = (tags >= 0) & (ids.row_lengths() > 0)
            first = tf.RaggedTensor.from_row_lengths(
                tags[tagged], tf.cast(tagged, tf.int64), validate=False
            )
            ids = tf.concat([first, ids], 1)
        counts = tf.cast(ids.row_lengths(), tf.int32)
        kept = tf.minimum(counts, self._limit)
        dense = ids.to_tensor(self._eos, shape=tf.stack([tf.size(kept), tf.reduce_max(kept)]))
        dense = tf.pad(dense, [[0, 0], [0, 1]], constant_values=self._eos)
        truncated = (counts > self._limit) | (tf.strings.length(text) > MAX_LINE_BYTES)
        return Tokens(tf.ensure_shape(dense, [None, None]), kept + 1), truncated

    def text(self, ids: tf.Tensor, words: tf.Tensor, join: bool) -> tf.Tensor:
        """Maps the first `words`, [batch, slots], of `ids`, [batch, slots, time], to text."""
        values = tf.gather_nd(ids, tf.where(tf.sequence_mask(words, tf.shape(ids)[2])))
        lengths = tf.cast(tf.reshape(words, [-1]), tf.int64)
        rows = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        return tf.reshape(self.tokeniser.decode(rows, join), tf.shape(words))

    def pieces(self, tokens: Tokens, text: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `tokens` as `text` or else the vocabulary spells them, padded with ""."""
        if text is None:
            pieces = self.tokeniser.pieces(tokens.ids)
        else:
            pieces = self.tokeniser.segment(text).to_tensor("", shape=tf.shape(tokens.ids))
        real = tf.sequence_mask(tokens.lengths, tf.shape(tokens.ids)[1])
        pieces = tf.where(real, tf.where(tokens.ids == self._eos, "</s>", pieces), "")
        return tf.ensure_shape(pieces, [None, None])
