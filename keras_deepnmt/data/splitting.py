"""Splits a corpus into training, validation and test sets that share no sentence."""

from collections.abc import Sequence

import numpy as np


def split(sentences: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Returns each pair's part: the index of one of `sizes`, or `len(sizes)` for the rest.

    Args:
        sentences: [pairs, 2], a seeded digest of each side. They alone decide, so the parts do not
            depend on the order of the pairs, and change little when more are added.
        sizes: how many pairs each part takes. It gets fewer if no group of pairs fits into it.
    """
    # A large group's lowest digest is low, but its last bytes are as random as any other's.
    groups = _groups(sentences).byteswap()
    order = np.argsort(groups)
    ranked = groups[order]
    parts = np.full(len(groups), len(sizes), np.uint8)
    room, start = list(sizes), 0
    while any(room) and start < len(order):
        end = int(ranked.searchsorted(ranked[start], side="right"))
        part = next((part for part, left in enumerate(room) if end - start <= left), None)
        if part is not None:
            parts[order[start:end]] = part
            room[part] -= end - start
        start = end
    return parts


def _groups(sentences: np.ndarray) -> np.ndarray:
    """Returns the lowest digest in each pair's group. Pairs that share a sentence are a group."""
    # SciPy's `connected_components` would need three times the memory.
    links = _links(sentences)
    first = np.arange(len(sentences))  # Union-find: an earlier pair of the same group, or itself.
    while (apart := first[links[0]] != first[links[1]]).any():
        links = links[:, apart]
        ends = first[links]
        np.minimum.at(first, ends.max(axis=0), ends.min(axis=0))
        while ((earlier := first[first]) != first).any():
            first = earlier
    lowest = sentences.min(axis=1)
    np.minimum.at(lowest, first, lowest.copy())
    return lowest[first]


def _links(sentences: np.ndarray) -> np.ndarray:
    """Returns [2, links]: the indices of pairs that have a sentence in common."""
    order = np.argsort(sentences, axis=None)
    ranked = sentences.ravel()[order]
    same = np.flatnonzero(ranked[1:] == ranked[:-1])
    return order[[same, same + 1]] // 2
