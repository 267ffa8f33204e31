"""The translation model, as a `keras.Model`."""

import base64
import contextlib
import dataclasses
import functools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers.base import NamedLayer, check_rate, serializable
from keras_deepnmt.layers.chain import CellClass, Replacements
from keras_deepnmt.layers.initializers import SCHEMES
from keras_deepnmt.layers.wrappers import KerasTransition
from keras_deepnmt.model import unrolling
from keras_deepnmt.model.activations import Recorder
from keras_deepnmt.model.batch import Batch, pair_dataset
from keras_deepnmt.model.custom import Loss, find_cell, name_of
from keras_deepnmt.model.embedding import NO_TOKEN, Embedding, OutputLayer
from keras_deepnmt.model.fused.loss import full_losses, sampled_losses
from keras_deepnmt.model.fused.time_loop import FusedUnroll
from keras_deepnmt.model.parts import Blueprint, BothWays, Decoder, Encoder, Readout
from keras_deepnmt.model.randomness import drop_words, sentence_masks
from keras_deepnmt.model.restated import fusable
from keras_deepnmt.model.unrolling import Unroll
from keras_deepnmt.storage import reading
from keras_deepnmt.storage.fetching import opened
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.files import parse_vocabulary
from keras_deepnmt.vocab.vocabulary import Vocabulary

_OPTIONS = "name", "dtype", "dropout", "word_dropout", "label_smoothing", "fused", "initializer"


class Encoded(NamedTuple):
    """A batch of source sentences, ready for the decoder. Both fields have one entry per level."""

    states: list[list[tf.Tensor]]  # each [batch, width]
    memories: list[Any]


class Decoded(NamedTuple):
    """What the decoder computes along given targets."""

    hidden: tf.Tensor  # [target, batch, embedding]: the input of the output layer
    attention: tf.Tensor  # [target, batch, source]: level 1's


class Losses(NamedTuple):
    """What a batch costs. The first two are means over its target tokens."""

    loss: tf.Tensor  # what training minimises
    cross_entropy: tf.Tensor  # −log p, whatever the loss
    logits: tf.Tensor | None  # unless the fused loss did without them


