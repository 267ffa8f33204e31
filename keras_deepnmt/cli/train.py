"""Train a model on parallel text, or resume its run."""

import logging
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import pick
from keras_deepnmt.config.run import FolderOptions, resolve
from keras_deepnmt.config.user_modules import UserModuleOptions
from keras_deepnmt.training.state.saved_options import run_options

log = logging.getLogger(__name__)

OPTIONS = (FolderOptions, TrainingConfig, ModelConfig, UserModuleOptions)
KEEP_PRESETS = True  # `train` warns of a needless flag, but not of a needless part of a preset.


def run(values: Mapping[str, Any]) -> None:
    folder = Path(pick(FolderOptions, values).model_dir)
    given = merge(resolve(values["preset"]), values)
    start_tensorflow(pick(TrainingConfig, run_options(folder, given)))
    from keras_deepnmt import train
    from keras_deepnmt.training.signals import Interrupted

    try:
        train(**{name: value for name, value in values.items() if name != "user_module"})
    except Interrupted as signal:
        modules = (f"--user_module={name}" for name in values.get("user_module", ()))
        again = shlex.join(["deepnmt", "train", f"--model_dir={folder}", *modules])
        log.info("Saved a checkpoint and stopped on %s. To go on: %s", signal, again)
        raise
