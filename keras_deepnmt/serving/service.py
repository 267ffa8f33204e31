"""What the protocols share: the models, the keys, the limits, the deadline and the batches."""

import asyncio
import contextlib
import logging
import time
import traceback
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_TARGET_TOKENS
from keras_deepnmt.config.server import ServerConfig
from keras_deepnmt.serving.batcher import Batcher
from keras_deepnmt.serving.calls import CLIENT_GONE, Call, RequestError, paced
from keras_deepnmt.serving.keys import ApiKeys
from keras_deepnmt.serving.monitoring import Monitor
from keras_deepnmt.serving.servable import Row, Servable
from keras_deepnmt.serving.versions import Model

log = logging.getLogger(__name__)

MAX_ATTENTION_WEIGHTS = 2**23


class Service:
    """Answers requests, whichever protocol brought them. It works between `start` and `close`."""

    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.models: dict[str, Model] = {}
        self.keys = ApiKeys(config.api_key_file)
        self._monitor = Monitor(config.access_log)
        self._deadlines: set[asyncio.Timeout] = set()
        self._stopping = False

    def start(self, models: Sequence[Model]) -> None:
        """Starts the threads that run `models`."""
        self.models = {model.name: model for model in models}
        workers = max(each.streams for model in models for each in model.served.values())
        self._batcher = Batcher(workers, self.config, self._monitor.batch)

    def wind_down(self) -> None:
        """Brings the deadline of each request under way forward to --shutdown_seconds from now."""
        self._stopping = True
        end = asyncio.get_running_loop().time() + self.config.shutdown_seconds
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(min(end, deadline.when() or end))

    def close(self) -> None:
        """Lets the threads end."""
        self._batcher.close()

    @contextlib.asynccontextmanager
    async def call(self, api: str, client: str) -> AsyncIterator[Call]:
        """Surrounds a request: gives it a deadline, records it, and raises only `RequestError`."""
        call, started = Call(api, client), time.monotonic()
        deadline = asyncio.timeout(self.config.timeout_seconds)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                yield call
        except asyncio.CancelledError:
            call.status = CLIENT_GONE
            raise
        except Exception as error:
            refusal = self._refusal(error)
            call.status = refusal.status
            _release_frames(error)
            raise refusal from None
        finally:
            self._deadlines.discard(deadline)
            self._monitor.request(call, time.monotonic() - started)

    def find(
        self, call: Call, name: str, version: int | None = None, label: str | None = None
    ) -> Servable:
        """Returns the version that a request names, by default the highest."""
        if model := self.models.get(name):
            call.model, served = name, model.served
            if label is not None and (version := model.labels.get(label)) is None:
                raise RequestError(400, f"Unrecognized servable version label: {label:.60}")
            number = max(served) if version is None else version
            if number in served:
                call.version = number
                return served[number]
        wanted = f"Latest({name:.60})" if version is None else f"Specific({name:.60}, {version})"
        raise RequestError(404, f"Servable not found for request: {wanted}")

    def status(
        self, call: Call, name: str, version: int | None = None, label: str | None = None
    ) -> dict[str, Any]:
        """Returns TensorFlow Serving's status of one version, or by default of all."""
        entries = self.models[name].status() if name in self.models else []
        if version is None or all(entry["version"] != str(version) for entry in entries):
            self.find(call, name, version, label)
            version = None if label is None else call.version
        call.model = name
        chosen = [each for each in entries if version is None or each["version"] == str(version)]
        return {"model_version_status": chosen}

    def check_rows(self, rows: int, what: str = "rows") -> None:
        """Refuses a request that would not fit even an empty queue."""
        if rows > (most := self.config.max_queued_rows):
            raise RequestError(
                413, f"A request may have at most {most} {what} (--max_queued_rows), not {rows}."
            )

    def rows(self, columns: Mapping[str, Sequence[Any]]) -> list[Row]:
        """Turns a request's columns into rows."""
        lengths = {len(column) for column in columns.values()}
        if len(lengths) > 1:
            raise RequestError(400, f"{' and '.join(columns)} must be equally long.")
        self.check_rows(max(lengths))
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    async def run(
        self,
        call: Call,
        servable: Servable,
        signature: str,
        rows: Sequence[Row],
        padded: bool = False,
    ) -> list[Row]:
        """Returns a signature's outputs for each row, unless they would cost too much.

        `padded` says that the caller will stack them, which makes each as large as the largest.
        """
        call.rows += len(rows)
        sizes, longest, most = [], 0, self.config.max_request_tokens
        async for row in paced(rows):
            tokens = servable.tokens(row)
            sizes.append(tokens * servable.beam(row))
            longest, call.tokens = max(longest, tokens), call.tokens + sizes[-1]
            if call.tokens > most:
                raise RequestError(
                    413,
                    f"A request's tokens × beam may come to at most {most}"
                    " (--max_request_tokens). Send less text at once, or ask for a smaller beam.",
                )
        if padded and signature == "align":
            _check_attention(len(rows), longest, servable.search.max_length)
        return await asyncio.wrap_future(self._batcher.submit(servable, signature, rows, sizes))

    def metrics(self) -> bytes:
        """Returns the metrics in Prometheus's text format."""
        queued = {name: len(lane.waiting) for name, lane in self._batcher.lanes.items()}
        return self._monitor.exposition(queued, self.models.values())

    def _refusal(self, error: Exception) -> RequestError:
        if isinstance(error, RequestError):
            return error
        if isinstance(error, InputError):
            return RequestError(400, str(error))
        if isinstance(error, TimeoutError):
            if self._stopping:
                return RequestError(503, "The server is shutting down; try again later.")
            seconds = self.config.timeout_seconds
            return RequestError(
                504,
                f"The request was not done within {seconds:g} seconds (--timeout_seconds)."
                " Send less text at once, or try again later.",
            )
        # The error's own message may quote the request.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("A request failed with %s:\n%s", type(error).__name__, frames)
        return RequestError(500, f"The server failed with {type(error).__name__}.")


def _release_frames(error: BaseException | None) -> None:
    """An error's frames hold the request, in cycles that may wait long for the collector."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _check_attention(rows: int, longest: int, max_length: int | None) -> None:
    """Every row of the answer is padded to the longest source and the longest translation."""
    weights = rows * longest * (max_length or min(3 * longest + 7, MAX_TARGET_TOKENS))
    if weights > MAX_ATTENTION_WEIGHTS:
        raise RequestError(
            413,
            f"An answer may hold at most {MAX_ATTENTION_WEIGHTS} attention weights, but {rows} rows"
            f" padded to {longest} tokens could take {weights}. Send long rows by themselves.",
        )
