"""The model folder.

config.json, profile.json           see `metadata`
source.*, target.*                  the vocabularies
weights.npz                         the weights to use: the best, imported or averaged ones
checkpoints/step-00001000.npz       all that training needs to go on from there
cache/                              the encoded corpus, which training can make again
"""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, atomic_folder
from keras_deepnmt.storage.arrays import ArrayFile, DamagedFileError, Shapes, write_arrays
from keras_deepnmt.storage.metadata import Metadata

WEIGHTS = "weights.npz"
CHECKPOINTS = "checkpoints"
CACHE = "cache"

log = logging.getLogger(__name__)


def checkpoint_path(folder: Path, step: int) -> Path:
    """Returns the place of the checkpoint after `step` updates."""
    return folder / CHECKPOINTS / f"step-{step:08d}.npz"


def checkpoints(folder: Path) -> list[Path]:
    """Returns a folder's checkpoints, newest first."""
    found = (
        re.fullmatch(r"step-(\d+)\.npz", path.name) for path in folder.glob(f"{CHECKPOINTS}/*")
    )
    ordered = sorted(filter(None, found), key=lambda match: -int(match[1]))
    return [folder / CHECKPOINTS / match[0] for match in ordered]


def write_weights(folder: Path, weights: Mapping[str, Any], record: Mapping[str, Any]) -> None:
    """Replaces the weights that are loaded when the folder is named."""
    write_arrays(folder / WEIGHTS, ((f"weights/{n}", w) for n, w in weights.items()), record)


def write_model(path: PathLike, metadata: Metadata, weights: Mapping[str, np.ndarray]) -> None:
    """Makes a new model folder, whole or not at all."""
    with atomic_folder(path) as folder:
        metadata.write(folder)
        write_weights(folder, weights, {})


def read_weights(
    folder: Path, shapes: Shapes, file: Path | None = None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Returns one file's weights, and its name with their step and metrics if it has those.

    By default that is the folder's best, or else its newest undamaged checkpoint.
    """
    best = folder / WEIGHTS
    candidates = [file] if file else [best] if best.exists() else checkpoints(folder)
    if not candidates:
        raise InputError(f"{folder} holds no weights yet: training has not saved a checkpoint.")
    for older, candidate in zip(candidates[1:], candidates, strict=False):
        try:
            return _read_file(shapes, candidate)
        except DamagedFileError as error:
            log.warning("%s Using %s.", error, older.name)
    return _read_file(shapes, candidates[-1])


def read_finite(file: ArrayFile, group: str, shapes: Shapes) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the arrays `group/name`. One that is missing, unused or not finite is an error."""
    for name in sorted(file.names - {f"{group}/{name}" for name in shapes}):
        if name.startswith(f"{group}/"):
            raise DamagedFileError(f"{file.path} holds {name}, which the model has no use for.")
    for name, shape in shapes.items():
        array = file.read(f"{group}/{name}", shape)
        if not np.isfinite(array).all():
            raise DamagedFileError(
                f"{file.path} has NaN or infinity in {name}: its training diverged. Use an earlier"
                " checkpoint, or train again with a lower --learning_rate."
            )
        yield name, array


def _read_file(shapes: Shapes, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with ArrayFile(path) as file:
        group = "average" if file.has_group("average") else "weights"
        record = {key: value for key, value in file.record().items() if key in ("step", "metrics")}
        return dict(read_finite(file, group, shapes)), {"file": path.name, **record}
