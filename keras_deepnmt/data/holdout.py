"""Measures a corpus for the choice of defaults, and holds a validation set out of it."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.config.defaults import CorpusSize
from keras_deepnmt.data.cleaning import sentence_key
from keras_deepnmt.formats.parallel import ParallelText

_SAMPLE = 20_000
_LONGEST = 1000  # Characters on a side of a sampled pair.
_FEWEST_HELD_OUT = 50  # Fewer would say little.


class Survey(NamedTuple):
    """What one pass over the corpora finds."""

    size: CorpusSize
    sample: list[tuple[str, str]]  # of the first corpus, in random order, with distinct sources


def survey(texts: Sequence[ParallelText]) -> Survey:
    """Reads `texts` once. The result does not depend on the order of their pairs."""
    counts, samples = zip(*map(_count_and_sample, texts), strict=True)
    alphabet = set("".join(side for sample in samples for pair in sample for side in pair))
    spare = len(samples[0]) // 20
    size = CorpusSize(max(1, sum(counts)), len(alphabet), spare * (spare >= _FEWEST_HELD_OUT))
    return Survey(size, samples[0])


def _count_and_sample(text: ParallelText) -> tuple[int, list[tuple[str, str]]]:
    """Returns the characters, and the pairs whose sources have the lowest digests."""
    characters, highest = 0, b"\xff" * 9
    kept: dict[bytes, tuple[str, str]] = {}
    with progress_bar("Measuring", iterable=text, unit=" pairs", unit_scale=True) as pairs:
        for pair in pairs:
            characters += len(pair[0]) + len(pair[1])
            digest = hashlib.blake2b(key := sentence_key(pair[0]), digest_size=8).digest()
            if digest <= highest and key and pair[1].strip() and max(map(len, pair)) <= _LONGEST:
                kept[digest] = min(pair, kept.get(digest, pair))
                if len(kept) == 2 * _SAMPLE:
                    kept = dict(sorted(kept.items())[:_SAMPLE])
                    highest = max(kept)
    return characters, [kept[digest] for digest in sorted(kept)[:_SAMPLE]]


def held_out(
    texts: Sequence[ParallelText], count: int, path: Path, found: Survey | None
) -> list[tuple[str, str]]:
    """Returns `count` pairs of the first corpus. `path` spares a resumed run the survey."""
    if not found and path.exists():
        return [(source, target) for source, target in json.loads(path.read_bytes())]
    sample = (found or survey(texts[:1])).sample
    if count > len(sample) // 2:
        raise InputError(f"--valid_pairs can be at most {len(sample) // 2} for {texts[0]}.")
    path.parent.mkdir(exist_ok=True)
    with atomic_file(path, "w") as stream:
        json.dump(sample[:count], stream)
    return sample[:count]


@dataclasses.dataclass(frozen=True)
class Remainder(ParallelText):
    """A corpus without the pairs that share a sentence with a held-out pair."""

    keys: frozenset[bytes] = frozenset()

    @classmethod
    def of(cls, text: ParallelText, held: Sequence[tuple[str, str]]) -> "Remainder":
        keys = frozenset(sentence_key(side) for pair in held for side in pair) - {b""}
        return cls(text.source, text.target, text.encoding, keys)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        left_out = self._left_out
        return (pair for index, pair in enumerate(super().__iter__()) if index not in left_out)

    @functools.cached_property
    def _left_out(self) -> set[int]:
        pairs = enumerate(super().__iter__())
        return {i for i, pair in pairs if not self.keys.isdisjoint(map(sentence_key, pair))}
