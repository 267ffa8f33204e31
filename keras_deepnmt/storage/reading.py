"""Finds and reads whatever `--model` names: a folder, a checkpoint, a `.keras` file, an export."""

import contextlib
import dataclasses
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.storage import exports, saved_weights
from keras_deepnmt.storage.arrays import Shapes
from keras_deepnmt.storage.folder import CHECKPOINTS, read_weights
from keras_deepnmt.storage.metadata import CONFIG, Metadata


def find_models(named: PathLike) -> list[Path]:
    """Returns the file or folder of each model at a path. Only an export can hold several."""
    path = Path(named).expanduser()
    if not path.exists() and path.with_suffix(".npz").is_file():
        path = path.with_suffix(".npz")
    if not path.exists():
        raise InputError(f"There is no model at {path}: no such file or folder.")
    if path.is_file() or (path / CONFIG).is_file():
        return [path]
    export = exports.find(path)
    if export is None:
        raise InputError(f"{path} holds no model: it has no {CONFIG} and is not an export.")
    record = exports.read_record(export)
    if record.format == "litert":
        raise InputError(
            f"{export} is a LiteRT export, which translates and scores only by itself."
            " Name the model folder that it was made from."
        )
    return [exports.model_folder(export, number) for number, _ in enumerate(record.models, 1)]


def read_model(
    path: Path, shapes_of: Callable[[Metadata], Shapes]
) -> tuple[Metadata, dict[str, np.ndarray]]:
    """Returns the metadata and the weights at one of `find_models`, except a `.keras` file.

    The weights must have `shapes_of` the metadata, so a damaged one cannot ask for a huge model.
    """
    folder, file = (path.absolute().parent, path) if path.is_file() else (path, None)
    if file and folder.name == CHECKPOINTS:
        folder = folder.parent
    if not (folder / CONFIG).is_file():
        raise InputError(
            f"{path} is not in a model folder. For a Nematus model, run import_nematus first."
        )
    if folder.parent.name == exports.EXTRA:
        export, number = folder.parent.parent, int(folder.name.removeprefix("model_"))
        metadata = exports.read_metadata(export, number)
        return metadata, saved_weights.read(export, number, shapes_of(metadata))
    metadata = Metadata.read(folder)
    weights, checkpoint = read_weights(folder, shapes_of(metadata), file)
    return dataclasses.replace(metadata, checkpoint=checkpoint), weights


@contextlib.contextmanager
def keras_file(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the registered name and the config of the model in a `.keras` file.

    Whatever else goes wrong inside, as the model is made and filled, is taken for damage.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            content = json.loads(archive.read("config.json"))
        yield content["registered_name"] or content["class_name"], content["config"]
    except InputError as error:
        raise InputError(f"Cannot open {path}. {error}") from None
    except (zipfile.BadZipFile, LookupError, TypeError, ValueError, OSError) as error:
        raise InputError(f"{path} is damaged or not a .keras file ({error!s:.80}).") from None


def upgraded_keras_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a model's Keras config in the form of `config.json`, as it is from version 3."""
    if "format_version" in config:
        return dict(config)
    own = {"format_version": 2, "model": config["config"], "cell": json.loads(config["cell"])}
    return {**config, **own}
