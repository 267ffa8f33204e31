"""From a request to a run that is ready: its one configuration, its model and its data."""

import dataclasses
import functools
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.defaults import Start
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import pick
from keras_deepnmt.config.run import FLAGS_FILE, Request, read_options
from keras_deepnmt.config.training import VOCABULARY_OPTIONS
from keras_deepnmt.data import cache, cooccurrence
from keras_deepnmt.data.cleaning import sentence_key
from keras_deepnmt.data.intake import parallel_texts, rereadable_texts, training_texts
from keras_deepnmt.data.lexicon import learn_lexicon
from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.data.survey import Survey, TextPair, read_pairs, write_pairs
from keras_deepnmt.data.vocabularies import learn_vocabularies, warn_of_poor_fit
from keras_deepnmt.formats.corpus import recorded_languages
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.model.custom import token_loss
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import CACHE, checkpoints
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.text.profile import CorpusProfile
from keras_deepnmt.training import options
from keras_deepnmt.training.fine_tuning import HELD_OUT, PARENT_VALIDATION, Parent, ParentRun
from keras_deepnmt.training.monitoring.validation import ValidationSet
from keras_deepnmt.training.own_code import LAYERS, OwnCode, fingerprint, small_batch
from keras_deepnmt.training.state import compatibility
from keras_deepnmt.training.state.transfer import inherit
from keras_deepnmt.training.update.cluster import Cluster
from keras_deepnmt.training.update.freezing import freeze
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from keras_deepnmt.vocab.files import read_vocabulary
from keras_deepnmt.vocab.vocabulary import MIN_PIECES

log = logging.getLogger(__name__)

_REHEARSED = "parent"  # The folder in the cache.


@dataclasses.dataclass(frozen=True)
class Run:
    """All that training starts from.

    Attributes:
        config: resolved, so that no option is left to choose.
        model: with its starting weights, or for a checkpoint to fill.
        validation: the chief's sets. The first decides which weights are best.
    """

    folder: Path
    config: TrainingConfig
    model: TranslationModel
    mixture: Mixture
    validation: Sequence[ValidationSet] = ()


def prepare(folder: Path, request: Request, own: OwnCode, cluster: Cluster) -> Run:
    """Readies the locked `folder` for its first update, or checks that its run can go on."""
    values = options.recall(folder, request)
    asked = pick(TrainingConfig, values)
    if asked.both_directions and not asked.languages:
        if not (languages := recorded_languages(training_texts(asked))):
            raise InputError("--both_directions needs --source_lang and --target_lang.")
        values |= {"source_lang": languages[0], "target_lang": languages[1]}
    with rereadable_texts(training_texts(asked)) as texts:
        preparation = _Preparation(folder, request, own, cluster, values, texts)
        return preparation.resume() if checkpoints(folder) else preparation.start()


def join(folder: Path, request: Request, own: OwnCode) -> Run:
    """Opens what the chief has prepared, with the options that it chose, and writes nothing."""
    if not (corpora := cache.current(folder / CACHE)):
        raise InputError(
            f"All workers must share one --model_dir, but this one cannot read {folder / CACHE}."
        )
    values = merge(read_options(folder / FLAGS_FILE), options.recall(folder, request))
    config, metadata = pick(TrainingConfig, values), Metadata.read(folder)
    is_new = not checkpoints(folder)
    parent = TranslationModel.load(config.init_from) if is_new and config.init_from else None
    model = _build(config, metadata, own, parent, is_new)
    mixture = Mixture.of(corpora, config, metadata)
    if is_new:
        _start_from_counts(model, config, mixture)
    return Run(folder, config, model, mixture)


def model_arguments(config: TrainingConfig) -> dict[str, Any]:
    """Returns the options that the model takes itself, as its arguments."""
    return {
        "dropout": (config.dropout_embedding, config.dropout_hidden),
        "word_dropout": (config.dropout_source, config.dropout_target),
        "label_smoothing": config.label_smoothing,
        "fused": config.fused,
        "dtype": "mixed_bfloat16" if config.precision == "bfloat16" else "float32",
    }


