"""A corpus encoded once, on disk, where any pair can be read without the rest.

tokens    int32: each kept pair's source ids, then its target ids, without end-of-sentence
index     per pair: where it starts in `tokens`, and its two lengths
summary.json
"""

import collections
import dataclasses
import functools
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file, atomic_folder
from keras_deepnmt.base.limits import MAX_LINE_BYTES, MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.data.cleaning import sentence_key
from keras_deepnmt.formats.opening import display_name
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.model.batch import Pair
from keras_deepnmt.vocab.vocabulary import SentencePieceVocabulary, Vocabulary

_ENTRY = np.dtype([("start", "<i8"), ("source", "<i4"), ("target", "<i4")])
_TOKEN = np.dtype("<i4")
_CHUNK = 8192
_MOST_DROPPED = 0.03  # The share of pairs that may be dropped for their length unasked.
_CURRENT = "current.json"
_HELD_OUT = "that have a held-out sentence"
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
        complete = sizes == [corpus.pairs * _ENTRY.itemsize, corpus.tokens * _TOKEN.itemsize]
        return corpus if complete else None

    def read(self, indices: np.ndarray) -> Iterator[Pair]:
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
        sources = sum(int(chunk["source"].sum()) for chunk in self._entries())
        return (self.tokens - sources) / sources

    def longest(self) -> int:
        """Returns the most ids on a side of any pair."""
        return max(int(chunk[x].max()) for chunk in self._entries() for x in ("source", "target"))

    def _entries(self) -> Iterator[np.ndarray]:
        with open(self.folder / "index", "rb") as index:
            while chunk := index.read(_CHUNK * _ENTRY.itemsize):
                yield np.frombuffer(chunk, _ENTRY)


def encoded(
    text: ParallelText,
    source: Vocabulary,
    target: Vocabulary,
    max_length: int,
    place: Path,
    held: frozenset[bytes] = frozenset(),
    may_drop: bool = True,
) -> EncodedCorpus:
    """Returns `text` from the cache in `place`, where it is encoded if it is not there yet.

    Pairs are left out if a side is blank, has over `max_length` ids, or has a `sentence_key` in
    `held`. Unless `may_drop`, a corpus with more than a few in a hundred too long is refused.
    """
    key = hashlib.sha256(
        repr((_LAYOUT, source.digest, target.digest, max_length, text.encoding)).encode()
    )
    key.update(target.kept_spaces.encode() + b" ".join(sorted(held)) + b"swapped" * text.swapped)
    for path in text.files:
        with open(path, "rb") as stream:
            key.update(hashlib.file_digest(stream, "sha256").digest())
    folder, name = place / key.hexdigest()[:24], Path(display_name(text.source)).name

    def fill(writer: _Writer) -> None:
        pairs, encode_source, encode_target = iter(text), _encoder(source), _encoder(target)
        with progress_bar(f"Encoding {name}", unit=" pairs", unit_scale=True) as bar:
            while chunk := list(itertools.islice(pairs, _CHUNK)):
                kept = (
                    [x for x in chunk if held.isdisjoint(map(sentence_key, x))] if held else chunk
                )
                writer.dropped[_HELD_OUT] += len(chunk) - len(kept)
                writer.add((encode_source(left), encode_target(right)) for left, right in kept)
                bar.update(len(chunk))
        if not may_drop:
            _check_lengths(text, writer.lengths, max_length)
        if not writer.pairs:
            advice = " Give --valid_pairs=0." * bool(writer.dropped[_HELD_OUT])
            raise InputError(
                f"No pair in {text} can be trained on{describe(writer.dropped)}.{advice}"
            )

    return EncodedCorpus.open(folder) or _write(folder, max_length, fill)


def write(pairs: Iterable[Pair], max_length: int, folder: Path) -> EncodedCorpus:
    """Stores pairs that are encoded already."""
    sides = ([side.astype(_TOKEN).tobytes() for side in pair] for pair in pairs)
    return _write(folder, max_length, lambda writer: writer.add(sides))


