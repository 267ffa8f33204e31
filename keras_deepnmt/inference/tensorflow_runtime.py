"""Runs the inference graph on any number of lines: in batches of like length, order kept."""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_LINE_BYTES, MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference import streams
from keras_deepnmt.inference.ensemble import Ensemble, Scores, Settings, Translations
from keras_deepnmt.inference.runtime import Alignment, Hypothesis, Runtime, Scored
from keras_deepnmt.storage.folder import StoredModel
from keras_deepnmt.text.alignment import word_alignment

log = logging.getLogger(__name__)

_BYTES_PER_SENTENCE = 256  # Longer lines make their batch smaller, which bounds its memory.
_SCORED_TOKENS = 1024  # At once: each has a row of logits.
_TEXT, _NUMBERS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)


class TensorFlowRuntime(Runtime):
    """The host's side of inference. `first_line` numbers lines in warnings and seeds sampling."""

    def __init__(self, members: Sequence[StoredModel]) -> None:
        self.members = list(members)
        self.graph = Ensemble(members)
        self.source, self.target = self.graph.source, self.graph.target
        self._searches: dict[tuple[bool, bool], Callable[..., Translations]] = {}
        self._settings = functools.lru_cache(maxsize=8)(Settings.of)
        ids = tf.TensorSpec([None, None], tf.int32)
        self._score = streams.as_stream(self._score_batch, [_TEXT, ids, _NUMBERS, _NUMBERS])

    def search(
        self,
        lines: Sequence[str],
        config: SearchConfig,
        prefixes: Sequence[str] | None = None,
        first_line: int = 1,
    ) -> list[list[Hypothesis]]:
        """Returns the `n_best` hypotheses of each line, best first."""
        if prefixes is not None and self.graph.right_to_left:
            raise InputError("A right-to-left model cannot start from a prefix.")
        sources = _encoded(lines)
        starts = None if prefixes is None else _encoded(prefixes)
        function = self._search_function(starts is not None, config.sample)
        settings = self._settings(config)
        first_key = int(np.random.default_rng(config.seed).integers(2**31)) + first_line

        def run(rows: list[int]) -> list[list[Hypothesis]]:
            found = function(
                tf.constant([sources[row] for row in rows]),
                tf.constant([config.width] * len(rows)),
                settings,
                tf.constant([starts[row] for row in rows] if starts else [], tf.string),
                tf.constant([(first_key + row) % 2**31 for row in rows]),
            )
            found = tf.nest.map_structure(lambda tensor: tensor.numpy(), found)
            _warn_truncated(rows, found.truncated, first_line, "source", MAX_SOURCE_TOKENS)
            return [_hypotheses(found, index, config.n_best) for index in range(len(rows))]

        sizes = [len(source) for source in sources]
        budget = config.batch_size * _BYTES_PER_SENTENCE
        return _in_batches(run, list(_batches(sizes, config.batch_size, budget)))

    def target_ids(self, lines: Sequence[str], numbers: Sequence[int] = ()) -> list[list[int]]:
        """Tokenises raw targets, and adds end-of-sentence. `numbers` are the lines' in warnings."""
        result, numbers = [], numbers or range(1, len(lines) + 1)
        for start in range(0, len(lines), 1024):
            text = tf.constant(_encoded(lines[start : start + 1024]), tf.string)
            ids, lengths, truncated = (x.numpy() for x in self.graph.target_tokens(text))
            _warn_truncated(
                numbers[start : start + 1024], truncated, 0, "target", MAX_TARGET_TOKENS
            )
            result += [row[:length].tolist() for row, length in zip(ids, lengths, strict=True)]
        return result

    def score(
        self,
        lines: Sequence[str],
        targets: Sequence[Sequence[Sequence[int]]],
        first_line: int = 1,
        attention: bool = False,
    ) -> list[list[Scored]]:
        """Scores several targets, given as ids, for each line. A line is encoded once."""
        sources = _encoded(lines)

        def run(rows: list[int]) -> list[list[Scored]]:
            flat = [ids for row in rows for ids in targets[row]]
            if not flat:
                return [[] for _ in rows]
            padded = np.zeros((len(flat), max(map(len, flat))), np.int32)
            for place, ids in zip(padded, flat, strict=True):
                place[: len(ids)] = ids
            owners = [index for index, row in enumerate(rows) for _ in targets[row]]
            scores, lengths, truncated = tf.nest.map_structure(
                lambda tensor: tensor.numpy(),
                self._score(
                    tf.constant([sources[row] for row in rows]),
                    tf.constant(padded),
                    tf.constant([len(ids) for ids in flat], tf.int32),
                    tf.constant(owners, tf.int32),
                ),
            )
            if not attention:  # Otherwise the line has just been translated, with this warning.
                _warn_truncated(rows, truncated, first_line, "source", MAX_SOURCE_TOKENS)
            results: list[list[Scored]] = [[] for _ in rows]
            for index, (owner, ids) in enumerate(zip(owners, flat, strict=True)):
                weights = (
                    scores.attention[index, : len(ids), : lengths[owner]] if attention else None
                )
                results[owner].append(
                    Scored(scores.token_log_probs[index, : len(ids)].tolist(), weights)
                )
            return results

        sizes = [
            max(len(source) // 8, len(group) * max(map(len, group), default=0))
            for source, group in zip(sources, targets, strict=True)
        ]
        return _in_batches(run, list(_batches(sizes, _SCORED_TOKENS, _SCORED_TOKENS)))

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
        return [
            [results[known.index(each)].token_log_probs for each in group]
            for group, known, results in zip(ids, distinct, scored, strict=True)
        ]

    def align(
        self, lines: Sequence[str], found: Sequence[Sequence[Hypothesis]], join: bool = True
    ) -> list[list[Alignment]]:
        """Returns the alignment of each hypothesis that `search` found for each line."""
        source, target = self.graph.source, self.graph.target
        scored = self.score(
            lines, [[each.ids for each in group] for group in found], attention=True
        )
        segmented = [source.segment(line) for line in lines]

        def one(pieces: list[str], hypothesis: Hypothesis, weights: Any) -> Alignment:
            before = pieces[:MAX_SOURCE_TOKENS]
            ids = [index for index in hypothesis.ids if index != target.eos]
            after = target.pieces(ids)
            links = word_alignment(
                weights, source.surfaces(before, join), target.surfaces(after, join)
            )
            end = ["</s>"] * (len(hypothesis.ids) - len(ids))
            return Alignment([*before, "</s>"], after + end, weights, links)

        return [
            [one(pieces, h, s.attention) for h, s in zip(hypotheses, scores, strict=True)]
            for pieces, hypotheses, scores in zip(segmented, found, scored, strict=True)
        ]

    def _search_function(self, prefixed: bool, sampled: bool) -> Callable[..., Translations]:
        def search(
            text: Any, slots: Any, settings: Settings, prefix: Any, keys: Any
        ) -> Translations:
            prefix, keys = prefix if prefixed else None, keys if sampled else None
            return self.graph.translate(text, slots, settings, prefix, keys)

        if (prefixed, sampled) not in self._searches:
            scalars = tf.nest.map_structure(tf.TensorSpec.from_tensor, Settings.of(SearchConfig()))
            signature = [_TEXT, _NUMBERS, scalars, _TEXT, _NUMBERS]
            self._searches[prefixed, sampled] = streams.as_stream(search, signature)
        return self._searches[prefixed, sampled]

    def _score_batch(
        self, text: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor, owners: tf.Tensor
    ) -> tuple[Scores, tf.Tensor, tf.Tensor]:
        source = self.graph.source_tokens(text)
        return self.graph.score(source, ids, lengths, owners), source.lengths, source.truncated


def _encoded(lines: Sequence[str]) -> list[bytes]:
    """One character past the limit is enough for the graph to see that a line is over it."""
    return [line[: MAX_LINE_BYTES + 1].encode(errors="replace") for line in lines]


def _batches(sizes: Sequence[int], most: int, budget: int) -> Iterator[list[int]]:
    """Groups indices, largest first, so that no group's padded size is over `budget`."""
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    start = 0
    while start < len(order):
        count = min(most, max(1, budget // max(1, sizes[order[start]])))
        yield order[start : start + count]
        start += count


def _in_batches(run: Callable[[list[int]], list[Any]], batches: list[list[int]]) -> list[Any]:
    results: dict[int, Any] = {}
    for rows, found in zip(batches, streams.map_streams(run, batches), strict=True):
        results.update(zip(rows, found, strict=True))
    return [results[row] for row in range(len(results))]


def _hypotheses(found: Translations, row: int, most: int) -> list[Hypothesis]:
    ranked = found.ranked
    return [
        Hypothesis(
            found.text[row, slot].decode(errors="replace"),
            ranked.ids[row, slot, : ranked.lengths[row, slot]].tolist(),
            float(ranked.log_prob[row, slot]),
            float(ranked.score[row, slot]),
            bool(ranked.finished[row, slot]),
        )
        for slot in range(min(most, ranked.found[row]))
    ]


def _warn_truncated(
    rows: Sequence[int], truncated: Any, first_line: int, side: str, limit: int
) -> None:
    for row, cut in zip(rows, truncated, strict=True):
        if cut:
            log.warning(
                "The %s in line %d is over %d tokens or %d bytes, and is cut there.",
                side,
                first_line + row,
                limit,
                MAX_LINE_BYTES,
            )
