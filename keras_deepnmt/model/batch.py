"""The batch that a model takes, and the one way in which pairs become batches."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_deepnmt.base.batching import cuts
from keras_deepnmt.base.errors import InputError, string_list
from keras_deepnmt.base.limits import MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.vocabulary import Vocabulary

Pair = tuple[np.ndarray, np.ndarray]  # A source's ids and its target's, without end-of-sentence.


class Batch(NamedTuple):
    """Sentence pairs, padded on the right. A row with a target length of 0 is only a filler."""

    source: tf.Tensor  # [batch, source], end-of-sentence included
    source_lengths: tf.Tensor  # [batch]
    target: tf.Tensor  # [batch, target]
    target_lengths: tf.Tensor  # [batch]
    keys: tf.Tensor = None  # [batch]: random numbers that decide each row's dropout; else drawn

    def part(self, index: int | tf.Tensor, parts: int | tf.Tensor) -> "Batch":
        """Returns one of `parts` equal runs of rows. Fillers make up for rows past the end."""
        count = tf.shape(self.keys)[0]
        size = (count + parts - 1) // parts
        rows = tf.range(size) + index * size
        part = Batch(*(tf.gather(field, tf.minimum(rows, count - 1)) for field in self))
        return part._replace(target_lengths=tf.where(rows < count, part.target_lengths, 0))

    def labels(self) -> tf.Tensor:
        """Returns the target ids without padding, end to end."""
        return tf.boolean_mask(self.target, self.target_mask())

    def target_mask(self) -> tf.Tensor:
        """Returns [batch, target], which is false at padding."""
        return tf.sequence_mask(self.target_lengths, tf.shape(self.target)[1])

    def trimmed(self) -> "Batch":
        """Returns the batch without the positions that are padding in every row."""
        return self._replace(
            source=self.source[:, : tf.reduce_max(self.source_lengths)],
            target=self.target[:, : tf.maximum(tf.reduce_max(self.target_lengths), 1)],
        )


_IDS, _ROWS = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
BATCH_SPEC = Batch(_IDS, _ROWS, _IDS, _ROWS, _ROWS)


@dataclasses.dataclass(frozen=True)
class Batcher:
    """Groups pairs of like length, and pads them.

    Attributes:
        sentences: the most rows of a batch.
        tokens: the most positions of its longer side, padding included.
        longest: if set, batches have one of a few shapes, for XLA: 8, 12, 16, 24, 32, 48 and so on
            up to this many positions.
    """

    metadata: Metadata
    sentences: int | None
    tokens: int | None = None
    longest: int | None = None

    def batches(
        self, pairs: Sequence[Pair], generator: np.random.Generator, skip: int = 0
    ) -> Iterator[Batch]:
        """Yields batches of arrays that hold each pair once, in random order, less the first."""
        lengths = np.array([(source.size + 1, target.size + 1) for source, target in pairs])
        keys, (source, target) = generator.integers(2**31, size=len(pairs)), lengths.T
        # Source lengths rise and fall in turn, so that no batch joins the longest and the shortest.
        ranks = [generator.random(len(pairs)), np.where(target % 2, -source, source), target]
        longer = lengths.max(1)
        if self.longest:
            steps = (base << power for power in range(8) for base in (8, 12))
            buckets = np.array([*(n for n in steps if n < self.longest), self.longest])
            ranks.append(longer := buckets[np.searchsorted(buckets, longer)])
        order = np.lexsort(ranks)
        # A batch has the shape of its bucket, so it cannot take the first pairs of the next.
        ends: Any = np.flatnonzero(np.diff(longer[order])) + 1 if self.longest else []
        groups = [
            group
            for part in np.split(order, ends)
            for group in np.split(part, [*cuts(longer[part].tolist(), self.sentences, self.tokens)])
        ]
        for index in generator.permutation(len(groups))[skip:]:
            rows, widths = groups[index], lengths[groups[index]].max(0)
            count = len(rows)
            if self.longest:
                widths[:] = longer[rows[0]]
                count = self._capacity(widths[0])
            facts = np.tile(np.array([[1], [0], [0]], np.int32), count)  # Those of a filler.
            facts[:, : len(rows)] = *lengths[rows].T, keys[rows]
            sources, targets = self._padded([pairs[row] for row in rows], count, widths)
            yield Batch(sources, facts[0], targets, facts[1], facts[2])

    def full_batch(self, length: int) -> Batch:
        """Returns a batch of the shape that pairs of `length` positions get, with random ids."""
        generator, size = (
            np.random.default_rng(0),
            min(self.metadata.source.size, self.metadata.target.size),
        )
        ids = generator.integers(size, size=(self._capacity(length), length - 1))
        batch = next(self.batches([(row, row) for row in ids], generator))
        return Batch(*map(tf.constant, batch))

    def _capacity(self, length: int) -> int:
        return self.sentences or max(1, (self.tokens or 0) // length)

    def _padded(self, pairs: Sequence[Pair], count: int, widths: np.ndarray) -> Pair:
        sources = np.full((count, widths[0]), self.metadata.source.eos, np.int32)
        targets = np.full((count, widths[1]), self.metadata.target.eos, np.int32)
        direction = -1 if self.metadata.config.right_to_left else 1
        for row, (source, target) in enumerate(pairs):
            sources[row, : source.size], targets[row, : target.size] = source, target[::direction]
        return sources, targets


def pair_dataset(
    metadata: Metadata,
    sources: Iterable[str],
    targets: Iterable[str],
    batch_size: int,
    shuffle: bool,
) -> tf.data.Dataset:
    """Returns what `TranslationModel.batches` describes."""
    read = _ids("sources", sources, metadata.source, MAX_SOURCE_TOKENS)
    written = _ids("targets", targets, metadata.target, MAX_TARGET_TOKENS)
    if len(read) != len(written) or not read:
        raise InputError(
            f"There are {len(read)} sources and {len(written)} targets, but there must be"
            " equally many, and at least one."
        )
    if batch_size < 1:
        raise InputError(f"`batch_size` must be at least 1, not {batch_size}.")
    pairs, batcher = list(zip(read, written, strict=True)), Batcher(metadata, batch_size)
    shuffler = np.random.default_rng(np.random.randint(2**31))  # Keras's global seed sets NumPy's.

    def epoch() -> Iterator[Batch]:
        return batcher.batches(pairs, shuffler if shuffle else np.random.default_rng(0))

    @tf.autograph.experimental.do_not_convert
    def labelled(batch: Batch) -> tuple[Batch, tf.Tensor]:
        return batch._replace(keys=None), batch.labels()

    dataset = tf.data.Dataset.from_generator(epoch, output_signature=BATCH_SPEC).map(labelled)
    counted = tf.data.experimental.assert_cardinality(math.ceil(len(pairs) / batch_size))
    return dataset.apply(counted).prefetch(2)


def _ids(name: str, lines: Iterable[str], vocabulary: Vocabulary, limit: int) -> list[np.ndarray]:
    """Returns each line's ids. `name` is the argument's, for messages."""
    rows = [np.array(vocabulary.encode(line), np.int32) for line in string_list(lines, name)]
    for index, ids in enumerate(rows):
        if len(ids) > limit:
            raise InputError(f"`{name}[{index}]` has {len(ids)} tokens; the limit is {limit}.")
    return rows
