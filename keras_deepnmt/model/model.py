"""The model that joins embeddings, encoder, decoder and readout."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.operation import Transposed
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.run import Run
from keras_deepnmt.layers.time_loop import scan
from keras_deepnmt.model.decoder import Decoder
from keras_deepnmt.model.dropout import ALL_WORDS, WordDropout
from keras_deepnmt.model.embedding import NO_TOKEN, Embedding
from keras_deepnmt.model.encoder import Encoder
from keras_deepnmt.model.readout import OutputLayer, Readout, output_logits

Step = Callable[[tf.Tensor, Any, Any], tuple[tf.Tensor, Any]]


class Encoded(NamedTuple):
    """A batch of source sentences, ready for the decoder. Both fields have one entry per level."""

    states: list[tf.Tensor]
    memories: list[Any]


class Forced(NamedTuple):
    """What the decoder computes along given targets."""

    hidden: tf.Tensor  # [target, batch, embedding]: the input of the output layer
    attention: tf.Tensor  # [target, batch, source]: level 1's


class TranslationModel(Part):
    """Any architecture of the paper. Ids come as [batch, time], end-of-sentence included.

    Args:
        config: the architecture.
        source_size: tokens in the source vocabulary.
        target_size: tokens in the target vocabulary.
        seed: for the initial weights; None leaves the matrices zero, to be loaded.
        initializer: how they are drawn.
    """

    def __init__(
        self,
        config: ModelConfig,
        source_size: int,
        target_size: int,
        seed: int | None = None,
        initializer: str = "glorot",
    ) -> None:
        super().__init__(name="model", dtype="float32")
        self.config = config
        self.source_size = source_size
        self.target_size = target_size
        with initializers.seeded(seed, initializer):
            self.build()

    def build(self) -> None:
        config, width = self.config, self.config.embedding_size
        self.source_embedding = self.add(
            Embedding(width, name="source_embedding"), self.source_size
        )
        self.target_embedding = (
            self.source_embedding
            if config.shares_embeddings
            else self.add(Embedding(width, name="target_embedding"), self.target_size)
        )
        self.encoder = self.add(Encoder(config, name="encoder"), width)
        self.decoder = self.add(Decoder(config, name="decoder"), width)
        self.readout = self.add(Readout(config, name="readout"), config.state_size)
        output = OutputLayer(self.target_size, config.ties_output, name="output")
        self.output_layer = self.add(output, width)

    def annotate(
        self, ids: tf.Tensor, lengths: tf.Tensor, run: Run, keep: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the annotations, [source, batch, 2 * state], and their mask, [source, batch]."""
        mask = tf.range(tf.shape(ids)[1])[:, None] < lengths
        embedded = self.source_embedding.apply(tf.transpose(ids), run, keep)
        return self.encoder.apply(embedded, mask, run), mask

    def encode(
        self, ids: tf.Tensor, lengths: tf.Tensor, run: Run, words: WordDropout = ALL_WORDS
    ) -> Encoded:
        """Does all the work that depends on the source alone."""
        annotations, mask = self.annotate(ids, lengths, run, words.source)
        return Encoded(
            self.decoder.initial_states(annotations, mask, run),
            self.decoder.remember(annotations, mask, run),
        )

    def force(
        self, encoded: Encoded, targets: tf.Tensor, run: Run, words: WordDropout = ALL_WORDS
    ) -> Forced:
        """Runs the decoder along `targets`, one level at a time."""
        previous = tf.pad(tf.transpose(targets)[:-1], [[1, 0], [0, 0]], constant_values=NO_TOKEN)
        embedded = self.target_embedding.apply(previous, run, words.target)
        decoded = self.decoder.apply(embedded, encoded.states, encoded.memories, run, scan)
        hidden = self.readout.apply(decoded.output, embedded, decoded.context, run)
        return Forced(run.drop(self.output_layer, hidden), decoded.attention)

    def stepper(self, run: Run) -> Step:
        """Returns the function that search calls at each position.

        It maps the previous tokens, [rows], the states and the memories to the next tokens' logits,
        [rows, vocabulary], and new states.
        """
        table, bias = self.output_weights(run)
        transposed = Transposed(tf.transpose(table))

        def step(previous: tf.Tensor, states: Any, memories: Any) -> tuple[tf.Tensor, Any]:
            embedded = self.target_embedding.apply(previous, run)
            decoded = self.decoder.apply(embedded, states, memories, run)
            hidden = self.readout.apply(decoded.output, embedded, decoded.context, run)
            return output_logits(hidden, transposed, bias), decoded.states

        return step

    def logits(self, hidden: tf.Tensor, run: Run) -> tf.Tensor:
        """Maps [rows, embedding] to [rows, vocabulary]."""
        return output_logits(hidden, *self.output_weights(run))

    def output_weights(self, run: Run) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the output layer's table, [vocabulary, embedding], and its bias."""
        owner = self.target_embedding if self.output_layer.tied else self.output_layer
        return run[owner.table], run[self.output_layer.bias]

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns a copy of the weights, by name."""
        return {name: weight.numpy() for name, weight in self.named_weights().items()}

    def assign(self, values: Mapping[str, Any]) -> None:
        """Sets every weight from `values`."""
        for name, weight in self.named_weights().items():
            weight.value.assign(values[name])
