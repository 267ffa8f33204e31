"""Write a SavedModel or a LiteRT file, with beam search inside."""

from collections.abc import Mapping
from typing import Any

from keras_deepnmt.cli.common import SAMPLING_AND_LISTS, ModelFlags, flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.export import ExportConfig
from keras_deepnmt.config.options import REQUIRED, declared_options, option


@flag_group
class Flags(ModelFlags):
    export_dir: str = option(
        REQUIRED, "The next numbered version folder is written under this.", path=True
    )


OPTIONS = (SearchConfig,)
LEFT_OUT = SAMPLING_AND_LISTS


def run(flags: Flags, config: ExportConfig, values: Mapping[str, Any]) -> None:
    start_tensorflow()
    from keras_deepnmt.exporting.api import export

    search = {name: values[name] for name in declared_options(SearchConfig) if name in values}
    print(export(flags.model, flags.export_dir, **config.resolved(), **search))