@dataclasses.dataclass
class _Preparation:
    """The chief's work before the first update. `values` are those given or remembered."""

    folder: Path
    request: Request
    own: OwnCode
    cluster: Cluster
    values: Mapping[str, Any]
    texts: list[ParallelText]

    def __post_init__(self) -> None:
        self.cache, self.asked = self.folder / CACHE, pick(TrainingConfig, self.values)
        given = zip(parallel_texts(self.asked, "valid"), self.asked.tags("valid"), strict=False)
        self.sets = [ValidationSet([*zip(*text.read(), strict=True)], tag) for text, tag in given]
        swapped = [dataclasses.replace(text, swapped=True) for text in self.texts]
        self.directed = self.texts + swapped * self.asked.both_directions  # One for each tag.

    @functools.cached_property
    def survey(self) -> Survey:
        return Survey.of(self.texts, self.sets[0].pairs if self.sets else ())

    def start(self) -> Run:
        """Resolves a new run's options, and writes all of its folder but the weights."""
        asked, values, survey = self.asked, self.values, self.survey
        languages = asked.languages or recorded_languages(self.texts)
        loaded = TranslationModel.load(asked.init_from) if asked.init_from else None
        parent = None
        if base := loaded or self.own.model:
            refusal = f"Cannot start from {asked.init_from}"
            compatibility.check_architecture(base.metadata, values, refusal)
            values = {**values, **dataclasses.asdict(base.config)}
            values["corpus_embeddings"] = bool(asked.corpus_embeddings)  # It may have its own.
            if not asked.new_vocab:
                values["vocab_size"] = max(base.target_vocabulary.size, MIN_PIECES)
            if loaded or base.output_layer.bias.numpy().any():  # A new model's bias is zero.
                parent = Parent.of(base.metadata, asked, survey.sample, languages)
        start = parent.start if parent else Start.NEW
        architecture, config = options.resolve(
            values, self.request, survey.size, start, self.cluster
        )

        held = survey.hold_out(config.valid_pairs) if config.valid_pairs else []
        keys = frozenset(sentence_key(source) for source, _ in held)
        sample = [pair for pair in survey.sample if sentence_key(pair[0]) not in keys]
        metadata = _vocabularies_and_tags(architecture, config, base, sample, self.texts)
        if not isinstance(metadata.source, DictionaryVocabulary):
            survey.refuse_subwords()
        metadata = dataclasses.replace(metadata, origin=self._origin(config, parent), checkpoint={})
        parents = parent.validation[0] if parent else []
        sets = self._validation(config, metadata, held, parents)
        model = _build(config, metadata, self.own, loaded, is_new=True)

        shutil.rmtree(
            self.cache / _REHEARSED, ignore_errors=True
        )  # From a start that saved nothing.
        write_pairs(self.cache / HELD_OUT, held)
        write_pairs(self.cache / PARENT_VALIDATION, parents)
        corpora = self._encode(config, metadata, keys, "max_train_length" in self.request.typed)
        mixture = Mixture.of(corpora, config, metadata)
        _start_from_counts(model, config, mixture)
        described = [
            {"files": str(text), "digest": corpus.digest, "pairs": corpus.pairs}
            for text, corpus in zip(self.directed, corpora, strict=False)
        ]
        swapped = ((target, source) for source, target in sample)
        metadata = dataclasses.replace(
            metadata,
            origin={**metadata.origin, "corpora": described, "equations": _equations(model)},
            max_length_ratio=cache.max_length_ratio(corpora),
            languages=languages or (None if parent else metadata.languages),
            profile=None if parent else CorpusProfile.learn(sample),
            reverse_profile=CorpusProfile.learn(swapped) if config.both_directions else None,
            lexicon=learn_lexicon(mixture, metadata),
        )
        model.metadata = parent.pass_on(metadata, sample) if parent else metadata
        model.metadata.write(self.folder)
        options.write(self.folder, model.metadata, config)
        cache.keep_only(self.cache, corpora)
        return Run(self.folder, config, model, mixture, sets)

    def resume(self) -> Run:
        """Checks that the run can go on as asked, and makes again what its cache has lost."""
        folder, metadata = self.folder, Metadata.read(self.folder)
        values = {**self.values, **metadata.origin.get("vocabulary", {})}
        config = pick(TrainingConfig, values)
        if not (folder / FLAGS_FILE).exists():
            log.warning("%s is gone, so options that are not given are chosen anew.", FLAGS_FILE)
            values |= dataclasses.asdict(metadata.config)
            _, config = options.resolve(
                values, self.request, self.survey.size, Start.NEW, self.cluster
            )
        compatibility.check_resumable(
            folder, metadata, config, self.request.options, self.own.model
        )

        # Up to format 3, any source could be held out, and its target was not trained on either.
        by_source = metadata.origin.get("held_out") == "sources"
        held = read_pairs(self.cache / HELD_OUT) if config.valid_pairs else []
        if config.valid_pairs and not held:
            held = self.survey.hold_out(config.valid_pairs, any_source=not by_source)
            write_pairs(self.cache / HELD_OUT, held)
        keys = frozenset(sentence_key(x) for pair in held for x in pair[: 1 if by_source else 2])
        parents = read_pairs(self.cache / PARENT_VALIDATION)
        lost = not parents and metadata.origin.get("parent_tag") is not None
        if lost and (old := ParentRun.find(config.init_from)):
            write_pairs(self.cache / PARENT_VALIDATION, parents := old.validation()[0])
        sets = self._validation(config, metadata, held, parents)
        model = _build(config, metadata, self.own, None, is_new=False)
        compatibility.check_equations(folder, metadata, _equations(model))

        corpora = self._encode(config, metadata, keys - {b""}, may_drop=True)
        compatibility.check_corpora(folder, metadata, self.directed, corpora[: len(self.directed)])
        if config.languages not in (None, metadata.languages) and not metadata.reverse_profile:
            model.metadata = dataclasses.replace(metadata, languages=config.languages)
            model.metadata.write(folder)
        cache.keep_only(self.cache, corpora)
        return Run(folder, config, model, Mixture.of(corpora, config, metadata), sets)

    def _origin(self, config: TrainingConfig, parent: Parent | None) -> dict[str, Any]:
        """Returns what a resumed run must know of its beginning, besides its options."""
        model = self.own.model
        learns = not (model or config.source_vocab or (config.init_from and not config.new_vocab))
        return {
            "keras_deepnmt": keras_deepnmt.__version__,
            "init_from": config.init_from,
            "fine_tunes": bool(parent),
            "validates_on_corpus": bool(parent) and not (self.sets or self.survey.size.spare_pairs),
            "parent_tag": parent.validation[1] if parent and parent.validation[0] else None,
            "held_out": "sources",
            "freeze": config.freeze,
            "train_tags": config.tags("train"),
            "both_directions": config.both_directions,
            "optimizer": config.optimizer,
            "needs_model": bool(model and (config.model_class or model.loss)),
            "vocabulary": {name: getattr(config, name) for name in VOCABULARY_OPTIONS if learns},
        }

    def _validation(
        self,
        config: TrainingConfig,
        metadata: Metadata,
        held: list[TextPair],
        parents: list[TextPair],
    ) -> list[ValidationSet]:
        """Returns the sets, and checks the options against them.

        A corpus too small to spare a pair shows on its own pairs whether it has been learnt.
        """
        tag, known = config.tags("train")[0], metadata.tags or ("",)
        sets = self.sets or [ValidationSet(held, tag)] * bool(held)
        if not sets and metadata.origin.get("validates_on_corpus"):
            pairs = [pair for pair, _ in self.survey.candidates] or self.survey.sample
            sets = [ValidationSet(pairs, tag, "corpus")]
        if config.both_directions:
            back = config.tags("train")[-1]
            sets = sets + [x._replace(pairs=[p[::-1] for p in x.pairs], tag=back) for x in sets]
        if sets and parents:
            sets = [*sets, ValidationSet(parents, metadata.origin["parent_tag"], "parent")]
        if not {each.tag for each in sets} <= set(known):
            listed = ", ".join(tag or "none" for tag in known)
            raise InputError(f"--valid_tags must give each validation set one of: {listed}.")
        options.check(self.request, config, metadata, self.own, validates=bool(sets))
        return sets

    def _encode(
        self, config: TrainingConfig, metadata: Metadata, held: frozenset[bytes], may_drop: bool
    ) -> list[cache.EncodedCorpus]:
        """Returns the corpora from the cache, and after them the parent's pairs if it rehearses."""
        corpora, limit = [], config.max_train_length
        for text in self.directed:
            sides = metadata.source, metadata.target
            corpora.append(corpus := cache.encoded(text, *sides, limit, self.cache, held, may_drop))
            log.info("%s: %s pairs%s.", text, f"{corpus.pairs:,}", cache.describe(corpus.dropped))
        if config.parent_pairs:
            if not (copy := cache.EncodedCorpus.open(self.cache / _REHEARSED)):
                if not (old := ParentRun.find(config.init_from)):
                    raise InputError(
                        f"--parent_pairs needs the corpus in the cache of {config.init_from},"
                        " which has none. Give --parent_pairs=0."
                    )
                copy = cache.write(old.training_pairs(), limit, self.cache / _REHEARSED)
            corpora.append(copy)
            log.info("Each epoch adds %s of the parent's pairs.", f"{config.parent_pairs:,}")
        return corpora


