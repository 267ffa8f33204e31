"""Writes a SavedModel that needs none of our code."""

import datetime
import errno
from collections.abc import Sequence
from pathlib import Path

import keras
import tensorflow as tf

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, publish, staging_folder
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.exporting.signatures import exportable
from keras_deepnmt.exporting.warmup import write_warmup
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.folder import StoredModel


def export(
    members: Sequence[StoredModel],
    export_dir: PathLike,
    search: SearchConfig,
    sources: Sequence[str] = (),
) -> Path:
    """Writes the next version under `export_dir`, which appears whole, and returns its folder."""
    base = Path(export_dir)
    if base.exists() and not base.is_dir():
        raise InputError(f"--export_dir={base} is a file, not a folder.")
    if (base / exports.RECORD).exists():
        raise InputError(
            f"--export_dir={base} is one version of an export; name the folder above it."
        )
    root, signatures = exportable(members, search)
    origin = {
        "models": list(sources),
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "keras_deepnmt": keras_deepnmt.__version__,
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
    }
    with staging_folder(base / "next") as folder:
        try:
            tf.saved_model.save(root, str(folder), signatures)
            exports.write_record(folder, members, search, origin)
            write_warmup(folder)
        except tf.errors.OpError as error:
            raise InputError(f"Cannot write an export to {base}: {error.message:.200}") from None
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
