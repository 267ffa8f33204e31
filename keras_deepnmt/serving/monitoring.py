"""What operators see: Prometheus metrics and the access log."""

import dataclasses
import datetime
import json
import logging.handlers
import sys
from collections.abc import Iterable
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from keras_deepnmt.serving.batcher import Batcher
from keras_deepnmt.serving.versions import Model

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclasses.dataclass
class Record:
    """One request, as the access log and the metrics know it. No field holds a client's text."""

    api: str
    client: str
    model: str = ""
    version: int | None = None
    signature: str = ""
    rows: int = 0
    tokens: int = 0  # Multiplied by the beam size.
    status: int = 200


class Monitor:
    """Counts requests and batches. `access_log` is a file, "-" for standard output, or None."""

    def __init__(self, access_log: str | None) -> None:
        self._log: logging.Handler | None = None
        if access_log == "-":
            self._log = logging.StreamHandler(sys.stdout)
        elif access_log:  # This handler follows a file that is rotated.
            self._log = logging.handlers.WatchedFileHandler(access_log, encoding="utf-8")
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._ours: dict[str, Any] = {"namespace": "deepnmt", "registry": self.registry}
        labels, ours = ["api", "model"], self._ours
        self._requests = Counter("requests", "Requests that ended.", labels, **ours)
        self._errors = Counter("errors", "Requests that failed.", [*labels, "status"], **ours)
        self._seconds = Histogram("request_seconds", "Latency.", labels, buckets=_SECONDS, **ours)
        self._batches = Histogram("batch_rows", "Rows in a batch.", ["lane"], buckets=_ROWS, **ours)

    def watch(self, batcher: Batcher, models: Iterable[Model]) -> None:
        """Adds the gauges, which are read whenever the metrics are."""
        queued: Any = Gauge("queued_rows", "Rows that wait for a batch.", ["lane"], **self._ours)
        for name, lane in batcher.lanes.items():
            queued.labels(name).set_function(lambda lane=lane: len(lane.waiting))
        versions: Any = Gauge("versions", "Versions by state.", ["model", "state"], **self._ours)
        for model in models:
            versions.labels(model.name, "served").set_function(lambda x=model: len(x.served))
            versions.labels(model.name, "failed").set_function(lambda x=model: len(x.errors))

    def request(self, record: Record, seconds: float) -> None:
        """Records a request that has ended."""
        self._requests.labels(record.api, record.model).inc()
        self._seconds.labels(record.api, record.model).observe(seconds)
        if record.status != 200:
            self._errors.labels(record.api, record.model, record.status).inc()
        if self._log:
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
            line = json.dumps({"time": now, **vars(record), "seconds": round(seconds, 4)})
            self._log.handle(logging.makeLogRecord({"msg": line}))

    def batch(self, lane: str, rows: int) -> None:
        """Records a batch that starts."""
        self._batches.labels(lane).observe(rows)
