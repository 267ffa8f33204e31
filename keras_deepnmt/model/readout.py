"""From the decoder's output to logits over the target vocabulary."""

from typing import Any

import tensorflow as tf

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.operation import Transposed, matmul, transpose
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.layers.run import Run


class Readout(Part):
    """u = tanh(N(oW + b) + N(tW + b) + N(cW + b)), each term with weights of its own."""

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config

    def build(self, input_shape: tuple[int, ...]) -> None:
        width, state = self.config.embedding_size, input_shape[-1]
        normal = initializers.matrix(width, orthogonal=False)
        self.terms = [
            self.add(Projection([width], True, self.config.layer_norm, normal, name=name), size)
            for name, size in (("state", state), ("previous", width), ("context", 2 * state))
        ]

    def apply(
        self, output: tf.Tensor, previous: tf.Tensor, context: tf.Tensor, run: Run
    ) -> tf.Tensor:
        """Joins the top residual sum, the previous token's embedding and level 1's context."""
        inputs = zip(self.terms, (output, previous, context), strict=True)
        first, second, third = (term.apply(x, run)[0] for term, x in inputs)
        return tf.tanh(first + second + third)


class OutputLayer(Part):
    """The weights of logits = uO + b. Oᵀ is stored, so that it can be an embedding table."""

    def __init__(self, vocab_size: int, tied: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.tied = tied

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_size = input_shape[-1]
        self.bias = self.add_weight(name="bias", shape=(self.vocab_size,), initializer="zeros")
        if not self.tied:
            self.table = self.add_weight(
                name="table",
                shape=(self.vocab_size, self.input_size),
                initializer=initializers.table(self.input_size),
            )


def output_logits(hidden: tf.Tensor, table: tf.Tensor | Transposed, bias: tf.Tensor) -> tf.Tensor:
    """Maps [rows, embedding] to [rows, vocabulary]."""
    return tf.nn.bias_add(matmul(hidden, transpose(table)), bias)
