"""First embeddings from counts, in which like words and their translations already lie together.

A piece is described by the pieces that share a sentence pair with it, and by those that come just
before and after it. As in Levy and Goldberg (2014), the counts become positive pointwise mutual
information, and its leading singular vectors are the embeddings.
"""

import numpy as np
from scipy import sparse

from keras_deepnmt.base.sparse_rows import occurrences
from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.storage.metadata import Metadata

_MOST_COUNTS = 20_000_000  # A sentence pair gives the square of its length.
_LENGTH = 3.0  # Training takes a row to about this, so it is not soon overwritten.


def embeddings(mixture: Mixture, model: Metadata) -> tuple[np.ndarray, np.ndarray]:
    """Returns a row for each source piece and each target piece. An unseen one's is zero."""
    first_target = 0 if model.source.digest == model.target.digest else model.source.size
    size, width = first_target + model.target.size, model.config.embedding_size
    pairs = [
        np.concatenate(
            [source, [model.source.eos], first_target + np.append(target, model.target.eos)]
        )
        for source, target in mixture.read(0, 0, 1 + int(_MOST_COUNTS / mixture.mean_length**2))
    ]
    present, text = occurrences(pairs, size), np.concatenate(pairs)
    ones = np.ones(len(text) - 1, np.float32)
    follows = sparse.csr_array((ones, (text[:-1], text[1:])), (size, size))
    views = [_ppmi(present.T @ present), 0.7 * _ppmi(follows), 0.7 * _ppmi(follows.T)]
    rows = _reduced(sparse.hstack(views).tocsr(), width, np.random.default_rng(mixture.seed))
    rows *= _LENGTH * (present.sum(0) > 0)[:, None] / (np.linalg.norm(rows, axis=1)[:, None] + 1e-9)
    return rows[: model.source.size], rows[first_target:]


def _ppmi(counts: sparse.sparray) -> sparse.csr_array:
    """Returns rows of length 1. Rare contexts and low counts, which PMI overrates, are damped."""
    counts = counts.tocoo()
    rows, columns = counts.sum(1), counts.sum(0) ** 0.75
    ratios = counts.data * columns.sum() / rows[counts.row] / columns[counts.col]
    values = np.log(ratios).clip(0) * counts.data / (counts.data + 2)
    values /= np.sqrt(np.bincount(counts.row, values**2))[counts.row] + 1e-6
    matrix = sparse.csr_array((values.astype(np.float32), counts.coords), counts.shape)
    matrix.eliminate_zeros()
    return matrix


def _reduced(matrix: sparse.csr_array, width: int, generator: np.random.Generator) -> np.ndarray:
    """Returns [rows, width] by a randomised SVD, which takes a fraction of the time of `svds`."""
    basis = generator.standard_normal((matrix.shape[0], width + 16), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    projected = matrix.T @ basis
    vectors, squares, _ = np.linalg.svd(projected.T @ projected)
    rows = (basis @ vectors * squares**0.125)[:, 1 : width + 1]  # The first is common to all.
    # A rotation gives all features the same variance, which Adam and dropout expect.
    return rows @ np.linalg.qr(generator.standard_normal((width, rows.shape[1]), np.float32))[0].T