def current(place: Path) -> list[EncodedCorpus]:
    """Returns the corpora that the cache's run trains on, or none unless all of them are there."""
    names = json.loads((place / _CURRENT).read_bytes()) if (place / _CURRENT).exists() else []
    corpora = [corpus for name in names if (corpus := EncodedCorpus.open(place / name))]
    return corpora if len(corpora) == len(names) else []


def keep_only(place: Path, corpora: Sequence[EncodedCorpus]) -> None:
    """Makes these corpora the `current` ones, and removes all others."""
    names = [corpus.folder.name for corpus in corpora]
    with atomic_file(place / _CURRENT, "w") as stream:
        json.dump(names, stream)
    for entry in place.iterdir():
        if entry.name not in names and EncodedCorpus.open(entry):
            shutil.rmtree(entry)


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


def _encoder(vocabulary: Vocabulary) -> Callable[[str], bytes]:
    """Returns `vocabulary.encode` with the ids as bytes, which remembers words where it can."""

    def encode(text: str) -> bytes:
        return np.array(vocabulary.encode(text), _TOKEN).tobytes()

    word = functools.lru_cache(2**18)(encode)

    def by_words(line: str) -> bytes:
        is_plain = line.isprintable() and "▁" not in line and len(line) <= MAX_LINE_BYTES // 4
        return b"".join(map(word, line.split())) if is_plain else encode(line)

    return by_words if _encodes_words_alone(vocabulary) else encode


def _encodes_words_alone(vocabulary: Vocabulary) -> bool:
    """BPE does with our settings. Unigram's sums can round differently within a line."""
    if not isinstance(vocabulary, SentencePieceVocabulary):
        return False
    model = ModelProto.FromString(vocabulary.content)
    spaces = model.normalizer_spec
    return (
        model.trainer_spec.model_type == model.trainer_spec.BPE
        and spaces.add_dummy_prefix
        and spaces.remove_extra_whitespaces
        and not spaces.precompiled_charsmap
        and not any("▁" in each.piece[1:] for each in model.pieces)
    )


def _write(folder: Path, max_length: int, fill: Callable[["_Writer"], None]) -> EncodedCorpus:
    shutil.rmtree(folder, ignore_errors=True)  # It may be there in part.
    with atomic_folder(folder) as partial:
        with open(partial / "index", "wb") as index, open(partial / "tokens", "wb") as tokens:
            fill(writer := _Writer(index, tokens, max_length))
        summary: dict[str, Any] = {
            "pairs": writer.pairs,
            "tokens": writer.tokens,
            "dropped": dict(+writer.dropped),
            "digest": writer.digest.hexdigest(),
        }
        (partial / "summary.json").write_text(json.dumps(summary))
    return EncodedCorpus(folder, **summary)


class _Writer:
    def __init__(self, index: IO[bytes], tokens: IO[bytes], max_length: int) -> None:
        self._index, self._tokens, self._max_length = index, tokens, max_length
        self.pairs = self.tokens = 0
        self.dropped: collections.Counter[str] = collections.Counter()
        self.lengths: collections.Counter[int] = collections.Counter()
        self.digest = hashlib.sha256()

    def add(self, pairs: Iterable[Sequence[bytes]]) -> None:
        entries = []
        for pair in pairs:
            source, target = len(pair[0]) // _TOKEN.itemsize, len(pair[1]) // _TOKEN.itemsize
            if not source or not target:
                self.dropped["with a blank side"] += 1
                continue
            content = pair[0] + pair[1]
            self.digest.update(b"%d %d " % (source, target) + content)
            length = max(source, target)
            self.lengths[length] += 1
            if length > self._max_length:
                self.dropped[f"longer than --max_train_length={self._max_length}"] += 1
                continue
            self._tokens.write(content)
            entries.append((self.tokens, source, target))
            self.tokens += source + target
        self._index.write(np.array(entries, _ENTRY).tobytes())
        self.pairs += len(entries)
