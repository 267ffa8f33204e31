"""The tf.data pipeline: shuffle, read, group by length, pad, prefetch.

Every batch is a function of the seed and its `Position`. Resuming therefore needs no saved
iterator, and rebuilds one window wherever in an epoch it is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.model.batch import BATCH_SPEC, Batch, Batcher

_WINDOW = 16_384  # How many shuffled pairs are sorted by length at once.
_PREFETCHED = 32  # Batches: enough to keep a GPU busy while the next window is read.


class Position(NamedTuple):
    """A place in the stream of batches."""

    epoch: int = 0
    window: int = 0  # pairs of the epoch that come before this window
    batch: int = 0  # batches of the window that come before this one
    pairs: int = 0  # pairs of the epoch that come before this batch


def training_batches(mixture: Mixture, batcher: Batcher, start: Position) -> tf.data.Dataset:
    """Returns an endless dataset of each `Batch` from `start` on, and the position after it."""
    size = -(-_WINDOW // (batcher.sentences or 1)) * (batcher.sentences or 1)  # Whole batches.

    def stream() -> Iterator[tuple[Batch, np.ndarray]]:
        place = start
        while True:
            epoch, window, *_ = place
            generator = np.random.default_rng([mixture.seed, 2, epoch, window])
            pairs = mixture.sampled(mixture.read(epoch, window, window + size), generator)
            for batch in batcher.batches(pairs, generator, skip=place.batch):
                seen = place.pairs + int(np.count_nonzero(batch.target_lengths))
                place = Position(epoch, window, place.batch + 1, seen)
                if seen == mixture.size:
                    place = Position(epoch + 1)
                elif seen == window + len(pairs):
                    place = Position(epoch, seen, 0, seen)
                yield batch, np.array(place)

    options = tf.data.Options()
    options.autotune.enabled = False
    options.threading.private_threadpool_size = 1  # The shared pool is busy with the step.
    signature = BATCH_SPEC, tf.TensorSpec([len(start)], tf.int64)
    dataset = tf.data.Dataset.from_generator(stream, output_signature=signature)
    return dataset.prefetch(_PREFETCHED).with_options(options)
