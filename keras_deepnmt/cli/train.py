"""Train a model on parallel text, or resume its run."""

import logging
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.cli.common import flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.options import REQUIRED, Options, option, pick

log = logging.getLogger(__name__)


@flag_group
class Flags(Options):
    model_dir: str = option(
        REQUIRED,
        "The model folder. A run that is there is resumed, with the options that it had.",
        path=True,
    )


OPTIONS = (Flags, TrainingConfig, ModelConfig)


def run(values: Mapping[str, Any]) -> None:
    folder = Path(pick(Flags, values).model_dir)
    from keras_deepnmt.training.remembered import run_options

    start_tensorflow(pick(TrainingConfig, run_options(folder, values)))
    from keras_deepnmt import train
    from keras_deepnmt.training.signals import Interrupted

    try:
        train(**values)
    except Interrupted as signal:
        again = f"deepnmt train --model_dir={shlex.quote(str(folder))}"
        log.info("Saved a checkpoint and stopped on %s. To go on: %s", signal, again)
        raise
