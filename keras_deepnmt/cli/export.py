"""Write a SavedModel with the tokeniser and beam search inside."""

from collections.abc import Mapping
from typing import Any

from keras_deepnmt.cli.common import SAMPLING_AND_LISTS, ModelFlags, flag_group, load_runtime
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import REQUIRED, option, pick


@flag_group
class Flags(ModelFlags):
    export_dir: str = option(REQUIRED, "The next numbered version folder is written under this.")


OPTIONS = (Flags, SearchConfig)
LEFT_OUT = SAMPLING_AND_LISTS


def run(values: Mapping[str, Any]) -> None:
    flags = pick(Flags, values)
    runtime, search = load_runtime(flags, values)
    from keras_deepnmt.exporting.saved_model import export

    print(export(runtime.members, flags.export_dir, search, flags.model))
