"""Messages in JSON: i18next's files, Flutter's ARB, and those of browser extensions."""

import json
import re
from collections.abc import Iterator
from typing import Any

from keras_deepnmt.documents.context import Context

Path = tuple[str, ...]

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u....|u....|.)")
_EXTENSION_KEYS = {"message", "description", "placeholders"}


def translate(text: str, context: Context) -> str:
    """Returns the file with its messages translated."""
    try:
        # An object becomes a tuple of its pairs, so that a key that is given twice counts twice.
        root = json.loads(text, object_pairs_hook=tuple, parse_int=float)
        paths, in_extension = iter(list(_strings(root))), _is_extension(root)
    except json.JSONDecodeError as error:
        raise context.error(error.lineno, f"not valid JSON ({error.msg})") from None
    except RecursionError:
        raise context.error(1, "the JSON is nested too deeply") from None

    def replaced(match: re.Match[str]) -> str:
        path, old = next(paths), json.loads(match[0])
        if path == ("@@locale",):
            return json.dumps(context.language().replace("-", "_"))
        is_message = path is not None and _is_message(path, in_extension)
        new = context.translate_message(old) if is_message else old
        return match[0] if new == old else _string_like(match[0], new)

    return _STRING.sub(replaced, text)


def _is_extension(root: Any) -> bool:
    """Says whether most entries are those of a browser extension: a message, and notes on it."""
    entries = [value for _, value in root] if isinstance(root, tuple) else []
    keys = [dict(entry).keys() for entry in entries if isinstance(entry, tuple)]
    return 2 * sum({"message"} <= each <= _EXTENSION_KEYS for each in keys) > len(entries)


def _strings(value: Any, path: Path = ()) -> Iterator[Path | None]:
    """Yields for each string, in the file's order, the keys that lead to it, or None for a key."""
    if isinstance(value, str):
        yield path
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif isinstance(value, tuple):
        for key, item in value:
            yield None
            yield from _strings(item, (*path, key))


def _is_message(path: Path, in_extension: bool) -> bool:
    if in_extension:
        return path[1:] == ("message",)
    return not any(key.startswith("@") or key == "$schema" for key in path)


def _string_like(source: str, text: str) -> str:
    """Writes a JSON string that escapes the characters that `source` does."""
    spellings = {json.loads(f'"{escape}"'): escape for escape in _ESCAPE.findall(source)}
    in_ascii = source.isascii() and not "".join(spellings).isascii()
    characters = (spellings.get(c) or json.dumps(c, ensure_ascii=in_ascii)[1:-1] for c in text)
    return f'"{"".join(characters)}"'
