"""Contrastive test sets in LingEval97's format: does a reference score higher than an error?"""

import collections
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.formats.lines import read_json

# Like `Translator.score_tokens`: takes sources, the targets of each, and the first line's number.
Scorer = Callable[[Sequence[str], Sequence[Sequence[str]], int], list[list[list[float]]]]
DISTANCES = (*map(str, range(16)), ">15")
_FREQUENCY_FLOORS = (10_000, 5000, 2000, 1000, 500, 200, 100, 50, 20, 10, 5, 2)
_BANDS = {f">{n // 1000}k" if n >= 1000 else f">{n}": n for n in _FREQUENCY_FLOORS}
_WINDOW = 1024
_LARGEST_FILE = 2**28  # LingEval97 itself is about a tenth of this.


class Error(NamedTuple):
    """A translation with one error put in."""

    type: str
    contrastive: str
    distance: int | None
    frequency: int | None


class Entry(NamedTuple):
    """A sentence pair, and the translations that should score worse than its reference.

    Its `repr` goes into the fingerprint that a study stores.
    """

    source: str
    reference: str
    origin: str
    errors: tuple[Error, ...]


class Pair(NamedTuple):
    """A reference and one of its errors, with the score of each."""

    entry: Entry
    error: Error
    reference_score: float
    contrastive_score: float

    @property
    def correct(self) -> bool:
        return self.reference_score > self.contrastive_score


def read_contrastive(path: PathLike) -> list[Entry]:
    """Reads and checks a test set."""
    content = read_json(path, _LARGEST_FILE)
    if not isinstance(content, list):
        raise InputError(f"{path} must hold a JSON list of entries, as LingEval97 does.")
    entries = []
    for number, entry in enumerate(content, 1):
        try:
            errors = tuple(map(_error, _field(entry, "errors", list)))
            texts = _field(entry, "source"), _field(entry, "reference")
        except InputError as error:
            raise InputError(f"{path}, entry {number}: {error}") from None
        entries.append(Entry(*texts, str(entry.get("origin", number)), errors))
    if not any(entry.errors for entry in entries):
        raise InputError(f"There are no contrastive pairs in {path}.")
    return entries


def score_entries(
    scorer: Scorer, entries: Sequence[Entry], length_penalty: float = 1.0
) -> list[list[float]]:
    """Returns for each entry the score of its reference, then those of its errors."""
    scores = []
    with progress_bar("Scoring", total=len(entries), unit=" entries") as bar:
        for start in range(0, len(entries), _WINDOW):
            window = entries[start : start + _WINDOW]
            targets = [[e.reference, *(error.contrastive for error in e.errors)] for e in window]
            for group in scorer([entry.source for entry in window], targets, start + 1):
                scores.append([sum(each) / len(each) ** length_penalty for each in group])
            bar.update(len(window))
    return scores


def scored_pairs(entries: Sequence[Entry], scores: Sequence[Sequence[float]]) -> list[Pair]:
    """Returns every pair, given the result of `score_entries`."""
    return [
        Pair(entry, error, reference, score)
        for entry, (reference, *others) in zip(entries, scores, strict=True)
        for error, score in zip(entry.errors, others, strict=True)
    ]


def summarise(pairs: Sequence[Pair]) -> dict[str, Any]:
    """Returns the accuracy with its counts: in total, and by type, distance and frequency."""

    def breakdown(label: Callable[[Error], str | None], order: Sequence[str]) -> dict[str, Any]:
        groups = collections.defaultdict(list)
        for pair in pairs:
            groups[label(pair.error)].append(pair)
        return {name: _accuracy(groups[name]) for name in order if name in groups}

    return {
        **_accuracy(pairs),
        "by_type": breakdown(lambda error: error.type, sorted({p.error.type for p in pairs})),
        "by_distance": breakdown(_distance_band, DISTANCES),
        "by_frequency": breakdown(_frequency_band, [*_BANDS, "2", "1", "0"]),
    }


def _accuracy(pairs: Sequence[Pair]) -> dict[str, Any]:
    correct = sum(pair.correct for pair in pairs)
    return {"correct": correct, "total": len(pairs), "accuracy": correct / len(pairs)}


def _distance_band(error: Error) -> str | None:
    return None if error.distance is None else DISTANCES[min(error.distance, 16)]


def _frequency_band(error: Error) -> str | None:
    if (count := error.frequency) is None:
        return None
    return next((band for band, floor in _BANDS.items() if count > floor), str(count))


def _error(record: Any) -> Error:
    texts = _field(record, "type"), _field(record, "contrastive")
    return Error(*texts, _count(record, "distance"), _count(record, "frequency"))


def _field(record: Any, name: str, kind: type = str) -> Any:
    if not isinstance(record, dict) or not isinstance(record.get(name), kind):
        raise InputError(f"{name!r} is missing or is not a {'string' if kind is str else 'list'}.")
    return record[name]


def _count(record: dict[str, Any], name: str) -> int | None:
    if (value := record.get(name)) is None:
        return None
    text = str(value).removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InputError(f"{name!r} is {value!r:.30}, not a whole number.")
    return int(text)