@serializable
class TranslationModel(NamedLayer, keras.Model):
    """Any architecture of the paper, with its vocabularies. A new one has random weights.

        model = TranslationModel(ModelConfig.from_preset("bideep"), vocabulary, vocabulary)
        model.compile("adam")
        model.fit(model.batches(sources, targets), epochs=5)
        Translator.from_model(model).translate(["A dog runs."])

    Args:
        config: the architecture.
        source_vocabulary: as from `Vocabulary.learn`.
        target_vocabulary: the same, or another.
        cell: a Keras cell's class that takes `units`, a `functools.partial` of one, or its name. In
            each level it takes the place of the first GRU block, the one that reads the input.
        transition_cell: the same for the blocks that have no input. It may also be a plain layer.
        attention: the same for attention: a layer that maps queries, the source's memory and its
            mask to contexts and attention weights.
        dropout: the dropout rate before each matrix multiplication, or a pair of rates for the
            embeddings and for all else.
        word_dropout: the dropout rate of whole tokens, or a pair of rates for source and target.
        label_smoothing: the probability that the model's own loss spreads over the vocabulary.
        fused: whether training uses hand-written gradients, if all layers are ours and unedited.
        initializer: how the weights start: "glorot", or "original" as in Nematus. With None they
            are left to be loaded.
        languages: the source's and the target's codes, such as `("en", "de")`, for exports.
        max_length_ratio: by default, search ends after this many steps per source token, plus 10.
        dtype: by default Keras's global policy. With "mixed_bfloat16", training multiplies by the
            recurrent and output matrices in bfloat16. All else is float32.

    Attributes:
        metadata: all that is stored with the weights.
        training_policy: what `dtype` stands for.
        token_loss: the function of labels and logits that `train` was given as its `loss`, if any.
        softmax_samples: the option of that name, which `train` sets.
    """

    def __init__(
        self,
        config: ModelConfig,
        source_vocabulary: Vocabulary,
        target_vocabulary: Vocabulary,
        *,
        cell: CellClass | str | None = None,
        transition_cell: CellClass | str | None = None,
        attention: CellClass | str | None = None,
        dropout: float | tuple[float, float] = 0.1,
        word_dropout: float | tuple[float, float] = 0.0,
        label_smoothing: float = 0.1,
        fused: bool = True,
        initializer: str | None = "glorot",
        languages: tuple[str, str] | None = None,
        max_length_ratio: int = 3,
        **kwargs: Any,
    ) -> None:
        sides = source_vocabulary, target_vocabulary
        if not isinstance(config, ModelConfig):
            raise TypeError("`config` must be a ModelConfig, as from ModelConfig.from_preset.")
        if not all(isinstance(side, Vocabulary) for side in sides):
            raise TypeError("Both vocabularies must be a Vocabulary, as from Vocabulary.learn.")
        if initializer not in SCHEMES:
            raise InputError(f'`initializer` must be "glorot" or "original", not {initializer!r}.')
        policy = keras.dtype_policies.get(kwargs.pop("dtype", None))
        super().__init__(dtype="float32", **kwargs)
        self.training_policy = policy
        given = {"cell": cell, "transition_cell": transition_cell, "attention": attention}
        given = {option: value or getattr(config, option) for option, value in given.items()}
        own = {option: find_cell(value, option) for option, value in given.items() if value}
        names: dict[str, Any] = {option: name_of(found) for option, found in own.items()}
        config = dataclasses.replace(config, **names)
        self.metadata = Metadata(config, *sides, max_length_ratio, languages)
        self.dropout = _two_rates("dropout", dropout)
        self.word_dropout = _two_rates("word_dropout", word_dropout)
        self.label_smoothing = check_rate("label_smoothing", label_smoothing)
        self.token_loss: Loss | None = None
        self.softmax_samples = 0
        self._seed_generator = keras.random.SeedGenerator()
        with _float32():
            scheme = SCHEMES[initializer]
            self._add_layers(Blueprint(config, Replacements(**own), scheme, *self.dropout))
        self.fused = fused
        self.supports_jit = False  # XLA would compile anew for every shape of batch.
        self.built = True

        parts = [part for _, part in self.named_parts()]
        if config.transition_cell and not any(isinstance(p, KerasTransition) for p in parts):
            raise InputError("--transition_cell needs a deep transition, and this model has none.")
        if policy.name not in ("float32", "mixed_bfloat16" if self.fused else None):
            raise InputError(
                f"This model cannot train in {policy.name}. Use float32, or with our own"
                " layers and --fused, mixed_bfloat16 (--precision=bfloat16)."
            )

    def _add_layers(self, blueprint: Blueprint) -> None:
        config, width, table = self.config, self.config.embedding_size, blueprint.scheme.table
        sources, targets = self.source_vocabulary.size, self.target_vocabulary.size
        self.source_embedding = self.add(Embedding(width, table, "source_embedding"), sources)
        self.target_embedding = (
            self.source_embedding
            if config.shares_embeddings
            else self.add(Embedding(width, table, "target_embedding"), targets)
        )
        self.encoder = self.add(Encoder(blueprint), width)
        self.decoder = self.add(Decoder(blueprint), width)
        self.readout = self.add(Readout(blueprint), config.state_size)
        output = OutputLayer(targets, config.ties_output, table, blueprint.hidden_dropout)
        self.output_layer = self.add(output, width)

    @property
    def fused(self) -> bool:
        """Whether training takes the fast path: if wanted, and known to equal the layers."""
        return self._wants_fused and fusable(self)

    @fused.setter
    def fused(self, wanted: bool) -> None:
        self._wants_fused = wanted

    @property
    def config(self) -> ModelConfig:
        """The architecture."""
        return self.metadata.config

    @property
    def source_vocabulary(self) -> Vocabulary:
        """The pieces that the model reads."""
        return self.metadata.source

    @property
    def target_vocabulary(self) -> Vocabulary:
        """The pieces that the model writes."""
        return self.metadata.target

    # The equations. Ids come as [batch, time], end-of-sentence included. `keys`, [batch], turn
    # dropout on. `unroll` is the loop over time.

    def call(self, batch: Batch, training: bool = False, compiled: bool = False) -> tf.Tensor:
        """Returns the logits of the batch's target tokens, end to end: [tokens, vocabulary]."""
        return self.logits(self._token_rows(batch, training, compiled), training)

    def _token_rows(self, batch: Batch, training: bool, compiled: bool) -> tf.Tensor:
        """Padding skips the output layer, unless XLA needs fixed shapes."""
        hidden = self.hidden(batch, training, compiled)
        rows = tf.reshape(tf.transpose(hidden, [1, 0, 2]), [-1, hidden.shape[-1]])
        if compiled:
            return rows
        # The gradient of `gather_nd` is a scatter, which a deterministic GPU leaves to the host.
        return tf.gather(rows, tf.where(tf.reshape(batch.target_mask(), [-1]))[:, 0])

    def hidden(self, batch: Batch, training: bool = False, compiled: bool = False) -> tf.Tensor:
        """Returns the output layer's input along the targets, [target, batch, embedding].

        `compiled` says that XLA will run this, for which the fused path arranges its loops.
        """
        if not training:
            return self.decode(self.encode(batch.source, batch.source_lengths), batch.target).hidden
        keys, both_ways = batch.keys, None
        unroll: Unroll = unrolling.unroll
        if keys is None:
            rows = tf.shape(batch.source)[:1]
            keys = keras.random.randint(rows, 0, 2**31 - 1, seed=self._seed_generator)
        if self.fused:
            unroll = FusedUnroll(tf.as_dtype(self.training_policy.compute_dtype), compiled)
            # Under XLA, one loop for both directions halves the encoder's kernel launches.
            both_ways = unroll.both_ways if compiled else None
        with sentence_masks(self, keys):
            encoded = self.encode(batch.source, batch.source_lengths, keys, unroll, both_ways)
            return self.decode(encoded, batch.target, keys, unroll).hidden

    def encode(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor | None,
        keys: tf.Tensor | None = None,
        unroll: Unroll = unrolling.unroll,
        both_ways: BothWays | None = None,
    ) -> Encoded:
        """Does all the work that depends on the source alone. No `lengths` means no padding."""
        training, real = keys is not None, None
        if lengths is not None:
            real = tf.range(tf.shape(ids, lengths.dtype)[1])[:, None] < lengths
        embedded = self.source_embedding(tf.transpose(ids))
        embedded = drop_words(embedded, keys, self.word_dropout[0], "source")
        annotations = self.encoder(embedded, real, unroll=unroll, both=both_ways, training=training)
        return Encoded(
            self.decoder.initial_states(annotations, real, training),
            self.decoder.memory_of(annotations, real, training),
        )

    def decode(
        self,
        encoded: Encoded,
        targets: tf.Tensor,
        keys: tf.Tensor | None = None,
        unroll: Unroll = unrolling.unroll,
    ) -> Decoded:
        """Runs the decoder along `targets` (teacher forcing), one level at a time."""
        training = keys is not None
        previous = tf.pad(tf.transpose(targets)[:-1], [[1, 0], [0, 0]], constant_values=NO_TOKEN)
        embedded = self.target_embedding(previous)
        embedded = drop_words(embedded, keys, self.word_dropout[1], "target")
        top = self.decoder.run_levels(embedded, *encoded, unroll, training)
        (from_previous,) = self.readout.previous_term(embedded, training=training)
        (from_context,) = self.readout.context_term(top.context, training=training)
        hidden = self.readout(top.output, from_previous, from_context, training=training)
        return Decoded(self.output_layer.drop(hidden, training), top.attention)

    def step(self, previous: tf.Tensor, states: Any, memories: Any) -> tuple[tf.Tensor, Any]:
        """Maps the previous tokens, [rows], to the output layer's input and the next states."""
        embedded = self.target_embedding(previous)
        top = self.decoder.run_levels(embedded, states, memories)
        terms = *self.readout.previous_term(embedded), *self.readout.context_term(top.context)
        return self.readout(top.output, *terms), top.states

    def logits(self, hidden: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Maps [rows, embedding] to [rows, vocabulary]."""
        return self.output_layer(hidden, tf.transpose(self.output_weights(training)[0]))

    def output_weights(self, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the output layer's table, [vocabulary, embedding], and its bias."""
        owner = self.target_embedding if self.output_layer.tied else self.output_layer
        table = tf.cast(
            tf.convert_to_tensor(owner.table),
            self.training_policy.compute_dtype if training else "float32",
        )
        return table, tf.convert_to_tensor(self.output_layer.bias)

    def activations(
        self, source: str | Sequence[int], target: str | Sequence[int]
    ) -> dict[str, np.ndarray]:
        """Returns what the cells compute as the model reads `source` and writes `target`.

        Each side is one sentence, or its ids from `Vocabulary.encode`. Each array has a row for
        each token in reading order, and a last one for end-of-sentence. A decoder's row is the
        step that predicts that token. There is no dropout.

        Returns:
            `source_tokens` and `target_tokens`; for each block, such as `decoder/level_1/block_3`,
            its `/state`, `/candidate`, `/reset` and `/update` gates and any `/linear` gate, each
            [tokens, units]; and for each level that attends, its `/context` and its `/attention`,
            [target, source]. A block of your own has only a `/state`.
        """
        return self._recorder(source, target)

    @functools.cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self)

    # The loss, for `fit`, `evaluate` and `train` alike.

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        """Returns the mean loss of the batch `x`, given its labels `y` and their logits `y_pred`.

        It is the loss given to `compile` or `train`, or else cross-entropy with label smoothing.
        Override this to add a loss of your own. Under `jit_compile` the labels include padding,
        and the mean of `sample_weight` times a value for each token leaves that out.
        """
        if self.loss:
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        losses = tf.cast((self.token_loss or self._smoothed)(y, y_pred), tf.float32)
        if losses.shape.rank == 0 and sample_weight is not None:
            raise InputError("With padding or weights, a loss must give a value for each token.")
        if (losses.shape.rank or 0) > 1:  # Keras takes the mean of whatever a loss returns.
            losses = tf.reduce_mean(losses, list(range(1, losses.shape.rank)))
        return _mean(losses, sample_weight) + self._penalties()

    def batch_loss(
        self, batch: Batch, training: bool, compiled: bool = False, weights: Any = None
    ) -> Losses:
        """Runs the model and its loss. `weights`, [tokens], are those of the labels."""
        if compiled:
            labels = tf.reshape(batch.target, [-1])
            real = tf.cast(tf.reshape(batch.target_mask(), [-1]), tf.float32)
            weights = tf.math.divide_no_nan(real, tf.reduce_mean(real))
        else:
            labels = batch.labels()
        if training and self.fused and not self._needs_logits():
            hidden, output = self._token_rows(batch, True, compiled), self.output_weights(True)
            given = hidden, *output, labels, self.label_smoothing
            if self.softmax_samples and not compiled and batch.keys is not None:
                loss, cost = sampled_losses(*given, self.softmax_samples, batch.keys[0])
            else:
                loss, cost = full_losses(*given)
            return Losses(_mean(loss, weights) + self._penalties(), _mean(cost, weights), None)
        logits = self(batch, training=training, **({"compiled": True} if compiled else {}))
        cost = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, tf.stop_gradient(logits))
        loss = self._compute_loss(batch, labels, logits, weights, training)
        return Losses(loss, _mean(cost, weights), logits)

    @property
    def overrides_loss(self) -> bool:
        """Whether a subclass has a `call`, `logits` or `compute_loss` of its own."""
        names = ("call", "logits", "compute_loss")
        return any(getattr(type(self), n) is not getattr(TranslationModel, n) for n in names)

    def _needs_logits(self) -> bool:
        return bool(self.overrides_loss or self.token_loss or self.loss or self._compile_metrics)

    def _smoothed(self, labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """(1 − ε) · −log p(label) + ε · mean(−log p), which `TokenLosses` restates."""
        log_probs, share = tf.nn.log_softmax(logits), self.label_smoothing
        chosen = tf.gather(log_probs, labels, batch_dims=1)
        return -(1 - share) * chosen - share * tf.reduce_mean(log_probs, 1)

    def _penalties(self) -> tf.Tensor | float:
        """Sums the regularisers, and what `add_loss` was given."""
        return sum(map(tf.reduce_sum, self.losses), 0.0)

    def batches(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        batch_size: int = 64,
        shuffle: bool = True,
    ) -> tf.data.Dataset:
        """Returns raw sentence pairs as a dataset of each `Batch` and its labels.

        Pairs of like length share a batch, and `shuffle` draws new batches in each epoch. The
        labels are [tokens]: the target ids, end to end. So no padding reaches a loss or a metric.
        """
        return pair_dataset(self.metadata, sources, targets, batch_size, shuffle)

    def train_step(self, data: Any) -> dict[str, Any]:
        # A shortlist from the earlier corpus would bar the words that `fit` teaches.
        self.metadata = dataclasses.replace(self.metadata, lexicon=b"")
        with tf.GradientTape() as tape:
            loss, logs = self._loss_and_logs(data, training=True)
            loss = self.optimizer.scale_loss(loss)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return logs

    def test_step(self, data: Any) -> dict[str, Any]:
        return self._loss_and_logs(data, training=False)[1]

    def _loss_and_logs(self, data: Any, training: bool) -> tuple[tf.Tensor, dict[str, Any]]:
        """As in Keras's own steps, but an epoch's loss is the mean over tokens, not sentences."""
        batch, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        loss, _, logits = self.batch_loss(batch, training, weights=weights)
        mean = next(metric for metric in self.metrics if metric.name == "loss")
        mean.update_state(loss, sample_weight=tf.size(labels))
        return loss, self.compute_metrics(batch, labels, logits, weights)

    # Saving and loading.

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> "TranslationModel":
        """Opens a model folder, a checkpoint in one, a `.keras` file or a SavedModel export.

        `options` are arguments that concern training, such as `dropout`. The model is not compiled.
        """
        with opened(path) as local:
            first, *others = reading.find_models(local)
            if others:
                raise InputError(f"{path} is an ensemble of {1 + len(others)}, not one model.")
            if first.suffix == ".keras":
                return _load_keras_file(first, options)
            metadata, weights = reading.read_model(first, weight_shapes)
        return cls.from_metadata(metadata, **options).assign(weights)

    @classmethod
    def from_metadata(
        cls, metadata: Metadata, seed: int | None = None, scheme: str = "glorot", **options: Any
    ) -> Self:
        """Returns such a model: with new weights if there is a `seed`, or else to be filled."""
        options = {"dtype": "float32", "initializer": None if seed is None else scheme, **options}
        with _seeded(seed):
            model = cls(metadata.config, metadata.source, metadata.target, **options)
        model.metadata = dataclasses.replace(metadata, config=model.config)  # It names the layers.
        return model

    def export(
        self,
        filepath: PathLike,
        format: str = "tf_saved_model",
        verbose: Any = None,
        **options: Any,
    ) -> None:
        """Writes a SavedModel with beam search inside, or with "litert" a LiteRT export.

        `filepath` is the new folder itself. `options` are those of `keras_deepnmt.export`.
        """
        kind = format.removeprefix("tf_")
        keras_deepnmt.export(self, filepath, format=kind, versioned=False, **options)

    def own_weights(self) -> dict[str, keras.Variable]:
        """A weight that a subclass adds serves its loss, and is no part of the stored model."""
        return {}

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns a copy of the weights, by name."""
        return {name: weight.numpy() for name, weight in self.named_weights().items()}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the shape of each weight, by name."""
        return {name: tuple(weight.shape) for name, weight in self.named_weights().items()}

    def assign(self, values: Mapping[str, Any]) -> Self:
        """Sets every weight from `values`."""
        for name, weight in self.named_weights().items():
            weight.value.assign(values[name])
        return self

    def get_config(self) -> dict[str, Any]:
        # A joint vocabulary is stored once.
        contents = dict.fromkeys([self.source_vocabulary.content, self.target_vocabulary.content])
        return {
            **self.metadata.to_json(),
            "vocabularies": [base64.b64encode(content).decode() for content in contents],
            "name": self.name,
            "dtype": self.training_policy.name,
            "dropout": list(self.dropout),
            "word_dropout": list(self.word_dropout),
            "label_smoothing": self.label_smoothing,
            "fused": self._wants_fused,
            "frozen": [name for name, each in self._freezable().items() if not each.trainable],
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        sides = [parse_vocabulary(base64.b64decode(text)) for text in config["vocabularies"]]
        metadata = Metadata.from_json(reading.upgraded_keras_config(config), sides[0], sides[-1])
        options = {name: config[name] for name in _OPTIONS if name in config}
        model = cls(
            metadata.config, metadata.source, metadata.target, **{"dtype": "float32", **options}
        )
        model.metadata, model.trainable = metadata, config.get("trainable", True)
        if frozen := set(config.get("frozen", ())):
            for name, each in model._freezable().items():
                each.trainable = name not in frozen
        return model

    def _freezable(self) -> dict[str, Any]:
        """Returns the layers and weights by path, each before those that it contains."""
        weights = {n: w for n, w in self.named_weights().items() if not n.endswith("inert_bias")}
        return dict(self.named_parts()) | weights


class _Outline(TranslationModel):
    shapes_only = True


def weight_shapes(metadata: Metadata) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each weight of such a model, by name, without the memory for them."""
    return _Outline.from_metadata(metadata).shapes()


def _load_keras_file(path: Path, options: dict[str, Any]) -> TranslationModel:
    with reading.keras_file(path) as (name, config), _seeded(None):
        kind = keras.saving.get_registered_object(name)
        if not (isinstance(kind, type) and issubclass(kind, TranslationModel)):
            raise InputError(
                f"It holds a {name}, not a TranslationModel. If that is a subclass,"
                " register it, and import its module with --user_module."
            )
        model = kind.from_config(config | options | {"initializer": None})
        model.load_weights(path)
    return model


def _mean(values: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    """Keras's reduction: the weighted sum over the number of values. A batch may have none."""
    total = tf.reduce_sum(values if weights is None else values * tf.cast(weights, tf.float32))
    return tf.math.divide_no_nan(total, tf.cast(tf.size(values), tf.float32))


def _two_rates(name: str, given: Any) -> tuple[float, float]:
    first, second = np.broadcast_to(given, 2).astype(float).tolist()
    return check_rate(name, first), check_rate(name, second)


@contextlib.contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    """Seeds Python's generator, from which Keras's initialisers and ours take their seeds."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


@contextlib.contextmanager
def _float32() -> Iterator[None]:
    """Layers that are made inside, a user's too, compute in float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
