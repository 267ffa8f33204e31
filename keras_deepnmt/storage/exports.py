"""The description of an export, in either format. It is read without TensorFlow.

assets.extra/export.json        the format, the search defaults, and where the export came from
assets.extra/model_1/, …        each model's metadata
saved_model.pb, variables/      a SavedModel; see `saved_weights`
model.tflite                    or a LiteRT graph
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.export import ExportConfig
from keras_deepnmt.config.options import items, pick
from keras_deepnmt.storage.metadata import (
    CONFIG,
    FORMAT_VERSION,
    Metadata,
    read_versioned,
    reported_as_damage,
)

EXTRA = "assets.extra"
RECORD = f"{EXTRA}/export.json"
LITERT_GRAPH = "model.tflite"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportRecord(ExportConfig):
    """The content of `export.json`: the export's options, and the following."""

    search: SearchConfig  # The defaults.
    models: Sequence[Mapping[str, Any]]  # Where each model's weights are from.
    origin: Mapping[str, Any]  # When and by what the export was made, for people to read.

    def __post_init__(self) -> None:
        """The options were checked as an `ExportConfig`, and the other fields are no options."""


def versions(export_dir: Path) -> dict[int, Path]:
    """Returns the numbered version folders under `export_dir`."""
    entries = export_dir.iterdir() if export_dir.is_dir() else ()
    return {int(e.name): e for e in entries if e.name.isascii() and e.name.isdigit() and e.is_dir()}


def find(path: Path) -> Path | None:
    """Returns the export that `path` stands for: its highest version, or itself. None if none."""
    found = versions(path)
    folder = found[max(found)] if found else path
    return folder if (folder / RECORD).is_file() and not (path / CONFIG).is_file() else None


def find_litert(paths: PathLike | Sequence[PathLike]) -> Path | None:
    """Returns the LiteRT export that `paths` names. None means that it needs TensorFlow."""
    named = items(paths)
    folder = find(Path(named[0]).expanduser()) if len(named) == 1 else None
    return folder if folder and read_record(folder).format == "litert" else None


def write_record(folder: Path, record: ExportRecord, models: Sequence[Metadata]) -> None:
    """Writes what `read_record` and `read_metadata` read."""
    for number, metadata in enumerate(models, 1):
        model_folder(folder, number).mkdir(parents=True)
        lexicon = b"" if record.format == "litert" else metadata.lexicon  # The graph has it.
        dataclasses.replace(metadata, lexicon=lexicon).write(model_folder(folder, number))
    content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(record)}
    (folder / RECORD).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_record(folder: Path) -> ExportRecord:
    """Returns the record of one version of an export."""
    content = read_versioned(folder / RECORD)
    with reported_as_damage(folder / RECORD):
        return ExportRecord(
            **dataclasses.asdict(pick(ExportConfig, {"shortlist": False, **content})),
            search=SearchConfig(**content["search"]),
            models=[dict(source) for source in content["models"]],
            origin=dict(content.get("origin", {})),
        )


def model_folder(folder: Path, number: int) -> Path:
    """Returns where an export keeps the metadata of one of its models, counted from 1."""
    return folder / EXTRA / f"model_{number}"


def read_metadata(folder: Path, number: int = 1) -> Metadata:
    """Returns the metadata of one of an export's models, with the export's languages."""
    record, metadata = read_record(folder), Metadata.read(model_folder(folder, number))
    source, target = record.source_lang, record.target_lang
    return dataclasses.replace(
        metadata,
        languages=(source, target) if source and target else metadata.languages,
        checkpoint=dict(enumerate(record.models, 1)).get(number, {}),
    )
