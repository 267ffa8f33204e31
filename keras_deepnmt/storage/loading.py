"""Opens whatever `--model` names: a folder, a checkpoint, an export, or a list of those."""

import os
from collections.abc import Sequence
from pathlib import Path

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import items
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.folder import CHECKPOINTS, StoredModel, read_model
from keras_deepnmt.storage.saved_weights import read_members
from keras_deepnmt.storage.spec import CONFIG, ModelSpec

Models = PathLike | TranslationModel | Sequence[PathLike | TranslationModel]


def load_models(paths: Models) -> tuple[list[StoredModel], SearchConfig]:
    """Returns the models at `paths`, and the search defaults of the first export among them.

    A model in memory stands for itself.
    """
    members: list[StoredModel] = []
    defaults = None
    for path in items(paths):
        found, search = _load(path)
        for member in found:
            if members:
                _check_match(members[0], member, describe(path))
            members.append(member)
        defaults = defaults or search
    if not members:
        raise InputError("--model names no model.")
    return members, defaults or SearchConfig()


def load_model(path: PathLike | Sequence[PathLike], purpose: str) -> StoredModel:
    """Returns the one model at `path`."""
    members, _ = load_models(path)
    if len(members) > 1:
        raise InputError(f"{purpose} takes one model, not an ensemble of {len(members)}.")
    return members[0]


def describe(model: PathLike | TranslationModel) -> str:
    """Names a model for people to read."""
    return f"The model {model.name!r}" if isinstance(model, TranslationModel) else os.fspath(model)


def _load(model: PathLike | TranslationModel) -> tuple[list[StoredModel], SearchConfig | None]:
    if isinstance(model, TranslationModel):
        return [StoredModel(ModelSpec.of(model), model)], None
    path = Path(model).expanduser()
    if not path.exists() and path.with_suffix(".npz").is_file():
        path = path.with_suffix(".npz")
    if not path.exists():
        raise InputError(f"There is no model at {path}: no such file or folder.")
    if path.is_file():
        parent = path.absolute().parent
        folder = parent.parent if parent.name == CHECKPOINTS else parent
        if not (folder / CONFIG).is_file():
            raise InputError(
                f"{path} is not in a model folder. For a Nematus model, run import_nematus first."
            )
        return [read_model(folder, path)], None
    if (path / CONFIG).is_file():
        return [read_model(path)], None
    export = exports.find(path)
    if export is None:
        raise InputError(f"{path} holds no model: it has no {CONFIG} and is not an export.")
    record = exports.read_record(export)
    if record.format == "litert":
        raise InputError(
            f"{export} is a LiteRT export, which translates and scores only by itself."
            " Name the model folder that it was made from."
        )
    return read_members(export, record), record.search


def _check_match(first: StoredModel, other: StoredModel, name: str) -> None:
    a, b = first.spec, other.spec
    for side, ours, theirs in (("source", a.source, b.source), ("target", a.target, b.target)):
        if ours.digest != theirs.digest:
            raise InputError(f"{name} has another {side} vocabulary than the first model.")
    if a.config.right_to_left != b.config.right_to_left:
        raise InputError(f"{name} writes in the other direction than the first model; use rescore.")
