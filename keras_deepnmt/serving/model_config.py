"""Reads TensorFlow Serving's configuration file, which lists the models to serve."""

from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.server import MODEL_NAME
from keras_deepnmt.formats.lines import read_text
from keras_deepnmt.serving.versions import Model


def read_model_config(path: Path) -> list[Model]:
    """Reads a `ModelServerConfig` in the text format of protocol buffers."""
    try:
        parsed = text_format.Parse(read_text(path, limit=2**20), ModelServerConfig())
    except text_format.ParseError as error:
        raise InputError(f"{path}:{error!s:.300}") from None
    models: dict[str, Model] = {}
    for entry in parsed.model_config_list.config:
        if entry.name in models:
            raise InputError(f"{path} has two models named {entry.name}.")
        models[entry.name] = _model(entry, path)
    if not models:
        raise InputError(f"{path} has no model_config_list with a config in it.")
    return list(models.values())


def _model(entry: Any, path: Path) -> Model:
    where = f"{path}, model {entry.name!r}"
    if not MODEL_NAME.fullmatch(entry.name):
        raise InputError(f"{where}: a name is made of letters, digits, '_', '.' and '-'.")
    if not entry.base_path:
        raise InputError(f"{where}: base_path is missing.")
    if entry.model_platform not in ("", "tensorflow"):
        raise InputError(f'{where}: model_platform must be "tensorflow", for LiteRT exports too.')
    if entry.HasField("logging_config"):
        raise InputError(f"{where}: logging_config is not supported; use --access_log.")
    policy = entry.model_version_policy
    kind = policy.WhichOneof("policy_choice") or "latest"
    return Model(
        entry.name,
        path.parent / entry.base_path,
        latest=max(1, policy.latest.num_versions) if kind == "latest" else None,
        specific=frozenset(policy.specific.versions) if kind == "specific" else None,
        labels=dict(entry.version_labels),
    )
