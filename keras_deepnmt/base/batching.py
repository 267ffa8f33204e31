"""Batching by length, so that little work is spent on padding."""

from collections.abc import Iterator, Sequence


def batches_by_length(
    sizes: Sequence[int], most: int, budget: int | None = None
) -> list[list[int]]:
    """Groups the indices of `sizes`, largest first. `cuts` says what bounds a batch.

    >>> batches_by_length([2, 9, 3, 2, 1], most=3, budget=10)
    [[1], [2, 0, 3], [4]]
    """
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    starts = [0, *cuts([sizes[index] for index in order], most, budget)] if order else []
    return [order[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]


def cuts(sizes: Sequence[int], most: int | None, budget: int | None) -> Iterator[int]:
    """Yields where each batch but the first starts, if rows are taken in the order given.

    A batch has at most `most` rows, and padded to its largest, a size of at most `budget`.
    A row that is over the budget by itself is a batch of its own.
    """
    start = largest = 0
    for index, size in enumerate(sizes):
        largest = max(largest, size)
        rows = index - start + 1
        if rows > 1 and ((most and rows > most) or (budget and rows * largest > budget)):
            yield index
            start, largest = index, size
