"""Spreads work that releases Python's lock over threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def map_threads(function: Callable[[Any], T], work: Sequence[Any], threads: int) -> list[T]:
    """Returns `function` of each piece of work. A single piece stays in the caller's thread."""
    if len(work) <= 1 or threads == 1:
        return [function(piece) for piece in work]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, work))
    finally:
        pool.shutdown(cancel_futures=True)
