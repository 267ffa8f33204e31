"""The error for a user's mistake, as opposed to a bug in this package."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, folder or option that cannot be used. The message names the cause."""


def string_list(values: Iterable[str], name: str) -> list[str]:
    """Returns the argument `name` as a list. One string, which is iterable too, is refused."""
    strings = list(values)
    if isinstance(values, str) or not all(isinstance(value, str) for value in strings):
        raise TypeError(f"`{name}` must be a list of strings.")
    return strings


def suggestion(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Returns " Did you mean X?" for the known word nearest to `word`, or "" if none is near."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {prefix}{matches[0]}?" if matches else ""