def _vocabularies_and_tags(
    architecture: ModelConfig,
    config: TrainingConfig,
    parent: TranslationModel | None,
    sample: Sequence[TextPair],
    texts: Sequence[ParallelText],
) -> Metadata:
    tags = config.tags("train")
    if parent and not config.new_vocab:
        metadata, refusal = parent.metadata, f"Cannot start from {config.init_from or 'the model'}"
        compatibility.check_vocabularies(metadata, config, refusal)
        if "" in tags and "" not in (inherited := metadata.tags or [""]):
            raise InputError(f"{refusal}: give --train_tags, of {', '.join(inherited)}.")
        tags = [*metadata.tags, *tags]
        for text in texts if config.init_from else ():
            warn_of_poor_fit(text, metadata.source, metadata.target)
    else:
        given = [read_vocabulary(x) for x in (config.source_vocab, config.target_vocab) if x]
        source, target = given or learn_vocabularies(sample, config)
        if architecture.shares_embeddings and source.digest != target.digest:
            raise InputError(
                f"--tie_embeddings={architecture.tie_embeddings} needs one vocabulary, not two."
            )
        metadata = Metadata(architecture, source, target)
    target, distinct = metadata.target.with_typography(), tuple(dict.fromkeys(tags))
    try:
        return dataclasses.replace(metadata, target=target, tags=distinct if any(tags) else ())
    except InputError as error:  # The vocabulary lacks a tag.
        advice = "Leave out --source_vocab" if config.source_vocab else "Add --new_vocab"
        raise InputError(f"{error} {advice}, to learn one that has.") from None


