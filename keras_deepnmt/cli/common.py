"""Flags and steps that several commands share."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar, dataclass_transform

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import REQUIRED, Option, Options, declared_options, option
from keras_deepnmt.config.user_modules import UserModuleOptions
from keras_deepnmt.formats.opening import STANDARD_STREAM
from keras_deepnmt.storage.exports import find_litert
from keras_deepnmt.storage.fetching import all_opened
from keras_deepnmt.text.glossary import Glossary

if TYPE_CHECKING:
    from keras_deepnmt.inference.runtime import Runtime
    from keras_deepnmt.inference.translator import Translator

T = TypeVar("T")
Values = Mapping[str, Any]  # The options that were given, by name.
SIDES = ("source", "target")


class Command(NamedTuple):
    """What a command is, as `command` declares it."""

    run: Callable[[Values], None]
    summary: str
    options: dict[str, Option]
    trains: bool
    resumes: bool
    examples: str


def command(
    *groups: type[Options],
    left_out: Collection[str] = (),
    opens_models: bool = True,
    trains: bool = False,
    resumes: bool = False,
    examples: str = "",
    usual: Sequence[str] = (),
) -> Callable[[Callable[[Values], None]], Command]:
    """Declares a command: a function of the flags that were given. Its docstring is its help.

    Args:
        *groups: the options that become its flags, but for those `left_out`.
        opens_models: whether it takes `--user_module`.
        trains: whether TensorFlow is set up for training.
        resumes: whether it is a long run that remembers its options. Its messages have the time,
            and it gets the names of presets and user modules among its values.
        examples: what its help starts with.
        usual: the options that its help lists first.
    """
    declared = declared_options(*groups, *[UserModuleOptions] * opens_models)
    options = {name: each for name, each in declared.items() if name not in left_out}
    first = {x: dataclasses.replace(options[x], topic="Most runs need only these") for x in usual}
    return lambda run: Command(
        run, run.__doc__ or "", first | options | first, trains, resumes, examples
    )


@dataclass_transform(frozen_default=True, kw_only_default=True)
def flag_group(group: type[T]) -> type[T]:
    """Makes a command's class of options a dataclass."""
    return dataclasses.dataclass(frozen=True, kw_only=True)(group)


@flag_group
class ModelFlags(Options):
    """Which model to use."""

    model: tuple[str, ...] = option(
        REQUIRED,
        "A model folder, a checkpoint in one, or an export, which may be a zip file, a model.tflite"
        " or hf://user/name. Several make an ensemble.",
        path=True,
    )


@flag_group
class TextFlags(ModelFlags):
    """Which model to use, and how to read text for it."""

    encoding: str | None = option(
        None, "Encoding of the input, unless it is UTF-8 or has a byte order mark."
    )
    target_lang: str | None = option(
        None,
        "The language to write, for a model with several. A document that must state its language"
        " states this one, or else the model's.",
    )
    bpe_codes: str | None = option(
        None, "Segment the input with these subword-nmt codes; for imported models.", path=True
    )
    bpe_vocab: tuple[str, ...] = option(
        (),
        "subword-nmt's counts for the source, and perhaps the target. Other pieces are split"
        " further; by default, those that the model's dictionary lacks.",
        path=True,
    )
    bpe_threshold: int | None = option(
        None, "Also split the pieces with a lower count than this in --bpe_vocab.", minimum=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, needed in (("bpe_vocab", "bpe_codes"), ("bpe_threshold", "bpe_vocab")):
            if getattr(self, name) and not getattr(self, needed):
                raise InputError(f"--{name} needs --{needed}.")
        if len(self.bpe_vocab) > 2:
            raise InputError("--bpe_vocab takes the source's file, and perhaps the target's.")


@flag_group
class GlossaryFlags(Options):
    """How to read --glossary."""

    glossary_columns: tuple[str, ...] = option(
        (), "The glossary's source and target column, by header or by number from 1."
    )
    glossary_encoding: str | None = option(
        None, "Encoding of the glossary, unless it is UTF-8 or has a byte order mark."
    )

    def read(self, path: str, languages: tuple[str, str] | None) -> Glossary:
        """Reads a glossary for a model with these `languages`."""
        return Glossary.load(path, self.glossary_columns, self.glossary_encoding, languages)


def load_translator(flags: TextFlags, values: Values, paths: Sequence[str] = ()) -> "Translator":
    """Opens `paths` or else `--model`, with the search options in `values` as its defaults."""
    from keras_deepnmt.inference.translator import Translator

    changes = {name: values[name] for name in declared_options(SearchConfig) if name in values}
    with all_opened(paths or flags.model) as local:
        if not find_litert(local):
            start_tensorflow()
        return Translator.load(local, target_lang=flags.target_lang, **changes)


def preprocessor(
    flags: TextFlags, *runtimes: "Runtime", side: str = "source"
) -> Callable[[str], str]:
    """Returns what must be done to a line of that `side` before the models read it."""
    from keras_deepnmt.vocab.bpe_codes import frequent_pieces, known_pieces, segmenter

    if not flags.bpe_codes:
        return str
    pieces = known_pieces([getattr(runtime, side) for runtime in runtimes])
    if counts := dict(zip(SIDES, flags.bpe_vocab, strict=False)).get(side):
        pieces = frequent_pieces(counts, flags.bpe_threshold or 1)
    return segmenter(flags.bpe_codes, pieces)


@contextlib.contextmanager
def output_stream(path: str | None) -> Iterator[IO[str]]:
    """Yields standard output for "-", nowhere for None, or a file that appears if all goes well."""
    if path == STANDARD_STREAM:
        yield sys.stdout
    else:
        with atomic_file(path or os.devnull, "w") as stream:
            yield stream
