"""Turns option classes into absl flags, and a command line into their values."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.config import presets
from keras_deepnmt.config.options import REQUIRED, Option, assign


class _Recorded(flags.Flag):  # type: ignore[type-arg]
    """A flag that writes to a dictionary, which then holds just the options that were given."""

    def __init__(self, name: str, option: Option, values: dict[str, Any]) -> None:
        boolean = option.kind is bool
        super().__init__(flags.ArgumentParser(), None, name, None, option.help, boolean=boolean)
        self._option, self._values = option, values

    def parse(self, argument: Any) -> None:
        assign(self._values, self._option, argument)


class _Argument(NamedTuple):
    """A flag with its value, and its "file:line" unless it is from the command line."""

    text: str
    origin: str = ""

    @property
    def name(self) -> str:
        return self.text.lstrip("-").partition("=")[0]

    @property
    def value(self) -> str:
        return self.text.partition("=")[2]


def parse(
    words: Sequence[str], options: Mapping[str, Option], is_known: Callable[[str], bool]
) -> dict[str, Any]:
    """Returns the values that presets, then flagfiles and flags in their order, give.

    Args:
        words: the command line after the command's name.
        options: the command's own options.
        is_known: says whether any command has a flag; in a file, such a flag is passed over.
    """
    values: dict[str, Any] = {}
    parser = flags.FlagValues()
    for option in options.values():
        for name in (option.name, *option.aliases):
            parser[name] = _Recorded(name, option, values)

    for argument in _expand(_pair_up(words, parser)):
        name, where = argument.name, f"{argument.origin}: " if argument.origin else ""
        if not argument.text.startswith("-"):
            raise InputError(
                f"{where}Expected a flag, as in --name=value, not {argument.text!r:.60}."
            )
        if name in parser or name.removeprefix("no") in parser:
            try:
                parser(["deepnmt", argument.text])
            except (flags.Error, ValueError) as error:
                raise InputError(f"{where}{error}") from None
        elif not (argument.origin and (is_known(name) or is_known(name.removeprefix("no")))):
            hint = suggestion(name, [*parser, "preset", "flagfile"], "--")
            raise InputError(f"{where}This command has no flag --{name}.{hint}")
    return values


def describe(options: Mapping[str, Option]) -> str:
    """Returns the part of `--help` that lists flags."""
    lines = []
    for option in options.values():
        value = "|".join(option.choices) or {int: "N", float: "X", str: "TEXT"}.get(option.kind)
        usage = (
            f"--{option.name}={value}{',…' * option.is_list}" if value else f"--[no]{option.name}"
        )
        notes = [f"default: {default}"] if (default := default_text(option)) else []
        notes += [f"also --{alias}" for alias in option.aliases]
        text = option.help + (f" ({'; '.join(notes)})" if notes else "")
        lines += [f"  {usage}", textwrap.indent(textwrap.fill(text, 90), " " * 6)]
    return "\n".join(lines)


def default_text(option: Option) -> str:
    """Returns an option's default as a user would type it, or "" if it has none."""
    if option.default is REQUIRED:
        return "none; required"
    if option.default in (None, ()):
        return ""
    if option.is_list:
        return ",".join(map(str, option.default))
    return str(option.default).lower() if option.kind is bool else str(option.default)


def _pair_up(words: Sequence[str], parser: flags.FlagValues) -> Iterator[_Argument]:
    """Joins `--name value` into one argument."""
    rest = list(words)
    while rest:
        argument = _Argument(rest.pop(0))
        name = argument.name
        needs_value = name in ("preset", "flagfile") or (
            name in parser and not parser[name].boolean
        )
        if needs_value and argument.text.startswith("-") and "=" not in argument.text:
            if not rest:
                raise InputError(f"--{name} needs a value.")
            argument = _Argument(f"{argument.text}={rest.pop(0)}")
        yield argument


def _expand(arguments: Iterable[_Argument]) -> list[_Argument]:
    """Puts each flagfile's flags in its place, and the presets' before all others."""
    flat: list[_Argument] = []
    for argument in arguments:
        flat += (
            _read(Path(argument.value).expanduser()) if argument.name == "flagfile" else [argument]
        )
    files = presets.preset_files(",".join(a.value for a in flat if a.name == "preset"))
    return [a for file in files for a in _read(file)] + [a for a in flat if a.name != "preset"]


def _read(path: Path) -> list[_Argument]:
    return [_Argument(*line) for line in presets.read_flagfile(path)]
