"""Runs batches of rows in the caller's own threads, or in a scheduler that callers share."""

import contextlib
import contextvars
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Task(NamedTuple):
    """Work that is done on batches of rows. The rows of equal tasks may share a batch.

    Attributes:
        function: takes a batch of rows and `setting`, and returns a result for each row.
        setting: what the rows of a batch have in common.
        batches: groups rows by their sizes, with the arguments of `batching.batches_by_length`.
        most: the most rows in a batch.
        budget: the most rows times their largest size.
        threads: how many batches it takes to keep the machine busy.
        width: a row costs its size times this.
    """

    function: Callable[[Sequence[Any], Any], Sequence[Any]]
    setting: Hashable
    batches: Callable[[Sequence[int], int, int], list[list[int]]]
    most: int
    budget: int
    threads: int
    width: int = 1


Scheduler = Callable[[Task, Sequence[Any], Sequence[int]], list[Any]]
_scheduler: contextvars.ContextVar[Scheduler] = contextvars.ContextVar("scheduler")


def run_rows(task: Task, rows: Sequence[Any], sizes: Sequence[int]) -> list[Any]:
    """Returns the result of each row, in order."""
    return _scheduler.get(in_own_batches)(task, rows, sizes) if rows else []


@contextlib.contextmanager
def scheduled_by(scheduler: Scheduler) -> Iterator[None]:
    """Within this scope, the calling thread's `run_rows` hands its arguments to `scheduler`."""
    token = _scheduler.set(scheduler)
    try:
        yield
    finally:
        _scheduler.reset(token)


def map_threads(function: Callable[[Any], T], work: Sequence[Any], threads: int) -> list[T]:
    """Returns `function` of each piece of work. A single piece stays in the caller's thread."""
    if len(work) <= 1 or threads == 1:
        return [function(piece) for piece in work]
    with ThreadPoolExecutor(threads) as pool:  # After an error, `map` cancels what has not begun.
        return list(pool.map(function, work))


def in_own_batches(
    task: Task,
    rows: Sequence[Any],
    sizes: Sequence[int],
    report: Callable[[float], Any] = lambda share: None,
) -> list[Any]:
    """The usual `Scheduler`. After each batch, `report` gets the share of the work that is done."""
    total, done = sum(sizes), []

    def run(batch: list[int]) -> Sequence[Any]:
        found = task.function([rows[index] for index in batch], task.setting)
        done.append(sum(sizes[index] for index in batch))
        report(sum(done) / total)
        return found

    batches = task.batches(sizes, task.most, task.budget)
    results: dict[int, Any] = {}
    for batch, found in zip(batches, map_threads(run, batches, task.threads), strict=True):
        results.update(zip(batch, found, strict=True))
    return [results[index] for index in range(len(rows))]
