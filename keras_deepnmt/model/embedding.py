"""Token embeddings."""

from typing import Any

import tensorflow as tf

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.named import NamedLayer

NO_TOKEN = -1  # Stands before the first target token, and is embedded as the zero vector.


class Embedding(NamedLayer):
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

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Maps ids of any shape to [..., width]."""
        rows = tf.gather(tf.convert_to_tensor(self.table), tf.maximum(ids, 0))
        return rows * tf.expand_dims(tf.cast(tf.not_equal(ids, NO_TOKEN), rows.dtype), -1)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.width)
