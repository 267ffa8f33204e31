"""The rows of a study. A name, such as `bideep+state_size=384`, says what its row changes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.config import ModelConfig, TrainingConfig, presets
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import declared_options, pick, with_absolute_paths
from keras_deepnmt.config.run import architecture_names, read_options, resolve
from keras_deepnmt.config.training import CORPUS_OPTIONS, VALIDATION_FILES

# Ends a name, and is followed by another row's: the state is as wide as that row's size allows.
SIZE_OF = "+parameters_of="
_TEXTS = (*CORPUS_OPTIONS, *VALIDATION_FILES, "train_tags", "valid_tags", "encoding")
_SHARED = (*_TEXTS, "seed", "bleu_tokenize")


def read_variant(name: str, study: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that a row sets over those of the `study`.

    Architecture presets set every architectural option, but for any that was typed for the whole
    study. The name's other parts follow in their order.
    """
    parts, known = name.partition(SIZE_OF)[0].split("+"), architecture_names()
    base = resolve("shallow")
    architecture = resolve(["shallow", *(part for part in parts if part in known)])
    typed = {option: value for option, value in study.items() if option in base}
    try:
        changes = merge(architecture, typed, *(_read(x) for x in parts if x not in known))
        for group in (ModelConfig, TrainingConfig):
            pick(group, merge(study, changes))  # Finds a mistake now, not hours into the study.
    except InputError as error:
        raise InputError(f"--architectures: {name}: {error}") from None
    for option in changes.keys() & _SHARED:
        raise InputError(f"--architectures: {name} sets --{option}, which all rows must share.")
    return with_absolute_paths(changes, TrainingConfig)


def _read(part: str) -> dict[str, Any]:
    declared = declared_options(ModelConfig, TrainingConfig)
    name, equals, value = part.partition("=")
    if name in declared and (equals or declared[name].kind is bool):
        return resolve((), [(name, value if equals else True)])
    if part in presets.preset_names():
        return resolve([part])
    if (path := Path(part).expanduser()).is_file():
        return read_options(path)
    hint = suggestion(name, [*presets.preset_names(), *presets.GROUPS, *declared])
    raise InputError(f"{part!r} is no preset, flagfile or option=value.{hint}")
