"""A study's recipe, kept in `study.json`: runs that are reported together must have had one."""

import dataclasses
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.text.reader import read_json

log = logging.getLogger(__name__)

LIMITS = ("max_steps", "max_epochs", "max_minutes")
_FILE = "study.json"
_PATHS = ("train_source", "train_target", "train_tsv", "valid_source", "valid_target", "valid_tsv")
# The multi30k preset sets these otherwise than it did for a study that records no `unigram_bias`.
_RETUNED = (
    "unigram_bias",
    "embedding_rate_factor",
    "batch_size",
    "batch_tokens",
    "weight_decay",
    "warmup_steps",
    "valid_steps",
    "checkpoint_steps",
)


def as_begun(folder: Path, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns `options`, less what retuning the multi30k preset has changed since a study began."""
    stored = _stored(folder)
    if not stored or "unigram_bias" in stored or not options.get("unigram_bias"):
        return options
    earlier = _with_defaults(stored)
    kept = {name: earlier[name] for name in _RETUNED}
    flags = " ".join(f"--{name}={value}" for name, value in kept.items() if value is not None)
    log.warning("The study in %s keeps the values that it began with: %s", folder, flags)
    return {**options, **kept}


def hold(folder: Path, config: TrainingConfig, sizes: ModelConfig) -> None:
    """Records the recipe, and refuses another than the runs had. Only the budget may grow."""
    recipe = _recipe(config, sizes)
    if stored := _stored(folder):
        changed = [
            f"--{name} was {old}, now {recipe[name]}"
            for name, old in _with_defaults(stored).items()
            if recipe.get(name, old) != old
            and not (name in LIMITS and old and (recipe[name] or 0) > old)
        ]
        if changed:
            raise InputError(f"The runs in {folder} had another recipe: {', '.join(changed)}.")
        recipe = {name: value for name, value in recipe.items() if name in stored}
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_file(folder / _FILE, "w") as stream:
        json.dump(recipe, stream, indent=2)


def _stored(folder: Path) -> dict[str, Any]:
    """Returns the recorded recipe; nothing if no run has begun."""
    path = folder / _FILE
    return read_json(path, 2**20) if path.exists() and any(folder.glob("*/seed-*")) else {}


def _with_defaults(stored: dict[str, Any]) -> dict[str, Any]:
    """An option that did not exist when the study began had, in effect, its default."""
    return _recipe(TrainingConfig(), ModelConfig()) | stored


def _recipe(config: TrainingConfig, sizes: ModelConfig) -> dict[str, Any]:
    values = json.loads(json.dumps(dataclasses.asdict(config) | dataclasses.asdict(sizes)))
    return {name: value for name, value in values.items() if name not in (*_PATHS, "seed")}
