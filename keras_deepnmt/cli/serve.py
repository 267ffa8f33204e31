"""Serve an export over TensorFlow Serving's REST API, with a page to try it on."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.cli.common import flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config.options import REQUIRED, Options, option, pick
from keras_deepnmt.config.server import ServerConfig


@flag_group
class Flags(Options):
    export_dir: str = option(REQUIRED, "A folder of numbered versions; the highest is served.")


OPTIONS = (Flags, ServerConfig)


def run(values: Mapping[str, Any]) -> None:
    flags, config = pick(Flags, values), pick(ServerConfig, values)
    if not all(map(importlib.util.find_spec, ("starlette", "uvicorn"))):
        raise InputError(
            'serve needs the "serve" extra. In the checkout, run: pip install ".[serve]"'
        )
    start_tensorflow()
    from keras_deepnmt.serving.server import serve

    serve(Path(flags.export_dir), config)
