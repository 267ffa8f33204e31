"""The one way to make an export, from Python or from `deepnmt export`."""

import dataclasses
import datetime
import errno
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, publish, staging_folder
from keras_deepnmt.config.export import ExportConfig
from keras_deepnmt.config.options import items, updated
from keras_deepnmt.exporting.litert import write_litert
from keras_deepnmt.exporting.saved_model import write_saved_model
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.loading import Models, describe, load_models

_PER_CALL = ("n_best", "sample", "temperature", "top_k", "seed")


def export(
    model: Models,
    export_dir: PathLike,
    *,
    format: str = "saved_model",
    quantize: str | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **options: Any,
) -> Path:
    """Writes the next numbered version under `export_dir`, and returns its folder.

    The folder appears whole, so a server may be watching for it.

    Args:
        model: a `TranslationModel`, or the path of a model folder, of a checkpoint in one or of a
            SavedModel export. A list of those is an ensemble.
        export_dir: the folder that holds the versions.
        format: "saved_model", for TensorFlow Serving, or "litert", which runs without TensorFlow.
        quantize: "int8" makes a LiteRT export smaller and faster.
        source_lang: the source's language code, by which a server's clients choose a model.
        target_lang: the target's.
        **options: fields of `SearchConfig`, which become the export's defaults.
    """
    config = ExportConfig(
        format=format, quantize=quantize, source_lang=source_lang, target_lang=target_lang
    )
    for name in _PER_CALL:
        if name in options:
            raise InputError(f"An export has no default for `{name}`; pass it when translating.")
    base = _checked(Path(export_dir).expanduser())
    members, defaults = load_models(model)
    if not all(np.isfinite(w.numpy()).all() for each in members for w in each.model.weights):
        raise InputError("The model has weights that are not numbers: its training has diverged.")
    record = exports.ExportRecord(
        **dataclasses.asdict(config),
        search=updated(defaults, options),
        models=[member.record for member in members],
        origin={
            "models": [describe(each) for each in items(model)],
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "keras_deepnmt": keras_deepnmt.__version__,
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
        },
    )
    with staging_folder(base / "next") as folder:
        exports.write_record(folder, record, [member.spec for member in members])
        if config.format == "litert":
            write_litert(folder, members, record.search.width, config.quantize == "int8")
        else:
            write_saved_model(folder, members, record.search)
        return _publish_next(folder, base)


def _checked(base: Path) -> Path:
    if base.exists() and not base.is_dir():
        raise InputError(f"--export_dir={base} is a file, not a folder.")
    if (base / exports.RECORD).exists():
        raise InputError(
            f"--export_dir={base} is one version of an export; name the folder above it."
        )
    return base


def _publish_next(folder: Path, base: Path) -> Path:
    version = max(exports.versions(base), default=0) + 1
    while True:
        try:
            publish(folder, base / str(version))
        except OSError as error:  # Another export may have just taken that number.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise
            version += 1
        else:
            return base / str(version)
