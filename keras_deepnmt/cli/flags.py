"""Turns a command line into the values of options, and options into `--help`."""

import itertools
import logging
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.config import presets
from keras_deepnmt.config.flagfiles import Flag, as_text, flag_values, read_flagfile, spellings
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import REQUIRED, Option

log = logging.getLogger(__name__)

_SHARED = ("preset", "flagfile")
_SHARED_HELP = """\
Flags from files:
  --preset=NAME,…
      Installed flagfiles, applied in order before all other flags.
  --flagfile=FILE
      Read flags from a file, one a line. What comes later wins."""


def parse(
    words: Sequence[str],
    options: Mapping[str, Option],
    is_known: Callable[[str], bool],
    keep_presets: bool = False,
) -> dict[str, Any]:
    """Returns the values that presets, then flagfiles and flags in their order, give.

    Args:
        words: the command line after the command's name.
        options: the command's own options.
        is_known: says whether any command has a flag; in a file, such a flag only gets a warning.
        keep_presets: leaves the presets to the caller, and returns their names as "preset".
    """
    own = spellings(options.values())
    valued = {*_SHARED, *spellings(each for each in options.values() if each.kind is not bool)}
    names, flags = _expand(_typed(words, valued))
    if not keep_presets:
        flags = [
            flag for file in presets.preset_files(names) for flag in read_flagfile(file)
        ] + flags
    for flag in flags:
        if flag.name not in own and not (flag.file and is_known(flag.name)):
            hint = suggestion(flag.name, [*own, *_SHARED], "--")
            raise flag.error(f"This command has no flag --{flag.name}.{hint}")
    taken = [flag for flag in flags if flag.name in own]
    _warn_of_passed_over(flags, own)
    layers = itertools.groupby(taken, lambda flag: flag.file)
    values = merge(*(flag_values(layer, options) for _, layer in layers))
    return values | {"preset": names} if keep_presets else values


def describe(options: Mapping[str, Option]) -> str:
    """Returns the part of `--help` that lists flags, by topic."""
    topics: dict[str, list[str]] = {}
    for option in options.values():
        topics.setdefault(option.topic or "Flags", []).append(_entry(option))
    sections = ("\n".join([f"{topic}:", *entries]) for topic, entries in topics.items())
    return "\n\n".join([*sections, _SHARED_HELP])


def default_text(option: Option) -> str:
    """Returns an option's default as a user would type it, or "" if it has none."""
    if option.default is REQUIRED:
        return "none; required"
    return "" if option.default is None else as_text(option.default)


def _warn_of_passed_over(flags: Sequence[Flag], own: set[str]) -> None:
    for file in filter(None, dict.fromkeys(flag.file for flag in flags)):
        names = [flag.name for flag in flags if flag.file == file]
        unused = [f"--{name}" for name in names if name not in own]
        if len(unused) == len(names):
            log.warning("%s has no effect: this command takes none of its flags.", file.name)
        elif unused and file.parent != presets.FOLDER:  # A preset serves several commands.
            listed = textwrap.shorten(", ".join(unused), 200, placeholder=" and more")
            log.warning("No effect in this command, from %s: %s.", file, listed)


def _entry(option: Option) -> str:
    kinds = {int: "N", float: "X", str: "PATH" if option.path else "TEXT"}
    value = "|".join(option.choices) or kinds.get(option.kind)
    usage = f"--{option.name}={value}{',…' * option.is_list}" if value else f"--[no]{option.name}"
    notes = [f"default: {default}"] if (default := default_text(option)) else []
    notes += [f"also --{alias}" for alias in option.aliases]
    text = option.help + (f" ({'; '.join(notes)})" if notes else "")
    return f"  {usage}\n{textwrap.indent(textwrap.fill(text, 90), ' ' * 6)}"


def _typed(words: Sequence[str], valued: set[str]) -> Iterator[Flag]:
    """Yields the flags of a command line, where `--name value` is one flag."""
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            raise InputError(f"Expected a flag, as in --name=value, not {word!r:.60}.")
        name, equals, value = word.lstrip("-").partition("=")
        if not equals and name in valued:
            value = next(rest, "--")
            if value.startswith("--"):
                raise InputError(f"--{name} needs a value.")
        yield Flag(name, value if equals or name in valued else None)


def _expand(typed: Iterable[Flag]) -> tuple[str, list[Flag]]:
    """Returns the presets' names, and the other flags with each flagfile's in its place."""
    flat: list[Flag] = []
    for flag in typed:
        included = flag.name == "flagfile" and flag.value
        flat += read_flagfile(Path(included).expanduser()) if included else [flag]
    for flag in flat:
        if flag.name == "flagfile" or (flag.name == "preset" and flag.value is None):
            raise flag.error(f"--{flag.name} needs a value.")
    names = ",".join(flag.value or "" for flag in flat if flag.name == "preset")
    return names, [flag for flag in flat if flag.name != "preset"]
