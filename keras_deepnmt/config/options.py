"""Declares an option once, as a dataclass field; flags, checks and docs are derived from it."""

import dataclasses
import math
import os
import types
import typing
from collections.abc import Mapping
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion

REQUIRED: Any = dataclasses.MISSING
SEED_RANGE: dict[str, Any] = {"minimum": 0, "maximum": 2**31 - 1}
_UNSET_WORDS = ("", "auto", "none")
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_KIND_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def option(default: Any, help: str, **rules: Any) -> Any:
    """Declares a field of an `Options` class. `rules` are the later fields of `Option`."""
    return dataclasses.field(default=default, metadata={"help": help, **rules})


@dataclasses.dataclass(frozen=True)
class Option:
    """What is known about one option."""

    name: str
    kind: type
    default: Any
    optional: bool
    is_list: bool
    help: str
    minimum: float | None = None
    maximum: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    synonyms: Mapping[str, str] = dataclasses.field(default_factory=dict)
    excludes: str | None = None

    def convert(self, value: Any) -> Any:
        """Returns `value`, which may be a flag's text, checked and in the option's own type."""
        if self.is_list:
            return tuple(self._convert_one(item) for item in items(value))
        unset_words = _UNSET_WORDS if self.kind is not str else ("",)
        if self.optional and (value is None or value in unset_words):
            return None
        return self._convert_one(value)

    def _convert_one(self, given: Any) -> Any:
        typed = self._typed(given)
        value: Any = self.synonyms.get(typed, typed)
        if self.choices and value not in self.choices:
            raise InputError(
                f"--{self.name} must be one of {', '.join(self.choices)}, not {value!r}."
                + suggestion(value, self.choices)
            )
        if self.minimum is not None and value < self.minimum:
            raise InputError(f"--{self.name} must be at least {self.minimum}, not {value}.")
        if self.maximum is not None and value > self.maximum:
            raise InputError(f"--{self.name} must be at most {self.maximum}, not {value}.")
        if self.below is not None and value >= self.below:
            raise InputError(f"--{self.name} must be below {self.below}, not {value}.")
        return value

    def _typed(self, given: Any) -> Any:
        value: Any = os.fspath(given) if isinstance(given, os.PathLike) else given
        try:
            if isinstance(value, str):
                value = _BOOLEANS[value.lower()] if self.kind is bool else self.kind(value)
            elif self.kind is float and type(value) is int:
                value = float(value)
        except (KeyError, ValueError, OverflowError):
            value = None
        if type(value) is not self.kind or (isinstance(value, float) and not math.isfinite(value)):
            raise InputError(f"--{self.name} must be {_KIND_NAMES[self.kind]}, not {given!r:.60}.")
        return value


def items(value: Any) -> list[Any]:
    """Returns a list, a single value or comma-separated text as a list."""
    if isinstance(value, list | tuple):
        return list(value)
    # A path that exists is one path, even with a comma in its name.
    if isinstance(value, str) and not os.path.exists(value):
        return [item for item in value.split(",") if item]
    return [value]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """A frozen group of options that converts and checks its values on construction."""

    def __post_init__(self) -> None:
        for name, declared in declared_options(type(self)).items():
            self._resolve(name, declared.convert(getattr(self, name)))

    def _resolve(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


T = typing.TypeVar("T", bound=Options)


def pick(group: type[T], values: Mapping[str, Any]) -> T:
    """Builds `group` from those of `values` that belong to it."""
    declared = declared_options(group)
    for name, each in declared.items():
        if each.default is REQUIRED and values.get(name) in (None, "", ()):
            raise InputError(f"--{name} is required.")
    return group(**{name: value for name, value in values.items() if name in declared})


def declared_options(*groups: type) -> dict[str, Option]:
    """Returns the options of `groups` by name, in the order of their declaration."""
    options = {}
    for group in groups:
        for field in dataclasses.fields(group):
            inner = typing.get_args(field.type)
            options[field.name] = Option(
                name=field.name,
                kind=inner[0] if inner else typing.cast(type, field.type),
                default=field.default,
                optional=isinstance(field.type, types.UnionType),
                is_list=typing.get_origin(field.type) is tuple,
                **field.metadata,
            )
    return options


def assign(values: dict[str, Any], declared: Option, value: Any) -> None:
    """Sets an option in `values`; of two options that exclude each other, the later one wins."""
    values[declared.name] = declared.convert(value)
    if declared.excludes and values[declared.name] is not None:
        values.pop(declared.excludes, None)


def differences(stored: Options, given: Mapping[str, Any]) -> str:
    """Names the options of `stored` to which `given` gives another value; "" if there are none."""
    return ", ".join(
        f"--{name} was {getattr(stored, name)}, now {given[name]}"
        for name in declared_options(type(stored))
        if name in given and given[name] != getattr(stored, name)
    )


def as_flags(*groups: Options) -> list[str]:
    """Returns the flags that give these options their values."""
    flags = []
    for group in groups:
        for name, value in dataclasses.asdict(group).items():
            if isinstance(value, tuple):
                value = ",".join(map(str, value)) or None
            if value is not None:
                flags.append(f"--{name}={str(value).lower() if type(value) is bool else value}")
    return flags


def updated(group: T, changes: Mapping[str, Any]) -> T:
    """Returns `group` with `changes`, all of which must be its options."""
    declared = declared_options(type(group))
    for name in changes:
        if name not in declared:
            raise InputError(f"There is no option {name!r}.{suggestion(name, declared)}")
    return dataclasses.replace(group, **changes) if changes else group
