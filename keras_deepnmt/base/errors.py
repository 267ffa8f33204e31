"""The error for a user's mistake, as opposed to a bug in this package."""

import difflib
import re
from collections.abc import Iterable

# The modules that each extra of the light install adds.
_EXTRAS = {
    "documents": "babel defusedxml lxml markdown_it openpyxl polib xopen",
    "evaluate": "matplotlib sacrebleu scipy subword_nmt",
    "hub": "huggingface_hub",
    "serve": "cachetools httptools prometheus_client py3langid python_multipart starlette uvicorn"
    " uvloop",
}


class InputError(ValueError):
    """A file, folder or option that cannot be used. The message names the cause."""


def string_list(values: Iterable[str], name: str) -> list[str]:
    """Returns the argument `name` as a list. One string, which is iterable too, is refused."""
    strings = list(values)
    if isinstance(values, str) or not all(isinstance(value, str) for value in strings):
        raise TypeError(f"`{name}` must be a list of strings.")
    return strings


def suggestion(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Returns " Did you mean X?" for the known words that are nearest to `word`, or else "".

    >>> [suggestion(x, ["learning_rate", "train_source", "seed"]) for x in ("lr", "src", "sead")]
    [' Did you mean learning_rate?', ' Did you mean train_source?', ' Did you mean seed?']
    """
    names = list(known)
    matches = _shortened(word, names) or difflib.get_close_matches(word, names, n=1)
    return f" Did you mean {' or '.join(prefix + x for x in matches)}?" if matches else ""


def _shortened(word: str, names: list[str]) -> list[str]:
    """Returns the names that two or three letters may stand for."""
    if not 1 < len(word) < 4:
        return []
    letters = re.compile("(^|_)" + "[a-z]*".join(map(re.escape, word)))
    initials = [name for name in names if "".join(x[:1] for x in name.split("_")) == word]
    return initials or list(filter(letters.search, names))[:2]


def installing(library: str) -> str:
    """Returns the advice for a library that is missing, as most are from the light install.

    >>> installing("polib")
    'Install keras-deepnmt-lite[documents], or keras-deepnmt.'
    """
    extra = next((name for name, modules in _EXTRAS.items() if library in modules.split()), None)
    if not extra:
        return "Install keras-deepnmt. Without TensorFlow, only a LiteRT export translates."
    full = f"[{extra}]" if extra in ("hub", "serve") else ""
    return f"Install keras-deepnmt-lite[{extra}], or keras-deepnmt{full}."
