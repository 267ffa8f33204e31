"""Makes a model folder ready for training, or checks that its run can go on."""

import contextlib
import dataclasses
import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file, remove_partial, require_vacant
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.flagfiles import as_text
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import as_set, declared_options, differences, pick
from keras_deepnmt.config.training import VOCABULARY_OPTIONS
from keras_deepnmt.corpus import cache
from keras_deepnmt.corpus.vocabularies import learn_vocabularies, warn_of_poor_fit
from keras_deepnmt.storage.folder import CHECKPOINTS, WEIGHTS, StoredModel, checkpoints
from keras_deepnmt.storage.loading import load_model
from keras_deepnmt.storage.spec import CONFIG, ModelSpec, read_versioned
from keras_deepnmt.text.parallel import ParallelText
from keras_deepnmt.text.vocabulary import Vocabulary
from keras_deepnmt.text.vocabulary_file import read_vocabulary
from keras_deepnmt.training.freezing import frozen_paths
from keras_deepnmt.training.lock import LOCK, locked
from keras_deepnmt.training.remembered import remember, warn_of_unused

CACHE = "cache"
_CURRENT = "current.json"

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Prepared:
    """What training starts from. `initial` is `--init_from`'s, until a checkpoint exists."""

    spec: ModelSpec
    corpora: list[cache.EncodedCorpus]
    initial: StoredModel | None = None


def training_texts(config: TrainingConfig) -> list[ParallelText]:
    """Returns the training corpora, in the order of `--train_weights`."""
    files = [*zip(config.train_source, config.train_target, strict=True)]
    texts = [ParallelText(source, target, config.encoding) for source, target in files]
    texts += [ParallelText(path, None, config.encoding) for path in config.train_tsv]
    if not texts:
        raise InputError("Give a corpus: --train_source and --train_target, or --train_tsv.")
    return texts


@contextlib.contextmanager
def claimed(folder: Path, beside: Sequence[str] = ()) -> Iterator[None]:
    """Makes and locks the model folder. If the run fails to start, it leaves nothing behind.

    The folder must be a run's, or hold nothing but the caller's own files, named in `beside`.
    """
    if (folder / CONFIG).exists():
        _check_is_a_run(folder)
    else:  # A run that was killed as it started has left its lock, and perhaps these.
        leftovers = (CACHE, "source.*", "target.*") if (folder / LOCK).exists() else ()
        require_vacant(folder, "model_dir", (*beside, *leftovers))
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    had_cache = (folder / CACHE).exists()
    with locked(folder):
        try:
            for place in (folder, folder / CHECKPOINTS, folder / CACHE):
                remove_partial(place)
            yield
        finally:
            if not (folder / CONFIG).exists():
                if not had_cache:
                    shutil.rmtree(folder / CACHE, ignore_errors=True)
                (folder / LOCK).unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    for path in made:
                        path.rmdir()


def prepare(
    folder: Path, texts: list[ParallelText], values: Mapping[str, Any], given: Mapping[str, Any]
) -> Prepared:
    """Readies the claimed `folder` for a run with `values`, of which the user set those `given`."""
    config = pick(TrainingConfig, values)
    resuming = bool(checkpoints(folder))
    initial = _initial(folder, config)
    if resuming:
        spec = ModelSpec.read(folder)
        _check_resumable(spec, config, values, folder)
    else:
        spec = _new_spec(texts, config, values, initial)
    learnt = _was_learnt(spec, config) if resuming else _learns(config)
    warn_of_unused(given, config, spec.config, learnt)
    frozen_paths(spec, config.freeze)  # Finds a mistake before the corpus is encoded.
    if config.freeze and not config.init_from:
        log.warning("Without --init_from, the parts in --freeze keep their random weights.")

    corpora = [_encoded(text, spec, config, folder / CACHE) for text in texts]
    if resuming:
        _check_corpora(folder, spec, texts, corpora)
    else:
        origin = {
            "keras_deepnmt": keras_deepnmt.__version__,
            "init_from": config.init_from,
            "freeze": config.freeze,
            "vocabulary": {name: getattr(config, name) for name in VOCABULARY_OPTIONS if learnt},
            "corpora": [
                {"files": str(t), "digest": c.digest} for t, c in zip(texts, corpora, strict=True)
            ],
        }
        ratio = cache.max_length_ratio(corpora)
        spec = dataclasses.replace(spec, origin=origin, max_length_ratio=ratio)
        spec.write(folder)
    if resuming and learnt:
        config = dataclasses.replace(config, **spec.origin["vocabulary"])
    remember(folder, spec.config, config, learnt)
    _keep_only(folder / CACHE, [corpus.folder.name for corpus in corpora])
    return Prepared(spec, corpora, initial)


def join(folder: Path, config: TrainingConfig) -> Prepared:
    """Opens what the chief has prepared, and writes nothing."""
    if not (folder / CACHE / _CURRENT).exists():
        raise InputError(
            f"All workers must share one --model_dir, but {folder} is not the chief's."
        )
    names = json.loads((folder / CACHE / _CURRENT).read_bytes())
    corpora = [cache.EncodedCorpus.open(folder / CACHE / name) for name in names]
    if not all(corpora):
        raise InputError(f"This worker cannot read the encoded corpus in {folder / CACHE}.")
    return Prepared(ModelSpec.read(folder), [*filter(None, corpora)], _initial(folder, config))


def _initial(folder: Path, config: TrainingConfig) -> StoredModel | None:
    needed = config.init_from and not checkpoints(folder)
    return load_model(config.init_from or "", "--init_from") if needed else None


