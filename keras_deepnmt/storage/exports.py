"""The parts of an export from which its models can be rebuilt, without running its graph.

assets.extra/export.json        search defaults, and where the export came from
assets.extra/model_1/, …        each model's spec
variables/                      the SavedModel's own variables, under `weights`
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import StoredModel
from keras_deepnmt.storage.spec import FORMAT_VERSION, ModelSpec, read_versioned

EXTRA = "assets.extra"
RECORD = f"{EXTRA}/export.json"


def versions(export_dir: Path) -> dict[int, Path]:
    """Returns the numbered version folders under `export_dir`."""
    entries = export_dir.iterdir() if export_dir.is_dir() else ()
    return {int(e.name): e for e in entries if e.name.isascii() and e.name.isdigit() and e.is_dir()}


def variables(models: Sequence[TranslationModel]) -> dict[str, tf.Variable]:
    """Returns each weight once, under the name that an export's `weights` gives it."""
    return {
        f"model_{number}-{name.replace('/', '-')}": weight.value
        for number, model in enumerate(models, 1)
        for name, weight in model.named_weights().items()
    }


def write_record(
    folder: Path, members: Sequence[StoredModel], search: SearchConfig, origin: Mapping[str, Any]
) -> None:
    """Adds to a SavedModel what `read_export` needs."""
    for number, member in enumerate(members, 1):
        place = folder / EXTRA / f"model_{number}"
        place.mkdir(parents=True)
        member.spec.write(place)
    record = {
        "format_version": FORMAT_VERSION,
        "search": dataclasses.asdict(search),
        "models": [member.record for member in members],
        "origin": origin,
    }
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def read_export(folder: Path) -> tuple[list[StoredModel], SearchConfig]:
    """Returns the models in one version of an export, and its search defaults."""
    record = read_versioned(folder / RECORD)
    try:
        search = SearchConfig(**record["search"])
        sources = [dict(source) for source in record["models"]]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / RECORD} is damaged: {error}") from None
    members = []
    for number, source in enumerate(sources, 1):
        spec = ModelSpec.read(folder / EXTRA / f"model_{number}")
        members.append(StoredModel(spec, spec.build(), source))
    try:
        reader = tf.train.load_checkpoint(str(folder / "variables" / "variables"))
        for name, variable in variables([member.model for member in members]).items():
            variable.assign(reader.get_tensor(f"weights/{name}/.ATTRIBUTES/VARIABLE_VALUE"))
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"The weights in {folder} are damaged ({error!s:.100}).") from None
    return members, search
