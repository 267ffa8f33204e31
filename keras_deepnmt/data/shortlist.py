"""A vocabulary shortlist: the target pieces that a search considers for a given source sentence.

It holds the common pieces, and the likeliest translations of the sentence's own pieces. Both come
from a lexicon, a sparse matrix of [sources + 1, targets]. A source piece's row says how likely each
target piece is to occur in the translation of a sentence that has the source piece. The last row
says the same for any sentence.
"""

import io
import itertools
import re
import zipfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.inference.runtime import language_tags
from keras_deepnmt.storage.metadata import LEXICON, Metadata
from keras_deepnmt.text.rules import TextRules
from keras_deepnmt.vocab.vocabulary import BYTE_PIECE

_SAMPLE_TOKENS = 5_000_000
_STORED, _USED = 64, 24  # Translations of a source piece, with and without the common pieces.
_COPY = 1000.0  # The weight of the pieces that spell a source piece, above any sum of the others.
_BYTE_OR_DIGIT = re.compile(rf"{BYTE_PIECE.pattern}|▁?\d?")


class Shortlist(NamedTuple):
    """What the shortlist of each sentence is chosen from."""

    common: np.ndarray  # The ids that every sentence gets.
    per_token: int  # How many more it gets for each of its tokens: those with the largest weights.
    prior: np.ndarray  # [targets]: the initial weights, which are minus infinity for common ids.
    ids: np.ndarray  # [sources, translations]: each source piece adds its `weights` to these ids.
    weights: np.ndarray


def learn_lexicon(mixture: Mixture, model: Metadata) -> bytes:
    """Returns a lexicon as a file, from a bounded sample. One that `model` has is added to it."""
    size = model.target.size
    if _common_count(model) > 0.65 * size:  # A shortlist would save no time.
        return b""
    pairs = mixture.read(0, 0, int(_SAMPLE_TOKENS / mixture.mean_length))
    sources = _occurrences([source for source, _ in pairs], model.source.size)
    targets = _occurrences([target for _, target in pairs], size)
    together, shares = sources.T.tocsr() @ targets, targets.mean(0)
    # The squared count over the target's frequency ranks translations above merely frequent pieces.
    ids, counts = _largest(together, together.data**2 / shares[together.indices], _STORED)
    chances, rows = counts / (sources.sum(0)[:, None] + 1), counts.nonzero()[0]
    kept = sparse.csr_array((chances[counts > 0], (rows, ids[counts > 0])), together.shape)
    lexicon, file = sparse.vstack([kept, sparse.csr_array(shares[None])]), io.BytesIO()
    sparse.save_npz(file, lexicon + _read(model) if model.lexicon else lexicon, compressed=False)
    return file.getvalue()


def make_shortlist(models: Sequence[Metadata]) -> Shortlist:
    """Returns the shortlist of a model or an ensemble. Every member must have a lexicon."""
    lexicon: Any = sum(map(_read, models))
    source, target = models[0].source, models[0].target
    pieces = {piece: index for index, piece in enumerate(target.pieces(range(target.size)))}
    stand_ins = itertools.chain(*TextRules(models[0].profile, source).stand_ins.values())
    needed = [target.eos, *target.forbidden(), *target.unknown_ids()]  # Search has rules for these.
    needed += [index for _, text in stand_ins for index in target.encode(text)]
    needed += [index for piece, index in pieces.items() if _BYTE_OR_DIGIT.fullmatch(piece)]
    prior = lexicon[[-1]].toarray()[0]
    prior[needed] = np.inf
    count = min(len(set(needed)) + _common_count(models[0]), target.size - 64)
    common = np.argsort(-prior, kind="stable")[:count].astype(np.int32)
    prior[common] = -np.inf

    def spelling(piece: str) -> list[int]:
        """Returns target ids that spell a source piece, as far as they have its characters."""
        size = next((n for n in range(len(piece), 0, -1) if piece[:n] in pieces), 0)
        return [pieces[piece[:size]], *spelling(piece[size:])] if size else []

    copies = _occurrences([*map(spelling, source.pieces(range(source.size)))], target.size)
    rows = (lexicon[:-1] + _COPY * copies).multiply(prior >= 0).tocsr()
    return Shortlist(common, max(4, count // 512), prior, *_largest(rows, rows.data, _USED))


def _common_count(model: Metadata) -> int:
    """A common piece costs a fifth of the time of a sentence's own, so there are many of them."""
    return int(34 * (model.target.size * len(language_tags(model.tags))) ** 0.5)


def _read(model: Metadata) -> sparse.csr_array:
    try:
        lexicon = sparse.load_npz(io.BytesIO(model.lexicon))
        return lexicon.reshape(model.source.size + 1, model.target.size)  # Checks its size.
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        raise InputError(f"The model's {LEXICON} is damaged. Delete it.") from None


def _occurrences(rows: Sequence[Any], size: int) -> sparse.csr_array:
    """Returns [rows, size], with 1 where a row has an id."""
    ids, owners = np.concatenate(rows), np.repeat(range(len(rows)), [*map(len, rows)])
    ones = np.ones(len(ids), np.float32)
    return sparse.csr_array((ones, (owners, ids.astype(np.int32))), (len(rows), size)).sign()


def _largest(matrix: sparse.csr_array, keys: np.ndarray, count: int) -> tuple[Any, Any]:
    """Returns the columns and values of each row's entries with the largest `keys`, padded."""
    ids, values = (np.zeros((matrix.shape[0], count), kind) for kind in (np.int32, np.float32))
    for row, (start, end) in enumerate(itertools.pairwise(matrix.indptr)):
        best = start + np.argsort(-keys[start:end])[:count]
        ids[row, : len(best)], values[row, : len(best)] = matrix.indices[best], matrix.data[best]
    return ids, values
