"""Write a SavedModel with the tokeniser and beam search inside."""

from collections.abc import Mapping
from typing import Any

from keras_deepnmt.cli.common import SAMPLING_AND_LISTS, ModelFlags, flag_group, load_engine
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.options import REQUIRED, option, pick


@flag_group
class Flags(ModelFlags):
    export_dir: str = option(REQUIRED, "The next numbered version folder is written under this.")


OPTIONS = (Flags, SearchConfig)
LEFT_OUT = SAMPLING_AND_LISTS


def run(values: Mapping[str, Any]) -> None:
    flags = pick(Flags, values)
    engine, search = load_engine(flags, values)
    from keras_deepnmt.serving.export import export

    print(export(engine.members, flags.export_dir, search, flags.model))
