"""Merges concurrent requests into batches."""

import asyncio
import dataclasses
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from keras_deepnmt.serving.protocol import Predict, RequestError

Outputs = dict[str, np.ndarray]


class Runnable(Protocol):
    def run(self, signature: str, inputs: dict[str, list[Any]]) -> Outputs: ...


@dataclasses.dataclass(eq=False)
class _Job:
    servable: Runnable
    request: Predict
    answer: asyncio.Future[Outputs]


class Batcher:
    """While the workers are busy, requests wait; a free worker takes those that suit the oldest.

    Args:
        workers: batches under way at once.
        max_batch_rows: no request is added to a batch beyond this size.
        max_queued_rows: with more rows than this waiting, a request is refused.
        linger: a free worker starts once no request has come for this many seconds.
    """

    def __init__(
        self, workers: int, max_batch_rows: int, max_queued_rows: int, linger: float
    ) -> None:
        self._max_batch_rows, self._max_queued_rows = max_batch_rows, max_queued_rows
        self._workers, self._linger = workers, linger
        self._threads = ThreadPoolExecutor(workers)
        self._waiting: list[_Job] = []
        self._running_rows = 0
        self._tasks: set[asyncio.Task[None]] = set()

    async def predict(self, servable: Runnable, request: Predict) -> Outputs:
        """Returns the request's own rows of the outputs."""
        if request.rows > self._max_queued_rows:
            raise RequestError(413, f"A request may have at most {self._max_queued_rows} rows.")
        queued = sum(max(1, job.request.rows) for job in self._waiting)
        if queued + max(1, request.rows) > self._max_queued_rows:
            raise RequestError(503, "The server is overloaded; try again later.")
        job = _Job(servable, request, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if len(self._tasks) < self._workers:
            self._tasks.add(asyncio.create_task(self._work()))
        return await job.answer

    def close(self) -> None:
        """Waits for the batches that are under way."""
        self._threads.shutdown()

    async def _work(self) -> None:
        try:
            while await self._settled():
                await self._answer(self._take())
        finally:
            self._tasks.discard(asyncio.current_task())

    async def _settled(self) -> bool:
        """Waits while requests keep coming and a batch has room. Returns whether any wait."""
        known = -1
        while known < len(self._waiting) < self._max_batch_rows:
            known = len(self._waiting)
            await asyncio.sleep(self._linger)
        return bool(self._waiting)

    def _take(self) -> list[_Job]:
        first, *others = self._waiting
        jobs, rows = [first], first.request.rows
        # More than its share of all work in hand would leave the other workers idle.
        in_hand = self._running_rows + sum(job.request.rows for job in self._waiting)
        most = min(self._max_batch_rows, math.ceil(in_hand / self._workers))
        for job in others:
            alike = (
                job.servable is first.servable and job.request.signature == first.request.signature
            )
            if alike and rows + job.request.rows <= most:
                jobs.append(job)
                rows += job.request.rows
        self._waiting = [job for job in others if job not in jobs]
        return jobs

    async def _answer(self, jobs: list[_Job]) -> None:
        servable, first = jobs[0].servable, jobs[0].request
        inputs = {
            name: [v for job in jobs for v in job.request.columns[name]] for name in first.columns
        }
        running = asyncio.get_running_loop().run_in_executor(
            self._threads, servable.run, first.signature, inputs
        )
        size = sum(job.request.rows for job in jobs)
        self._running_rows += size
        await asyncio.wait([running])
        self._running_rows -= size
        start = 0
        for job in jobs:
            rows = slice(start, start + job.request.rows)
            start = rows.stop
            if job.answer.done():
                continue
            if error := running.exception():
                job.answer.set_exception(RequestError(500, f"The model failed: {error!s:.300}"))
            else:
                job.answer.set_result(
                    {name: array[rows] for name, array in running.result().items()}
                )
