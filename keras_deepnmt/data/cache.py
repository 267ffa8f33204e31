"""A corpus encoded once, on disk, where any pair can be read without the rest.

tokens    int32: each kept pair's source ids, then its target ids, without end-of-sentence
index     per pair: where it starts in `tokens`, and its two lengths
summary.json
"""

import collections
import dataclasses
import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_folder
from keras_deepnmt.base.limits import MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.data.holdout import Remainder
from keras_deepnmt.data.tokenisers import Tokeniser
from keras_deepnmt.formats.opening import display_name
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.inference import streams
from keras_deepnmt.vocab.vocabulary import Vocabulary

_ENTRY = np.dtype([("start", "<i8"), ("source", "<i4"), ("target", "<i4")])
_TOKEN = np.dtype("<i4")
_CHUNK = 8192
_MOST_DROPPED = 0.03  # The share of pairs that may be dropped for their length unasked.
_LAYOUT = 1  # Part of the key, so that a change of layout makes a new cache.


@dataclasses.dataclass(frozen=True)
class EncodedCorpus:
    """An encoded corpus in `folder`.

    Attributes:
        pairs: how many were kept.
        tokens: how many ids those have.
        dropped: how many were not kept, by reason.
        digest: identifies the text, however it was saved and whatever was dropped for length.
    """

    folder: Path
    pairs: int
    tokens: int
    dropped: dict[str, int]
    digest: str

    @classmethod
    def open(cls, folder: Path) -> "EncodedCorpus | None":
        """Returns the corpus in `folder`, if all of it is there."""
        try:
            corpus = cls(folder, **json.loads((folder / "summary.json").read_bytes()))
            sizes = [(folder / name).stat().st_size for name in ("index", "tokens")]
        except (OSError, ValueError, TypeError):
            return None
        whole = sizes == [corpus.pairs * _ENTRY.itemsize, corpus.tokens * _TOKEN.itemsize]
        return corpus if whole else None

    def read(self, indices: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the source and target ids of the pairs at `indices`."""
        # Plain reads, since the pages of a mapped file would count as this process's memory.
        with (
            open(self.folder / "index", "rb") as index,
            open(self.folder / "tokens", "rb") as tokens,
        ):
            size = _ENTRY.itemsize
            entries = b"".join(os.pread(index.fileno(), size, i * size) for i in indices.tolist())
            for start, source, target in np.frombuffer(entries, _ENTRY).tolist():
                content = os.pread(
                    tokens.fileno(), (source + target) * _TOKEN.itemsize, start * _TOKEN.itemsize
                )
                ids = np.frombuffer(content, _TOKEN)
                yield ids[:source], ids[source:]

    def length_ratio(self) -> float:
        """Returns the number of target tokens per source token."""
        sources = 0
        with open(self.folder / "index", "rb") as index:
            while chunk := index.read(_CHUNK * _ENTRY.itemsize):
                sources += int(np.frombuffer(chunk, _ENTRY)["source"].sum())
        return (self.tokens - sources) / sources


def cache_key(text: ParallelText, source: Vocabulary, target: Vocabulary, max_length: int) -> str:
    """Returns a name that changes with everything that the encoded corpus depends on."""
    key = hashlib.sha256(
        repr((_LAYOUT, source.digest, target.digest, max_length, text.encoding)).encode()
    )
    key.update(target.kept_spaces.encode())
    if isinstance(text, Remainder):
        key.update(b" ".join(sorted(text.keys)))
    for path in text.files:
        with open(path, "rb") as stream:
            key.update(hashlib.file_digest(stream, "sha256").digest())
    return key.hexdigest()[:24]


def encode_corpus(
    text: ParallelText,
    source: Vocabulary,
    target: Vocabulary,
    max_length: int,
    folder: Path,
    may_drop: bool = True,
) -> EncodedCorpus:
    """Encodes `text` into `folder`, less pairs with a blank side or over `max_length` ids.

    Unless `may_drop`, a corpus with more than a few pairs in a hundred over that is refused.
    """
    name = Path(display_name(text.source)).name
    with (
        atomic_folder(folder) as partial,
        open(partial / "index", "wb") as index,
        open(partial / "tokens", "wb") as tokens,
        progress_bar(f"Encoding {name}", unit=" pairs", unit_scale=True) as bar,
    ):
        writer = _Writer(index, tokens, max_length)
        pairs, tokenisers = iter(text), (Tokeniser.of(source), Tokeniser.of(target))
        while chunk := list(itertools.islice(pairs, _CHUNK)):
            sides = list(zip(tokenisers, zip(*chunk, strict=True), strict=True))
            writer.add(*streams.map_streams(lambda side: _encode(*side), sides))
            bar.update(len(chunk))
        if not may_drop:
            _check_lengths(text, writer.lengths, max_length)
        if not writer.pairs:
            raise InputError(f"No pair in {text} can be trained on{describe(writer.dropped)}.")
        summary = {
            "pairs": writer.pairs,
            "tokens": writer.tokens,
            "dropped": dict(writer.dropped),
            "digest": writer.digest.hexdigest(),
        }
        index.flush()
        tokens.flush()
        (partial / "summary.json").write_text(json.dumps(summary))
    return EncodedCorpus(
        folder, writer.pairs, writer.tokens, dict(writer.dropped), writer.digest.hexdigest()
    )


def max_length_ratio(corpora: Sequence[EncodedCorpus]) -> int:
    """Returns the steps that search may take per source token: three times what is usual."""
    usual = max(corpus.length_ratio() for corpus in corpora)
    return min(max(2, round(3 * usual)), MAX_TARGET_TOKENS)


def describe(dropped: dict[str, int]) -> str:
    """Says, as the end of a sentence, how many pairs were dropped and why."""
    reasons = [f"{count:,} {reason}" for reason, count in dropped.items() if count]
    return f"; dropped {' and '.join(reasons)}" if reasons else ""


def _check_lengths(text: ParallelText, lengths: collections.Counter[int], limit: int) -> None:
    """`lengths` counts the pairs by the number of tokens on their longer side."""
    over = sum(count for length, count in lengths.items() if length > limit)
    if over <= _MOST_DROPPED * lengths.total():
        return
    enough = np.quantile([*lengths], 0.99, weights=[*lengths.values()], method="inverted_cdf")
    keep = f"give --max_train_length={enough}, which keeps 99% of them, or "
    raise InputError(
        f"{over:,} of the {lengths.total():,} pairs in {text} have more than {limit} tokens on a"
        f" side. Split the pairs into sentences, or {keep if enough <= MAX_SOURCE_TOKENS else ''}"
        f"give --max_train_length={limit} to train without the long ones."
    )


def _encode(tokeniser: Tokeniser, lines: tuple[str, ...]) -> list[np.ndarray]:
    ids = tokeniser.encode(tf.constant(lines))
    values, splits = ids.flat_values.numpy().astype(_TOKEN), ids.row_splits.numpy().tolist()
    return [values[start:end] for start, end in itertools.pairwise(splits)]


class _Writer:
    def __init__(self, index: IO[bytes], tokens: IO[bytes], max_length: int) -> None:
        self._index, self._tokens, self._max_length = index, tokens, max_length
        self.pairs = self.tokens = 0
        self.dropped: collections.Counter[str] = collections.Counter()
        self.lengths: collections.Counter[int] = collections.Counter()
        self.digest = hashlib.sha256()

    def add(self, sources: list[np.ndarray], targets: list[np.ndarray]) -> None:
        entries = []
        for source, target in zip(sources, targets, strict=True):
            if not source.size or not target.size:
                self.dropped["with a blank side"] += 1
                continue
            content = source.tobytes() + target.tobytes()
            self.digest.update(b"%d %d " % (source.size, target.size) + content)
            length = max(source.size, target.size)
            self.lengths[length] += 1
            if length > self._max_length:
                self.dropped[f"longer than --max_train_length={self._max_length}"] += 1
                continue
            self._tokens.write(content)
            entries.append((self.tokens, source.size, target.size))
            self.tokens += source.size + target.size
        self._index.write(np.array(entries, _ENTRY).tobytes())
        self.pairs += len(entries)
