"""Splits a corpus into training, validation and test sets that share no sentence."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse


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
    digests, nodes = np.unique(sentences.ravel(), return_inverse=True)
    ends = nodes[::2], nodes[1::2]  # Each sentence is a node, and each pair an edge.
    graph = sparse.coo_array((np.ones(len(sentences), bool), ends), shape=(len(digests),) * 2)
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    lowest = digests[np.unique(labels, return_index=True)[1]]
    return lowest[labels[ends[0]]]
