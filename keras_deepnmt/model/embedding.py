"""Between tokens and vectors: the embeddings, and the output layer that may share their table."""

import tensorflow as tf

from keras_deepnmt.layers.base import DropoutSite, NamedLayer, add_bias
from keras_deepnmt.layers.initializers import Initializer

NO_TOKEN = -1  # Stands before the first target token, and is embedded as the zero vector.


class Embedding(NamedLayer):
    """A table with one row per token."""

    def __init__(self, width: int, initializer: Initializer, name: str) -> None:
        super().__init__(name=name)
        self.width, self.initializer = width, initializer

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = input_shape[-1], self.width
        self.table = self.add_weight(name="table", shape=shape, initializer=self.initializer)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Maps ids of any shape to [..., width]."""
        rows = tf.gather(tf.convert_to_tensor(self.table), tf.maximum(ids, 0))
        return rows * tf.expand_dims(tf.cast(tf.not_equal(ids, NO_TOKEN), rows.dtype), -1)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.width)


class OutputLayer(DropoutSite):
    """logits = uO + b. Oᵀ is what is stored, so that it can be the target's embedding table."""

    def __init__(self, size: int, tied: bool, initializer: Initializer, dropout: float) -> None:
        super().__init__(dropout, "output")
        self.autocast = False  # The product has the precision of O.
        self.size, self.tied, self.initializer = size, tied, initializer

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_size = input_shape[-1]
        self.bias = self.add_weight(name="bias", shape=(self.size,), initializer="zeros")
        if not self.tied:
            shape = self.size, self.input_size
            self.table = self.add_weight(name="table", shape=shape, initializer=self.initializer)

    def call(self, hidden: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
        """Maps u, [rows, embedding], and O, [embedding, vocabulary], to [rows, vocabulary]."""
        product = tf.matmul(tf.cast(hidden, matrix.dtype), matrix)
        return add_bias(tf.cast(product, hidden.dtype), self.bias)

    def times(self, hidden: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
        """Multiplies u by some columns of O, which differ from batch to batch."""
        return tf.matmul(hidden, columns)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.size)
