"""Sparse matrices whose columns are a vocabulary's ids."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse


def occurrences(rows: Sequence[Any], size: int) -> sparse.csr_array:
    """Returns [rows, size], with 1 where a row has an id."""
    ids, owners = np.concatenate(rows), np.repeat(range(len(rows)), [*map(len, rows)])
    ones = np.ones(len(ids), np.float32)
    return sparse.csr_array((ones, (owners, ids.astype(np.int32))), (len(rows), size)).sign()


def largest(matrix: sparse.csr_array, keys: np.ndarray, count: int) -> tuple[Any, Any]:
    """Returns the columns and values of each row's entries with the largest `keys`, padded."""
    ids, values = (np.zeros((matrix.shape[0], count), kind) for kind in (np.int32, np.float32))
    for row, (start, end) in enumerate(itertools.pairwise(matrix.indptr)):
        best = start + np.argsort(-keys[start:end])[:count]
        ids[row, : len(best)], values[row, : len(best)] = matrix.indices[best], matrix.data[best]
    return ids, values