def _check_is_a_run(folder: Path) -> None:
    """Weights are never trained over unless the run that made them can go on."""
    origin = read_versioned(folder / CONFIG).get("origin")
    advice = f"To go on from it, train into a new folder with --init_from={folder}."
    if not isinstance(origin, dict) or "corpora" not in origin:
        raise InputError(f"{folder} holds a model that was not trained there. {advice}")
    if (folder / WEIGHTS).exists() and not checkpoints(folder):
        raise InputError(f"{folder} holds a model, but no checkpoint to resume from. {advice}")


def _learns(config: TrainingConfig) -> bool:
    return not config.source_vocab and (config.new_vocab or not config.init_from)


def _was_learnt(spec: ModelSpec, config: TrainingConfig) -> bool:
    return _learns(config) and bool(spec.origin.get("vocabulary"))


def _new_spec(
    texts: list[ParallelText],
    config: TrainingConfig,
    values: Mapping[str, Any],
    initial: StoredModel | None,
) -> ModelSpec:
    if initial is None:
        model = pick(ModelConfig, values)
        spec = ModelSpec(model, *_vocabularies(texts, config, model))
    else:
        spec, refusal = initial.spec, f"Cannot start from {config.init_from}"
        _check_architecture(spec, values, refusal)
        if config.new_vocab:
            source, target = _vocabularies(texts, config, spec.config)
            spec = dataclasses.replace(spec, source=source, target=target)
        else:
            _check_vocabularies(spec, config, refusal)
            for text in texts:
                warn_of_poor_fit(text, spec.source, spec.target)
    return dataclasses.replace(spec, target=spec.target.with_typography())


def _vocabularies(
    texts: list[ParallelText], config: TrainingConfig, model: ModelConfig
) -> tuple[Vocabulary, Vocabulary]:
    if config.source_vocab and config.target_vocab:
        source, target = read_vocabulary(config.source_vocab), read_vocabulary(config.target_vocab)
    else:
        source, target = learn_vocabularies(texts, config)
    if model.shares_embeddings and source.digest != target.digest:
        raise InputError(
            f"--tie_embeddings={model.tie_embeddings} needs one vocabulary for both sides."
        )
    return source, target


def _check_resumable(
    stored: ModelSpec, config: TrainingConfig, values: Mapping[str, Any], folder: Path
) -> None:
    refusal = f"Cannot resume the run in {folder}"
    _check_architecture(stored, values, refusal)
    _check_vocabularies(stored, config, refusal)
    for name, value in stored.origin["vocabulary"].items() if _was_learnt(stored, config) else ():
        if values.get(name, value) != value:
            raise InputError(
                f"{refusal} with new pieces: --{name} was {value}, now {values[name]}."
            )
    if set(frozen := stored.origin.get("freeze", ())) != set(config.freeze):
        raise InputError(
            f"{refusal}: --freeze was {as_text(frozen) or 'empty'}. To train other parts, use a new"
            f" --model_dir with --init_from={folder}."
        )


def _check_architecture(stored: ModelSpec, values: Mapping[str, Any], refusal: str) -> None:
    """Options that are not given are inherited; those that are must agree."""
    wanted = {
        name: value for name, value in values.items() if name in declared_options(ModelConfig)
    }
    try:  # Settles what is "auto", and that rgru is gru with context.
        wanted = dataclasses.asdict(ModelConfig(**merge(as_set(stored.config), wanted)))
    except InputError:
        wanted = {name: value for name, value in wanted.items() if value is not None}
    if changed := differences(stored.config, wanted):
        raise InputError(f"{refusal} with another architecture: {changed}.")


def _check_vocabularies(stored: ModelSpec, config: TrainingConfig, refusal: str) -> None:
    for path, vocabulary in (
        (config.source_vocab, stored.source),
        (config.target_vocab, stored.target),
    ):
        if path and read_vocabulary(path).digest != vocabulary.digest:
            raise InputError(f"{refusal}: {path} is not its vocabulary.")


def _encoded(
    text: ParallelText, spec: ModelSpec, config: TrainingConfig, place: Path
) -> cache.EncodedCorpus:
    settings = (text, spec.source, spec.target, config.max_train_length)
    folder = place / cache.cache_key(*settings)
    corpus = cache.EncodedCorpus.open(folder)
    if corpus is None:
        shutil.rmtree(folder, ignore_errors=True)
        corpus = cache.encode_corpus(*settings, folder)
    log.info("%s: %s pairs%s.", text, f"{corpus.pairs:,}", cache.describe(corpus.dropped))
    return corpus


def _check_corpora(
    folder: Path, stored: ModelSpec, texts: list[ParallelText], corpora: list[cache.EncodedCorpus]
) -> None:
    before = stored.origin["corpora"]
    advice = f"To train on other data, use a new --model_dir with --init_from={folder}."
    if len(before) != len(corpora):
        raise InputError(
            f"Cannot resume: the number of corpora was {len(before)}, now {len(corpora)}. {advice}"
        )
    for old, text, corpus in zip(before, texts, corpora, strict=True):
        if old["digest"] != corpus.digest:
            raise InputError(
                f"Cannot resume: the corpus in {text} has changed since the run began"
                f" with {old['files']}. {advice}"
            )


def _keep_only(place: Path, names: list[str]) -> None:
    with atomic_file(place / _CURRENT, "w") as stream:
        json.dump(names, stream)
    for entry in place.iterdir():
        if entry.name not in names and cache.EncodedCorpus.open(entry):
            shutil.rmtree(entry)
