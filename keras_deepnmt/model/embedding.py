"""Token embeddings."""

from typing import Any

import tensorflow as tf

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.run import Run

NO_TOKEN = -1  # Stands before the first target token, and is embedded as the zero vector.


class Embedding(Part):
    """A table with one row per token."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.table = self.add_weight(
            name="table",
            shape=(input_shape[-1], self.width),
            initializer=initializers.table(self.width),
        )

    def apply(self, ids: tf.Tensor, run: Run, keep: tf.Tensor | None = None) -> tf.Tensor:
        """Looks up `ids`. `keep`, of the same shape, is a scaled mask that drops whole tokens."""
        rows = tf.gather(run[self.table], tf.maximum(ids, 0))
        scale = tf.cast(ids != NO_TOKEN, rows.dtype)
        return rows * tf.expand_dims(scale if keep is None else scale * keep, -1)
