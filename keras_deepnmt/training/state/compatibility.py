"""What must stay the same when a run goes on from a checkpoint or from a parent model."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.flagfiles import as_text
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import declared_options, differences
from keras_deepnmt.data import cache
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.files import read_vocabulary


def check_resumable(
    folder: Path,
    stored: Metadata,
    config: TrainingConfig,
    given: Mapping[str, Any],
    model: TranslationModel | None,
) -> None:
    """Refuses `given` options, or a given `model`, that the run in `folder` cannot go on with."""
    refusal = f"Cannot resume the run in {folder}"
    check_architecture(stored, given, refusal)
    check_vocabularies(stored, config, refusal)
    if model is None and stored.origin.get("needs_model"):
        raise InputError(f"{refusal} without its own loss: pass its `model` to `nmt.train` again.")
    if model and any(
        getattr(model.metadata, side).digest != getattr(stored, side).digest
        for side in ("source", "target")
    ):
        raise InputError(f"{refusal}: `model` has other vocabularies.")
    if (optimizer := stored.origin.get("optimizer")) != config.optimizer:
        raise InputError(
            f"{refusal}: its optimiser is {optimizer or 'our Adam'}. To go on with another, use a"
            f" new --model_dir with --init_from={folder}."
        )
    for name, value in stored.origin.get("vocabulary", {}).items():
        if given.get(name) not in (None, value):
            raise InputError(f"{refusal} with new pieces: --{name} was {value}, now {given[name]}.")
    if config.both_directions != (both := stored.origin.get("both_directions", False)):
        raise InputError(f"{refusal}: --both_directions was {as_text(both)}.")
    before, now = stored.origin.get("train_tags", ()), config.tags("train")
    if any([*before, *now]) and before != now:
        listed = ",".join(tag or "none" for tag in before) or "empty"
        raise InputError(f"{refusal}: --train_tags was {listed}.")
    if set(frozen := stored.origin.get("freeze", ())) != set(config.freeze):
        raise InputError(
            f"{refusal}: --freeze was {as_text(frozen) or 'empty'}. To train other parts, use a new"
            f" --model_dir with --init_from={folder}."
        )


def check_architecture(stored: Metadata, given: Mapping[str, Any], refusal: str) -> None:
    """Options that are not given are inherited; those that are must agree."""
    wanted = {name: value for name, value in given.items() if name in declared_options(ModelConfig)}
    try:  # Settles what is "auto", and that rgru is gru with context.
        wanted = ModelConfig(**merge(dataclasses.asdict(stored.config), wanted)).resolved()
    except InputError:
        wanted = {name: value for name, value in wanted.items() if value is not None}
    if changed := differences(stored.config, wanted):
        raise InputError(f"{refusal} with another architecture: {changed}.")


def check_equations(folder: Path, stored: Metadata, found: Sequence[float]) -> None:
    """Refuses to put a run's weights under equations that were edited since."""
    if not np.allclose(stored.origin.get("equations", found), found, rtol=0, atol=1e-5):
        raise InputError(
            f"Cannot resume the run in {folder}: its cell or attention computes something else than"
            " it was trained with. To train the edited code, use a new --model_dir."
        )


def check_vocabularies(stored: Metadata, config: TrainingConfig, refusal: str) -> None:
    """Refuses vocabulary files that are not the stored model's."""
    for path, vocabulary in (
        (config.source_vocab, stored.source),
        (config.target_vocab, stored.target),
    ):
        if path and read_vocabulary(path).digest != vocabulary.digest:
            raise InputError(f"{refusal}: {path} is not its vocabulary.")


def check_corpora(
    folder: Path, stored: Metadata, texts: list[ParallelText], corpora: list[cache.EncodedCorpus]
) -> None:
    """Refuses other text than the run began with. Its files may have moved."""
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
