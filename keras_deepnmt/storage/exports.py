"""What an export says of itself, in either format. It is read without TensorFlow.

assets.extra/export.json        the format, the search defaults, and where the export came from
assets.extra/model_1/, …        each model's spec
saved_model.pb, variables/      a SavedModel; see `saved_weights`
model.tflite                    or a LiteRT graph
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.export import ExportConfig
from keras_deepnmt.config.options import pick
from keras_deepnmt.storage.spec import CONFIG, FORMAT_VERSION, ModelSpec, read_versioned

EXTRA = "assets.extra"
RECORD = f"{EXTRA}/export.json"
LITERT_GRAPH = "model.tflite"


@dataclasses.dataclass(frozen=True)
class ExportRecord:
    """The content of `export.json`. The first four attributes are those of `ExportConfig`.

    Attributes:
        search: the defaults.
        models: where each model's weights are from.
        origin: when and by what the export was made, for people to read.
    """

    format: str
    quantize: str | None
    source_lang: str | None
    target_lang: str | None
    search: SearchConfig
    models: Sequence[Mapping[str, Any]]
    origin: Mapping[str, Any]


def versions(export_dir: Path) -> dict[int, Path]:
    """Returns the numbered version folders under `export_dir`."""
    entries = export_dir.iterdir() if export_dir.is_dir() else ()
    return {int(e.name): e for e in entries if e.name.isascii() and e.name.isdigit() and e.is_dir()}


def find(path: Path) -> Path | None:
    """Returns the export that `path` stands for: its highest version, or itself. None if none."""
    found = versions(path)
    folder = found[max(found)] if found else path
    return folder if (folder / RECORD).is_file() and not (path / CONFIG).is_file() else None


def write_record(folder: Path, record: ExportRecord, specs: Sequence[ModelSpec]) -> None:
    """Writes what `read_record` and `read_spec` read."""
    for number, spec in enumerate(specs, 1):
        place = folder / EXTRA / f"model_{number}"
        place.mkdir(parents=True)
        spec.write(place)
    content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(record)}
    (folder / RECORD).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_record(folder: Path) -> ExportRecord:
    """Returns the record of one version of an export."""
    content = read_versioned(folder / RECORD)
    try:
        return ExportRecord(
            **dataclasses.asdict(pick(ExportConfig, content)),
            search=SearchConfig(**content["search"]),
            models=[dict(source) for source in content["models"]],
            origin=dict(content.get("origin", {})),
        )
    except KeyError as error:
        raise InputError(f"{folder / RECORD} is damaged: it lacks {error}.") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{folder / RECORD} is damaged: {error}") from None


def read_spec(folder: Path, number: int = 1) -> ModelSpec:
    """Returns the spec of an export's model. Those of an ensemble share their vocabularies."""
    return ModelSpec.read(folder / EXTRA / f"model_{number}")
