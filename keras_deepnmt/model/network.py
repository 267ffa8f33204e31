"""The network that joins embeddings, encoder, decoder and readout. It knows ids, and no text."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers.named import NamedLayer
from keras_deepnmt.model import unrolling
from keras_deepnmt.model.decoder import Decoder
from keras_deepnmt.model.dropout import Dropout
from keras_deepnmt.model.embedding import NO_TOKEN, Embedding
from keras_deepnmt.model.encoder import Encoder
from keras_deepnmt.model.levels import CellClass
from keras_deepnmt.model.readout import OutputLayer, Readout
from keras_deepnmt.model.unrolling import Unroll

Embed = Callable[[tf.Tensor], tf.Tensor]


class Encoded(NamedTuple):
    """A batch of source sentences, ready for the decoder. Both fields have one entry per level."""

    states: list[list[tf.Tensor]]  # each [batch, width]
    memories: list[Any]


class Decoded(NamedTuple):
    """What the decoder computes at one position, [rows, ...], or at each, [target, batch, ...]."""

    hidden: tf.Tensor  # [..., embedding]: the input of the output layer
    attention: tf.Tensor  # [..., source]: level 1's
    states: list[list[tf.Tensor]]  # after the last position


class Network(NamedLayer):
    """Any architecture of the paper. Ids come as [batch, time], end-of-sentence included.

    Where a method takes `unroll` or `embed`, those stand in for the plain loop over time and for
    the lookup of embeddings.

    Args:
        config: the architecture.
        source_size: tokens in the source vocabulary.
        target_size: tokens in the target vocabulary.
        cell: takes the place of each level's first block.
    """

    def __init__(
        self,
        config: ModelConfig,
        source_size: int,
        target_size: int,
        cell: CellClass | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.config = config
        self.source_size = source_size
        self.target_size = target_size
        width = config.embedding_size
        self.source_embedding = self.add(Embedding(width, name="source_embedding"), source_size)
        self.target_embedding = (
            self.source_embedding
            if config.shares_embeddings
            else self.add(Embedding(width, name="target_embedding"), target_size)
        )
        self.encoder = self.add(Encoder(config, cell, name="encoder"), width)
        self.decoder = self.add(Decoder(config, cell, name="decoder"), width)
        self.readout = self.add(Readout(config, name="readout"), config.state_size)
        output = OutputLayer(target_size, config.ties_output, name="output")
        self.output_layer = self.add(output, width)
        self.built = True

    def encode(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor | None,
        dropout: Dropout | None = None,
        unroll: Unroll = unrolling.unroll,
        embed: Embed | None = None,
    ) -> Encoded:
        """Does all the work that depends on the source alone. No `lengths` means no padding."""
        training, real = dropout is not None, None
        if lengths is not None:
            real = tf.range(tf.shape(ids, lengths.dtype)[1])[:, None] < lengths
        embedded = (embed or self.source_embedding)(tf.transpose(ids))
        if dropout:
            embedded = dropout.words("source", embedded)
        annotations = self.encoder(embedded, real, unroll=unroll, training=training)
        return Encoded(
            self.decoder.initial_states(annotations, real, training),
            self.decoder.remember(annotations, real, training),
        )

    def force(
        self,
        encoded: Encoded,
        targets: tf.Tensor,
        dropout: Dropout | None = None,
        unroll: Unroll = unrolling.unroll,
        embed: Embed | None = None,
    ) -> Decoded:
        """Runs the decoder along `targets`, [batch, target], one level at a time."""
        training = dropout is not None
        previous = tf.pad(tf.transpose(targets)[:-1], [[1, 0], [0, 0]], constant_values=NO_TOKEN)
        embedded = (embed or self.target_embedding)(previous)
        if dropout:
            embedded = dropout.words("target", embedded)
        top = self.decoder.climb(embedded, *encoded, unroll, training)
        (from_previous,) = self.readout.previous_term(embedded, training=training)
        hidden = self.readout(top.output, from_previous, top.context, training=training)
        return Decoded(self.output_layer.drop(hidden, training), top.attention, top.states)

    def hidden(
        self,
        source: tf.Tensor,
        lengths: tf.Tensor,
        targets: tf.Tensor,
        dropout: Dropout | None = None,
        unroll: Unroll = unrolling.unroll,
    ) -> tf.Tensor:
        """Returns the output layer's input along `targets`, [target, batch, embedding]."""
        with dropout.features(self) if dropout else contextlib.nullcontext():
            encoded = self.encode(source, lengths, dropout, unroll)
            return self.force(encoded, targets, dropout, unroll).hidden

    def previous_terms(self, ids: tf.Tensor, embed: Embed | None = None) -> tuple[Any, tf.Tensor]:
        """Returns all that a step computes from the previous tokens, [rows], each [rows, width]."""
        embedded = (embed or self.target_embedding)(ids)
        return self.decoder.cells[0].project(embedded), self.readout.previous_term(embedded)[0]

    def step(self, terms: tuple[Any, tf.Tensor], states: Any, memories: Any) -> Decoded:
        """Runs the decoder for one position, after the tokens with these `previous_terms`."""
        inputs, from_previous = terms
        top = self.decoder.climb(inputs, states, memories)
        hidden = self.readout(top.output, from_previous, top.context)
        return Decoded(hidden, top.attention, top.states)

    def stepper(self) -> Callable[[tf.Tensor, Any, Any], tuple[tf.Tensor, Any]]:
        """Returns the function that search calls at each position.

        It maps the previous tokens, [rows], the states and the memories to the next tokens' logits,
        [rows, vocabulary], and new states.
        """
        matrix = tf.transpose(self.output_weights()[0])  # Once, ahead of the loop.

        def step(previous: tf.Tensor, states: Any, memories: Any) -> tuple[tf.Tensor, Any]:
            decoded = self.step(self.previous_terms(previous), states, memories)
            return self.output_layer(decoded.hidden, matrix), decoded.states

        return step

    def logits(self, hidden: tf.Tensor) -> tf.Tensor:
        """Maps [rows, embedding] to [rows, vocabulary]."""
        return self.output_layer(hidden, tf.transpose(self.output_weights()[0]))

    def output_weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the output layer's table, [vocabulary, embedding], and its bias."""
        owner = self.target_embedding if self.output_layer.tied else self.output_layer
        return tf.convert_to_tensor(owner.table), tf.convert_to_tensor(self.output_layer.bias)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns a copy of the weights, by name."""
        return {name: weight.numpy() for name, weight in self.named_weights().items()}

    def assign(self, values: Mapping[str, Any]) -> None:
        """Sets every weight from `values`."""
        for name, weight in self.named_weights().items():
            weight.value.assign(values[name])
