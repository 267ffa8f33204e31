"""Flags and steps that several commands share."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import REQUIRED, Options, declared_options, option, updated
from keras_deepnmt.text.reader import STANDARD_STREAM

if TYPE_CHECKING:
    from keras_deepnmt.inference.runtime import Runtime
    from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
    from keras_deepnmt.inference.translator import Translator

flag_group = dataclasses.dataclass(frozen=True, kw_only=True)
SAMPLING_AND_LISTS = ("n_best", "sample", "temperature", "top_k", "seed")


@flag_group
class ModelFlags(Options):
    """Which model to use."""

    model: tuple[str, ...] = option(
        REQUIRED,
        "A model folder, a checkpoint in one, or an export; several make an ensemble.",
        path=True,
    )


@flag_group
class TextFlags(ModelFlags):
    """Which model to use, and how to read text for it."""

    encoding: str | None = option(None, "Encoding of the input, if not UTF-8 or UTF-16.")
    bpe_codes: str | None = option(
        None, "Segment the input with these subword-nmt codes; for imported models.", path=True
    )


def load_translator(flags: TextFlags, values: Mapping[str, Any]) -> "Translator":
    """Opens `--model`, with its search defaults as changed by the flags in `values`."""
    from keras_deepnmt.inference.loading import needs_tensorflow
    from keras_deepnmt.inference.translator import Translator

    if needs_tensorflow(flags.model):
        start_tensorflow()
    changes = {name: values[name] for name in declared_options(SearchConfig) if name in values}
    return Translator.load(flags.model, **changes)


def load_runtime(
    flags: ModelFlags, values: Mapping[str, Any]
) -> tuple["TensorFlowRuntime", SearchConfig]:
    """Returns the model, and its search defaults as changed by the flags in `values`."""
    changes = {name: values[name] for name in declared_options(SearchConfig) if name in values}
    start_tensorflow()
    from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
    from keras_deepnmt.storage.loading import load_models

    members, defaults = load_models(flags.model)
    return TensorFlowRuntime(members), updated(defaults, changes)


def preprocessor(flags: TextFlags, *runtimes: "Runtime") -> Callable[[str], str]:
    """Returns what must be done to a line before the model reads it."""
    from keras_deepnmt.text.dictionary import DictionaryVocabulary
    from keras_deepnmt.text.segmenter import segmenter

    if not flags.bpe_codes:
        return str
    if not all(isinstance(runtime.source, DictionaryVocabulary) for runtime in runtimes):
        raise InputError("--bpe_codes is for imported models; this one segments raw text itself.")
    return segmenter(flags.bpe_codes)


@contextlib.contextmanager
def output_stream(path: str) -> Iterator[IO[str]]:
    """Yields standard output for "-", or else a file that appears only if all goes well."""
    if path == STANDARD_STREAM:
        yield sys.stdout
    else:
        with atomic_file(path, "w") as stream:
            yield stream
