"""Segments in, hypotheses out: tokenising and batching, whichever engine runs the graph."""

import abc
import copy
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from keras_deepnmt.base import limits
from keras_deepnmt.base.batching import batches_by_length
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.scheduling import Task, run_rows
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.alignment import word_alignment
from keras_deepnmt.storage.metadata import Metadata

Rows = Sequence[Sequence[int]]  # The ids of several sentences.
Padded = Iterator[tuple[np.ndarray, np.ndarray]]  # Each target's log-probabilities and attention.
_NOT_NUMBERS = (
    "The model gives scores that are not numbers: its weights have diverged or are damaged."
    " Use an earlier checkpoint."
)


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    """One translation.

    Attributes:
        text: the translation, on one line.
        ids: its tokens in reading order, then end-of-sentence if it is `finished`.
        log_prob: the natural log-probability of `ids`.
        score: `log_prob` divided by the number of ids to the power of the length penalty.
        finished: False if search reached its length limit first.
    """

    text: str
    ids: list[int]
    log_prob: float
    score: float
    finished: bool


class Scored(NamedTuple):
    """A target's forced scores."""

    token_log_probs: list[float]
    attention: np.ndarray | None  # [target, source], both with end-of-sentence


class Alignment(NamedTuple):
    """How a translation attends to its source."""

    source_pieces: list[str]
    target_pieces: list[str]
    attention: np.ndarray  # [target pieces, source pieces]
    links: list[tuple[int, int]]  # (source word, target word)


def language_tags(tags: Sequence[str]) -> dict[str, str]:
    """Maps each target language that a model can be asked for to its tag. "" asks for none.

    >>> language_tags(["<2de>", "<2fr>"]), language_tags(["", "<bt>"])
    ({'de': '<2de>', 'fr': '<2fr>'}, {'': ''})
    """
    named = {tag[2:-1]: tag for tag in tags if tag.startswith("<2")}
    return named if named and "" not in tags else {"": "", **named}


