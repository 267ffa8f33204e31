"""Runs requests' rows in shared batches, so that no request holds up a cheaper one for long.

A batch cannot be interrupted. So work waits in three lanes, each with threads of its own, and the
operating system shares the cores among them:

    short    requests of up to `SHORT_TOKENS` in all
    bulk     the rows of larger requests
    long     rows that are larger than that by themselves
"""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from keras_deepnmt.config.server import ServerConfig
from keras_deepnmt.serving.calls import RequestError
from keras_deepnmt.serving.lane import Entry, Job, Lane
from keras_deepnmt.serving.servable import Row, Servable

log = logging.getLogger(__name__)

SHORT_TOKENS = 100  # At the export's own beam.
_NICENESS = 5  # Linux then gives a thread a third of the share of one in the short lane.


class Batcher:
    """Starts the lanes' threads, which run until `close`.

    Args:
        workers: how many batches it takes to keep the machine busy.
        config: the limits on a batch and on a queue.
        on_batch: is told each batch's lane and rows.
    """

    def __init__(
        self, workers: int, config: ServerConfig, on_batch: Callable[[str, int], None]
    ) -> None:
        self._config, self._on_batch = config, on_batch
        self._lock, self._closed = threading.RLock(), False
        self.lanes = {
            "short": Lane(workers, 0, self._lock),
            "bulk": Lane(workers, _NICENESS, self._lock),
            "long": Lane(max(1, workers // 2), _NICENESS, self._lock),
        }
        for name, lane in self.lanes.items():
            for _ in range(lane.workers):
                threading.Thread(target=self._work, args=[name], name=f"{name} lane").start()

    def submit(
        self, servable: Servable, signature: str, rows: Sequence[Row], sizes: Sequence[int]
    ) -> Future[list[Row]]:
        """Queues rows of `sizes` tokens × beam. Cancelling the answer drops those that wait."""
        job, short = Job(servable, signature, rows), SHORT_TOKENS * servable.search.width
        usual = "short" if sum(sizes) <= short else "bulk"
        parts: dict[str, list[tuple[int, int]]] = {}
        for row, size in enumerate(sizes):
            parts.setdefault("long" if size > short else usual, []).append((size, row))
        with self._lock:
            for name, part in parts.items():
                # Rows that it would pass do not count, or a large request could shut out the rest.
                ahead = self.lanes[name].ahead_of(sum(size for size, _ in part))
                if ahead >= self._config.max_queued_rows:
                    raise RequestError(503, "The server is overloaded; try again later.")
            for name, part in parts.items():
                self.lanes[name].add(job, part)
        job.answer.add_done_callback(self._drop)
        if not rows:
            job.answer.set_result([])
        return job.answer

    def close(self) -> None:
        """Lets each thread end after the batch that it has."""
        with self._lock:
            self._closed = True
            for lane in self.lanes.values():
                lane.changed.notify_all()

    def _drop(self, answer: Future[list[Row]]) -> None:
        if answer.cancelled() or answer.exception():
            with self._lock:
                for lane in self.lanes.values():
                    lane.waiting = [x for x in lane.waiting if x.job.answer is not answer]

    def _work(self, name: str) -> None:
        lane = self.lanes[name]
        os.nice(lane.niceness)  # On Linux, this is the thread's own.
        while batch := self._next_batch(lane):
            self._on_batch(name, len(batch))
            self._run(batch)
            with self._lock:
                lane.running -= len(batch)
            del batch  # An idle thread must not keep a retired version in memory.

    def _next_batch(self, lane: Lane) -> list[Entry]:
        """Waits for rows, and then for as long as more keep coming and the batch has room."""
        config = self._config
        with self._lock:
            while not self._closed:
                if not lane.waiting:
                    lane.changed.wait()
                    continue
                own = lane.waiting[0].job.servable.batch_rows
                most = min(config.max_batch_rows, own or config.max_batch_rows)
                has_room = own is None and len(lane.waiting) < most
                if has_room and lane.changed.wait(config.linger_ms / 1000):
                    continue
                if lane.waiting:
                    return lane.take(most, config.max_batch_tokens)
        return []

    def _run(self, batch: Sequence[Entry]) -> None:
        first = batch[0].job
        try:
            results = first.servable.run(first.signature, [e.job.rows[e.row] for e in batch])
        except Exception as error:  # Whatever it was, the other requests must be answered.
            log.error("A batch for %s failed: %.300r", first.signature, error)
            with self._lock:
                for job in {entry.job for entry in batch}:
                    if _is_wanted(job):
                        failure = RequestError(500, f"The model failed: {error!s:.300}")
                        job.answer.set_exception(failure)
            return
        with self._lock:
            for (_, _, job, row), result in zip(batch, results, strict=True):
                job.results[row] = result
                if len(job.results) == len(job.rows) and _is_wanted(job):
                    job.answer.set_result([job.results[row] for row in range(len(job.rows))])


def _is_wanted(job: Job) -> bool:
    """Says whether the job may be answered; from then on it cannot be cancelled."""
    return not job.answer.done() and job.answer.set_running_or_notify_cancel()