def _build(
    config: TrainingConfig,
    metadata: Metadata,
    own: OwnCode,
    parent: TranslationModel | None,
    is_new: bool,
) -> TranslationModel:
    """Returns the model that was given, or else a new one, with the weights of any `parent`."""
    if (model := own.model) is None:
        found = own.find("model_class", config.model_class) or TranslationModel
        kind, arguments = getattr(found, "func", found), getattr(found, "keywords", {})
        layers = {option: own.objects[option] for option in LAYERS if option in own.objects}
        seed = config.seed if is_new else None
        arguments = model_arguments(config) | layers | arguments
        model = kind.from_metadata(metadata, seed, config.initializer, **arguments)
    model.metadata = metadata
    model.token_loss = token_loss(own.find("loss", config.loss)) if config.loss else None
    model.softmax_samples = config.softmax_samples
    if model.overrides_loss:  # Layers that serve only the loss make their weights on first use.
        model.batch_loss(small_batch(), training=True)
    freeze(model, config.freeze)
    if config.freeze and not (config.init_from or own.model):
        log.warning("Without --init_from, the parts in --freeze keep their random weights.")
    return model.assign(inherit(parent, metadata)) if parent else model


def _start_from_counts(model: TranslationModel, config: TrainingConfig, mixture: Mixture) -> None:
    if model.metadata.origin["fine_tunes"]:
        return
    if config.unigram_bias:
        logits = mixture.unigram_logits(model.target_vocabulary, config.label_smoothing)
        model.output_layer.bias.assign(logits)
    if config.corpus_embeddings:
        source, target = cooccurrence.embeddings(mixture, model.metadata)
        for layer, rows in {model.source_embedding: source, model.target_embedding: target}.items():
            layer.table.assign(rows + layer.table / 2)


def _equations(model: TranslationModel) -> list[float]:
    """Our own layers never change their equations, but a user's may between two starts."""
    return fingerprint(model) if any(getattr(model.config, name) for name in LAYERS) else []