class Runtime(abc.ABC):
    """Runs a model on any number of lines, in batches of similar length, and keeps their order.

    A subclass runs the inference graph on one batch. `first_line` numbers the lines in errors.
    Several threads may call one runtime at once.

    Args:
        metadata: the model's, or that of an ensemble's first.
        threads: how many batches are under way at once.
    """

    widest_beam = limits.MAX_BEAM_SIZE
    _most_slots = math.inf  # Sentences times beam size in a batch.

    def __init__(self, metadata: Metadata, threads: int) -> None:
        self.source, self.target = metadata.source, metadata.target
        self.profile, self.languages = metadata.profile, metadata.languages
        self.tags, self._metadata, self._threads = metadata.tags, metadata, threads

    def with_tag(self, tag: str) -> Self:
        """Returns a runtime that puts `tag` before each source, and shares this one's graphs."""
        tagged = copy.copy(self)
        tagged.source, tagged.tags = self.source.with_tag(tag), (tag,)
        tagged.languages, tagged.profile = self._metadata.direction(tag)
        return tagged

    def search(
        self,
        lines: Sequence[str],
        config: SearchConfig,
        prefixes: Sequence[str] | None = None,
        numbers: Sequence[int] = (),
    ) -> list[list[Hypothesis]]:
        """Returns the `n_best` hypotheses of each line, best first.

        `numbers`, by default from 1, name the lines in errors and seed their samples. The sentences
        of one line have the same number, and come one after another.
        """
        self._check(config, prefixes is not None)
        numbers = numbers or range(1, len(lines) + 1)
        keys = _keys(config.seed, numbers) if config.sample else [0] * len(lines)
        sources = self._ids("source", lines, numbers)
        starts = [None] * len(lines) if prefixes is None else self._ids("target", prefixes, numbers)
        most = math.ceil(min(config.batch_size, self._most_slots / config.width))
        bounds = most, most * limits.TOKENS_PER_LINE
        setting = config, prefixes is not None
        task = Task(self._search_rows, setting, self._batches, *bounds, self._threads, config.width)
        return run_rows(task, [*zip(sources, starts, keys, strict=True)], [*map(len, sources)])

    def target_ids(self, lines: Sequence[str], numbers: Sequence[int] = ()) -> list[list[int]]:
        """Tokenises raw targets, and adds end-of-sentence. `numbers` are the lines' in errors."""
        return self._ids("target", lines, numbers or range(1, len(lines) + 1))

    def score(
        self,
        lines: Sequence[str],
        targets: Sequence[Rows],
        first_line: int = 1,
        attention: bool = False,
    ) -> list[list[Scored]]:
        """Scores several targets, given as ids, for each line."""
        sources = self._ids("source", lines, range(first_line, first_line + len(lines)))
        sizes = [
            max(len(source), len(group) * max(map(len, group), default=0))
            for source, group in zip(sources, targets, strict=True)
        ]
        bounds = limits.SCORED_TOKENS, limits.SCORED_TOKENS
        task = Task(self._score_rows, attention, self._batches, *bounds, self._threads)
        return run_rows(task, [*zip(sources, targets, strict=True)], sizes)

    def score_texts(
        self, lines: Sequence[str], targets: Sequence[Sequence[str]], first_line: int = 1
    ) -> list[list[list[float]]]:
        """Returns the token log-probabilities of several raw targets for each line.

        Targets of one line with the same ids are scored once, so they tie exactly.
        """
        numbers = [number for number, group in enumerate(targets, first_line) for _ in group]
        flat = iter(self.target_ids([text for group in targets for text in group], numbers))
        ids = [[tuple(next(flat)) for _ in group] for group in targets]
        distinct = [list(dict.fromkeys(group)) for group in ids]
        scored = self.score(lines, distinct, first_line)
        if any(math.isnan(sum(each.token_log_probs)) for group in scored for each in group):
            raise InputError(_NOT_NUMBERS)
        return [
            [results[known.index(each)].token_log_probs for each in group]
            for group, known, results in zip(ids, distinct, scored, strict=True)
        ]

    def align(
        self, lines: Sequence[str], found: Sequence[Sequence[Hypothesis]], join: bool = True
    ) -> list[list[Alignment]]:
        """Returns the alignment of each hypothesis that `search` found for each line."""
        source, target = self.source, self.target
        scored = self.score(
            lines, [[each.ids for each in group] for group in found], attention=True
        )

        def one(pieces: list[str], hypothesis: Hypothesis, weights: Any) -> Alignment:
            if pieces and pieces[0] in self.tags:  # It is no part of the text.
                pieces, weights = pieces[1:], weights[:, 1:] / weights[:, 1:].sum(1, keepdims=True)
            ids = [index for index in hypothesis.ids if index != target.eos]
            after = target.pieces(ids)
            links = word_alignment(
                weights, source.surfaces(pieces, join), target.surfaces(after, join)
            )
            end = ["</s>"] * (len(hypothesis.ids) - len(ids))
            return Alignment([*pieces, "</s>"], after + end, weights, links)

        segmented = map(source.segment, lines)
        return [
            [one(pieces, h, s.attention) for h, s in zip(hypotheses, scores, strict=True)]
            for pieces, hypotheses, scores in zip(segmented, found, scored, strict=True)
        ]

    def _check(self, config: SearchConfig, prefixed: bool) -> None:
        """Raises an `InputError` for options that this runtime cannot search with."""
        if prefixed and self._metadata.config.right_to_left:
            raise InputError("A right-to-left model cannot start from a prefix.")

    @abc.abstractmethod
    def _search_batch(
        self, sources: Rows, config: SearchConfig, prefixes: Rows | None, keys: Sequence[int]
    ) -> Mapping[str, np.ndarray]:
        """Returns the fields of `search.choosing.Ranked`. All rows end in end-of-sentence."""

    @abc.abstractmethod
    def _score_batch(self, sources: Rows, targets: Sequence[Rows]) -> Padded:
        """Yields the results for each source's targets in turn."""

    def _ids(self, side: str, lines: Sequence[str], numbers: Sequence[int]) -> list[list[int]]:
        """Tokenises lines, and adds end-of-sentence. A line over the limits is refused."""
        vocabulary = self.source if side == "source" else self.target
        limit = limits.MAX_SOURCE_TOKENS if side == "source" else limits.MAX_TARGET_TOKENS
        rows = []
        for number, line in zip(numbers, lines, strict=True):
            ids = vocabulary.encode(line)
            size = len(line[: limits.MAX_LINE_BYTES + 1].encode(errors="replace"))
            if len(ids) > limit or size > limits.MAX_LINE_BYTES:
                most = f"{limit} tokens or {limits.MAX_LINE_BYTES:,} bytes"
                raise InputError(f"The {side} in line {number} is over {most}.")
            rows.append([*ids, vocabulary.eos])
        return rows

    def _batches(self, sizes: Sequence[int], most: int, budget: int) -> list[list[int]]:
        return batches_by_length(sizes, most, budget)

    def _search_rows(
        self, rows: Sequence[Any], setting: tuple[SearchConfig, bool]
    ) -> list[list[Hypothesis]]:
        """Runs one batch. A row is a source, its prefix and the key of its samples."""
        (sources, starts, keys), (config, prefixed) = zip(*rows, strict=True), setting
        found = self._search_batch(sources, config, starts if prefixed else None, keys)
        if not found["found"].all():  # Search keeps no hypothesis whose score is not a number.
            raise InputError(_NOT_NUMBERS)

        def hypothesis(ids: list[int], length: int, *marks: Any) -> Hypothesis:
            text = self.target.decode(ids[: max(length - marks[-1], 0)], config.join_subwords)
            return Hypothesis(text, ids[:length], *marks)

        names, longest = ("lengths", "log_prob", "score", "finished"), found["lengths"].max()
        fields = [found["ids"][:, :, :longest], *(found[name] for name in names)]
        lists = (each[:, : config.n_best].tolist() for each in fields)
        return [
            list(map(hypothesis, *row))[:count]
            for count, *row in zip(found["found"].tolist(), *lists, strict=True)
        ]

    def _score_rows(self, rows: Sequence[Any], attention: bool) -> list[list[Scored]]:
        """Runs one batch. A row is a source and its targets."""
        sources, groups = zip(*rows, strict=True)
        scores = self._score_batch(sources, groups)

        def trimmed(source: Sequence[int], ids: Sequence[int]) -> Scored:
            log_probs, weights = next(scores)
            kept = weights[: len(ids), : len(source)].copy() if attention else None
            return Scored(log_probs[: len(ids)].tolist(), kept)

        return [[trimmed(source, ids) for ids in group] for source, group in rows]


def padded(rows: Rows, filler: int) -> np.ndarray:
    """Returns [rows, the longest's length or 1]."""
    width = max(1, *map(len, rows))
    return np.array([[*row, *[filler] * (width - len(row))] for row in rows], np.int32)


def _keys(seed: int, numbers: Sequence[int]) -> list[int]:
    """Returns a seed for each sentence, which no sentence of a nearby line has."""
    first = int(np.random.default_rng(seed).integers(2**31))
    lines = (enumerate(same) for _, same in itertools.groupby(numbers))
    return [(first + number + index * 0x4F1BBCDD) % 2**31 for x in lines for index, number in x]
