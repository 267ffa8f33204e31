"""Write a model in the format of Theano Nematus, which Marian also reads."""

from collections.abc import Mapping
from typing import Any

from keras_deepnmt.cli.common import ModelFlags, flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config.options import REQUIRED, option, pick


@flag_group
class Flags(ModelFlags):
    output_dir: str = option(
        REQUIRED, "A new folder for model.npz, its options and dictionaries.", path=True
    )


OPTIONS = (Flags,)


def run(values: Mapping[str, Any]) -> None:
    flags = pick(Flags, values)
    start_tensorflow()
    from keras_deepnmt.storage.loading import load_model
    from keras_deepnmt.storage.nematus.writing import write_nematus

    write_nematus(load_model(flags.model, "export_nematus"), flags.output_dir)
    print(flags.output_dir)
