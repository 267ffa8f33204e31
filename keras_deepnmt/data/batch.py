"""A training batch."""

from typing import NamedTuple

import tensorflow as tf


class Batch(NamedTuple):
    """Sentence pairs, padded on the right. A row with a target length of 0 is only a filler."""

    source: tf.Tensor  # [batch, source], end-of-sentence included
    source_lengths: tf.Tensor  # [batch]
    target: tf.Tensor  # [batch, target]
    target_lengths: tf.Tensor  # [batch]
    keys: tf.Tensor  # [batch]: random numbers that decide each row's dropout masks

    def part(self, index: int | tf.Tensor, parts: int) -> "Batch":
        """Returns one of `parts` equal runs of rows; their number must divide by `parts`."""
        size = tf.shape(self.keys)[0] // parts
        return Batch(*(tf.gather(field, tf.range(size) + index * size) for field in self))


_IDS, _ROWS = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
BATCH_SPEC = Batch(_IDS, _ROWS, _IDS, _ROWS, _ROWS)
