"""The order in which training sees the pairs of one or more corpora."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.data.cache import EncodedCorpus
from keras_deepnmt.data.subword_sampling import SubwordSampler
from keras_deepnmt.model.batch import Pair
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.vocabulary import Vocabulary

_FEISTEL_ROUNDS = 8


class Mixture:
    """Epochs of as many pairs as the corpora have together, each epoch shuffled as a whole.

    Without weights, an epoch holds every pair once. With them, each corpus fills its share of the
    epoch from an endless round of its pairs, so all of them come up equally often. A corpus's
    `prefixes` are the ids that go before each of its sources: those of its tag. If some pairs
    are `rehearsed`, they come from the last corpus, on top of the epoch of the others. There are
    `samplers` for both sides, or none.
    """

    def __init__(
        self,
        corpora: Sequence[EncodedCorpus],
        weights: Sequence[float],
        seed: int,
        prefixes: Sequence[Sequence[int]] = (),
        rehearsed: int = 0,
        samplers: Sequence[SubwordSampler] = (),
    ) -> None:
        self._samplers = samplers
        self._corpora, self.seed = corpora, seed
        self._prefixes = prefixes or [()] * len(corpora)
        sizes = [corpus.pairs for corpus in corpora[: -1 if rehearsed else None]]
        shares = [max(1, round(sum(sizes) * weight / sum(weights))) for weight in weights]
        self._shares = (shares or sizes) + [rehearsed] * bool(rehearsed)
        self._starts = [0, *itertools.accumulate(self._shares)]
        self.size = self._starts[-1]

    @classmethod
    def of(
        cls, corpora: Sequence[EncodedCorpus], config: TrainingConfig, model: Metadata
    ) -> "Mixture":
        """Returns the mixture of a run that trains `model`."""
        tags = [[model.source.tag_id(tag)] if tag else [] for tag in config.tags("train")]
        rate, weights = config.subword_sampling, config.train_weights * (1 + config.both_directions)
        samplers = [SubwordSampler(side, rate) for side in (model.source, model.target) if rate]
        return cls(corpora, weights, config.seed, [*tags, []], config.parent_pairs, samplers)

    @functools.cached_property
    def longest(self) -> int:
        """The positions that the longest side of any pair takes, with its tag and its end."""
        pairs = zip(self._corpora, self._prefixes, strict=False)
        return 1 + max(corpus.longest() + len(prefix) for corpus, prefix in pairs)

    @property
    def mean_length(self) -> float:
        """The tokens of an average pair, both ends of sentence included."""
        drawn = zip(self._corpora, self._shares, strict=True)
        return 2 + sum(corpus.tokens / corpus.pairs * share for corpus, share in drawn) / self.size

    def read(self, epoch: int, start: int, stop: int) -> list[Pair]:
        """Returns the pairs from place `start` to `stop` of an epoch, in no particular order."""
        drawn = permute(np.arange(start, min(stop, self.size)), self.size, [self.seed, 0, epoch])
        pairs: list[Pair] = []
        for number, (corpus, share) in enumerate(zip(self._corpora, self._shares, strict=True)):
            places = drawn - self._starts[number]
            places = (places[(places >= 0) & (places < share)] + epoch * share) % corpus.pairs
            found = corpus.read(np.sort(permute(places, corpus.pairs, [self.seed, 1, number])))
            if prefix := self._prefixes[number]:
                found = ((np.concatenate([prefix, source]), target) for source, target in found)
            pairs += found
        return pairs

    def sampled(self, pairs: list[Pair], generator: np.random.Generator) -> list[Pair]:
        """Returns `pairs` with subword sampling, if the run has that."""
        sides = zip(self._samplers, zip(*pairs, strict=True), strict=False)
        cut = (sampler(rows, self.longest - 1, generator) for sampler, rows in sides)
        return list(zip(*cut, strict=True)) or pairs

    def unigram_logits(self, target: Vocabulary, smoothing: float) -> np.ndarray:
        """Returns the logits with the least smoothed loss for a model that knows no context.

        From zero, the output bias takes thousands of updates to get there (Meister et al., 2023).
        """
        targets = [ids for _, ids in self.read(0, 0, 100_000)]
        # One more of each, so that a token which the sample lacks is rare and not impossible.
        counts = 1 + np.bincount(np.concatenate(targets), minlength=target.size)
        counts[target.eos] += len(targets)
        logits = np.log((1 - smoothing) * counts / counts.sum() + smoothing / target.size)
        return (logits - logits.mean()).astype(np.float32)


def permute(places: np.ndarray, size: int, seed: Sequence[int]) -> np.ndarray:
    """Returns the items at `places` in a random order of `range(size)` that `seed` decides.

    It takes constant memory, and can start anywhere in the order. `index_shuffle` in
    `tf.random.experimental` promises this, but for 2ᵏ + 1 items it returns one twice.
    """
    half = max(4, ((size - 1).bit_length() + 1) // 2)
    keys = np.random.SeedSequence(seed).generate_state(_FEISTEL_ROUNDS, np.uint64)
    items = _feistel(places.astype(np.uint64), half, keys)
    # The network permutes a power of two; following a cycle leads back into the range.
    while (outside := np.flatnonzero(items >= size)).size:
        items[outside] = _feistel(items[outside], half, keys)
    return items.astype(np.int64)


def _feistel(values: np.ndarray, half: int, keys: np.ndarray) -> np.ndarray:
    left, right = values >> half, values & (2**half - 1)
    for key in keys:
        mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> 32)) * np.uint64(0xD6E8FEB86659FD93)
        left, right = right, left ^ (mixed >> (64 - half))
    return (left << half) | right
