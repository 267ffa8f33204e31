"""Makes a model folder ready for training, or checks that its run can go on."""

import contextlib
import dataclasses
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file, remove_partial
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.options import as_flags, declared_options, differences, pick
from keras_deepnmt.corpus import cache
from keras_deepnmt.corpus.vocabularies import learn_vocabularies
from keras_deepnmt.storage.folder import CHECKPOINTS, WEIGHTS, StoredModel, checkpoints
from keras_deepnmt.storage.loading import load_model
from keras_deepnmt.storage.spec import CONFIG, ModelSpec, read_versioned
from keras_deepnmt.text.parallel import ParallelText
from keras_deepnmt.text.vocabulary_file import read_vocabulary
from keras_deepnmt.training.lock import LOCK, locked

CACHE = "cache"
FLAGS = "train.flags"
_CURRENT = "current.json"
_VOCABULARY_OPTIONS = ("vocab_size", "vocab_type", "joint_vocab")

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
    for path in (path for text in texts for path in text.files):
        if not os.path.isfile(path):
            reason = "a corpus must be a regular file" if os.path.exists(path) else "no such file"
            raise InputError(f"Cannot read {path}: {reason}.")
    return texts


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Makes and locks the model folder. If the run fails to start, it leaves nothing behind."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--model_dir={folder} is a file, not a folder.")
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


def prepare(folder: Path, config: TrainingConfig, given: Mapping[str, Any]) -> Prepared:
    """Readies the claimed `folder`. `given` holds the options that the user set."""
    texts = training_texts(config)
    if (folder / CONFIG).exists():
        read_versioned(folder / CONFIG)  # Never overwrite another program's file of that name.
    resuming = bool(checkpoints(folder)) or (folder / WEIGHTS).exists()
    initial = _initial(folder, config)
    if resuming:
        spec = ModelSpec.read(folder)
        if "corpora" not in spec.origin:
            raise InputError(
                f"{folder} holds a model that was not trained there. To go on from it, train into"
                f" a new folder with --init_from={folder}."
            )
        _check_inherited(spec, config, given, f"Cannot resume the run in {folder}")
    elif initial:
        spec = initial.spec
        _check_inherited(spec, config, given, f"Cannot start from {config.init_from}", False)
    else:
        spec = _describe(texts, config, pick(ModelConfig, given))

    corpora = [_encoded(text, spec, config, folder / CACHE) for text in texts]
    if resuming:
        _check_corpora(folder, spec, texts, corpora)
    else:
        origin = {
            "keras_deepnmt": keras_deepnmt.__version__,
            "init_from": config.init_from,
            "vocabulary": {name: getattr(config, name) for name in _VOCABULARY_OPTIONS},
            "corpora": [
                {"files": str(t), "digest": c.digest} for t, c in zip(texts, corpora, strict=True)
            ],
        }
        spec = dataclasses.replace(spec, origin=origin)
        spec.write(folder)
    with atomic_file(folder / FLAGS, "w") as stream:
        print(*as_flags(spec.config, config), sep="\n", file=stream)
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


def _describe(texts: list[ParallelText], config: TrainingConfig, model: ModelConfig) -> ModelSpec:
    if config.source_vocab and config.target_vocab:
        source, target = read_vocabulary(config.source_vocab), read_vocabulary(config.target_vocab)
    else:
        source, target = learn_vocabularies(texts, config)
    if model.shares_embeddings and source.digest != target.digest:
        raise InputError(
            f"--tie_embeddings={model.tie_embeddings} needs one vocabulary for both sides."
        )
    return ModelSpec(model, source, target)


def _check_inherited(
    stored: ModelSpec,
    config: TrainingConfig,
    given: Mapping[str, Any],
    refusal: str,
    resuming: bool = True,
) -> None:
    """Options that are not given are inherited; those that are must agree."""
    kept = dataclasses.asdict(stored.config)
    wanted = {name: value for name, value in given.items() if name in declared_options(ModelConfig)}
    try:  # Settles what is "auto", and that rgru is gru with context.
        wanted = dataclasses.asdict(ModelConfig(**{**kept, **wanted}))
    except InputError:
        wanted = {name: value for name, value in wanted.items() if value is not None}
    if changed := differences(stored.config, wanted):
        raise InputError(f"{refusal} with another architecture: {changed}.")
    for path, vocabulary in (
        (config.source_vocab, stored.source),
        (config.target_vocab, stored.target),
    ):
        if path and read_vocabulary(path).digest != vocabulary.digest:
            raise InputError(f"{refusal}: {path} is not its vocabulary.")
    learnt = resuming and not config.source_vocab and not stored.origin.get("init_from")
    for name, value in stored.origin["vocabulary"].items() if learnt else ():
        if given.get(name, value) != value:
            raise InputError(f"{refusal} with new pieces: --{name} was {value}, now {given[name]}.")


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
