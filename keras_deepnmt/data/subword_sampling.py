"""Spells words with smaller pieces now and then, so that a model learns what they are made of.

This is BPE-dropout (Provilkov et al., 2020) done backwards: a piece is cut in two, and each half
may be cut again. So it works on the encoded corpus, and follows from a seed.
"""

from collections.abc import Sequence

import numpy as np

from keras_deepnmt.vocab.vocabulary import SentencePieceVocabulary, Vocabulary

_CUTS = 6  # How many ways to cut it are kept for each piece.


class SubwordSampler:
    """Cuts each piece of `vocabulary` that has halves with the probability `rate`."""

    def __init__(self, vocabulary: Vocabulary, rate: float) -> None:
        self._rate, self._halves = rate, np.full((vocabulary.size, _CUTS, 2), -1, np.int32)
        if not isinstance(vocabulary, SentencePieceVocabulary):  # Its pieces may be whole words.
            return
        ids = {piece: n for n, piece in enumerate(vocabulary.pieces(range(vocabulary.size)))}
        for piece, index in ids.items():
            cuts = [(ids.get(piece[:n], -1), ids.get(piece[n:], -1)) for n in range(1, len(piece))]
            cuts = [cut for cut in cuts if min(cut) >= 0]
            if cuts and piece[0] != "<":  # Bytes and tags are not spelt as their names.
                self._halves[index] = np.resize(sorted(cuts, key=max), (_CUTS, 2))

    def __call__(
        self, rows: Sequence[np.ndarray], longest: int, generator: np.random.Generator
    ) -> list[np.ndarray]:
        """Returns the ids of each sentence. One that would grow past `longest` stays as it is."""
        ids, owners = np.concatenate(rows), np.repeat(range(len(rows)), [*map(len, rows)])
        new = np.ones(len(ids), bool)
        while new.any():
            cut = new & (self._halves[ids, 0, 0] >= 0) & (generator.random(len(ids)) < self._rate)
            halves = self._halves[ids[cut], generator.integers(_CUTS, size=cut.sum())]
            ids, owners, new = (np.repeat(each, 1 + cut) for each in (ids, owners, cut))
            ids[new] = halves.ravel()
        sampled = np.split(ids, np.searchsorted(owners, range(1, len(rows))))
        return [x if len(x) <= longest else row for x, row in zip(sampled, rows, strict=True)]
