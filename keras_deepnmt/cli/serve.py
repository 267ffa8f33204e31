"""Serve exports over TensorFlow Serving's and LibreTranslate's APIs, with a page to try."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.cli.common import flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config.options import Options, option, pick
from keras_deepnmt.config.server import ServerConfig

_EXTRA = ("babel", "prometheus_client", "python_multipart", "starlette", "uvicorn")


@flag_group
class Flags(Options):
    export_dir: str | None = option(
        None, "A folder of numbered versions; the highest that loads is served.", path=True
    )
    model_config_file: str | None = option(
        None,
        "In place of --export_dir: several models, listed as for TensorFlow Serving.",
        path=True,
    )


OPTIONS = (Flags, ServerConfig)


def run(values: Mapping[str, Any]) -> None:
    flags, config = pick(Flags, values), pick(ServerConfig, values)
    if "api_key_file" in values and not config.api_key_file:  # As from a variable that is not set.
        raise InputError("--api_key_file is empty. To answer everybody, leave the flag out.")
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError(
            'serve needs the "serve" extra. In the checkout, run: pip install ".[serve]"'
        )
    from keras_deepnmt.serving.model_config import ModelSource, read_model_config
    from keras_deepnmt.serving.server import serve

    if flags.model_config_file:
        if flags.export_dir or "model_name" in values:
            raise InputError(
                "--model_config_file names the models and their folders,"
                " so leave out --export_dir and --model_name."
            )
        sources = read_model_config(Path(flags.model_config_file))
    elif flags.export_dir:
        sources = [ModelSource(config.model_name, Path(flags.export_dir))]
    else:
        raise InputError("--export_dir is required, or --model_config_file for several models.")
    serve(sources, config, start_tensorflow)
