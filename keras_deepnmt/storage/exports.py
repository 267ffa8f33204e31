"""The description of an export, in either format. It is read without TensorFlow.

README.md                       the model card
assets.extra/export.json        the format, the search defaults, and what made the export
assets.extra/model_1/, …        each model's metadata
saved_model.pb, variables/      a SavedModel; see `saved_weights`
model.tflite                    or a LiteRT graph, followed by assets.extra as a zip archive
"""

import dataclasses
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.export import ExportConfig
from keras_deepnmt.config.options import pick
from keras_deepnmt.storage.metadata import (
    CONFIG,
    FORMAT_VERSION,
    Metadata,
    read_versioned,
    reported_as_damage,
)
from keras_deepnmt.vocab.vocabulary import SentencePieceVocabulary, Vocabulary

EXTRA = "assets.extra"
RECORD = f"{EXTRA}/export.json"
LITERT_GRAPH = "model.tflite"
CARD = "README.md"
MOST_WEIGHTS_TO_SAMPLE = 40_000_000  # In converting, each signature takes a few copies of them.


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportRecord(ExportConfig):
    """The content of `export.json`: the export's options, and the following."""

    search: SearchConfig  # The defaults.
    models: Sequence[Mapping[str, Any]]  # Where each model's weights are from.
    origin: Mapping[str, Any]  # When and by what the export was made, for people to read.
    parameters: Sequence[Mapping[str, int]] = ()  # Each model's, by part. Format 4 added them.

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


def find_litert(paths: Sequence[Path]) -> Path | None:
    """Returns the LiteRT export that `paths` name. None means that they need TensorFlow."""
    folder = find(paths[0]) if len(paths) == 1 else None
    return folder if folder and read_record(folder).format == "litert" else None


def publishable(metadata: Metadata) -> Metadata:
    """Returns `metadata` without anything that names the trainer's files."""
    origin = {
        "corpora": [{"pairs": each.get("pairs")} for each in metadata.origin.get("corpora", ())],
        "init_from": bool(metadata.origin.get("init_from")),
    }
    source, target = map(without_paths, (metadata.source, metadata.target))
    return dataclasses.replace(metadata, source=source, target=target, origin=origin)


def without_paths(vocabulary: Vocabulary) -> Vocabulary:
    """Returns the same pieces, less the paths and sample sentences that `spm_train` stores."""
    if not isinstance(vocabulary, SentencePieceVocabulary):
        return vocabulary
    from sentencepiece import sentencepiece_model_pb2

    proto = sentencepiece_model_pb2.ModelProto.FromString(vocabulary.content)
    size = proto.ByteSize()
    proto.DiscardUnknownFields()  # The samples, which only earlier versions of it know.
    private = ("input", "model_prefix", "seed_sentencepieces_file", "normalization_rule_tsv")
    for part in (proto.trainer_spec, proto.normalizer_spec, proto.denormalizer_spec):
        for field, value in part.ListFields():
            if value and field.name in private:
                part.ClearField(field.name)
    if proto.ByteSize() == size:
        return vocabulary
    cleared = SentencePieceVocabulary(proto.SerializeToString())
    return cleared.with_typography(vocabulary.typographic)


def pack_into_graph(folder: Path) -> None:
    """Lets a LiteRT graph travel alone. A zip archive at its end is LiteRT's own convention."""
    with open(folder / LITERT_GRAPH, "r+b") as graph:
        graph.seek(0, os.SEEK_END)
        with zipfile.ZipFile(graph, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(filter(Path.is_file, (folder / EXTRA).rglob("*"))):
                archive.write(file, file.relative_to(folder))


def write_record(folder: Path, record: ExportRecord, models: Sequence[Metadata]) -> None:
    """Writes what `read_record` and `read_metadata` read."""
    for number, metadata in enumerate(models, 1):
        model_folder(folder, number).mkdir(parents=True)
        # A SavedModel that is opened as a model must search as its graph does.
        lexicon = metadata.lexicon if record.shortlist and record.format != "litert" else b""
        dataclasses.replace(metadata, lexicon=lexicon).write(model_folder(folder, number))
    content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(record)}
    (folder / RECORD).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_record(folder: Path) -> ExportRecord:
    """Returns the record of one version of an export."""
    content = read_versioned(folder / RECORD)
    with reported_as_damage(folder / RECORD):
        return ExportRecord(
            **dataclasses.asdict(pick(ExportConfig, {"shortlist": False, **content})),
            search=SearchConfig(**{"loop_penalty": 0.0, **content["search"]}),
            models=[dict(source) for source in content["models"]],
            origin=dict(content.get("origin", {})),
            parameters=[
                {str(part): int(count) for part, count in dict(parts).items()}
                for parts in content.get("parameters", ())
            ],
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
