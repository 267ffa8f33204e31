"""What operators see: Prometheus metrics and the access log."""

import datetime
import json
import logging
import logging.handlers
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import generate_latest

from keras_deepnmt.serving.calls import Call
from keras_deepnmt.serving.versions import Model

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128)


class Monitor:
    """Counts requests and batches. `access_log` is a file, "-" for standard output, or None."""

    def __init__(self, access_log: str | None) -> None:
        self._log: logging.Handler | None = None
        if access_log == "-":
            self._log = logging.StreamHandler(sys.stdout)
        elif access_log:  # This handler follows a file that is rotated.
            self._log = logging.handlers.WatchedFileHandler(access_log, encoding="utf-8")
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)

        def metric(kind: type, name: str, text: str, *labels: str, **options: Any) -> Any:
            return kind(f"deepnmt_{name}", text, labels, registry=self._registry, **options)

        self._requests = metric(Counter, "requests", "Requests that ended.", "api", "model")
        self._errors = metric(Counter, "errors", "Requests that failed.", "api", "model", "status")
        self._seconds = metric(
            Histogram, "request_seconds", "Time to answer.", "api", "model", buckets=_SECONDS
        )
        self._batches = metric(Histogram, "batch_rows", "Rows in a batch.", "lane", buckets=_ROWS)
        self._queued = metric(Gauge, "queued_rows", "Rows that wait for a batch.", "lane")
        self._versions = metric(
            Gauge, "versions", "Versions that are served, or failed to load.", "model", "state"
        )

    def request(self, call: Call, seconds: float) -> None:
        """Records a request that has ended."""
        self._requests.labels(call.api, call.model).inc()
        self._seconds.labels(call.api, call.model).observe(seconds)
        if call.status != 200:
            self._errors.labels(call.api, call.model, call.status).inc()
        if self._log:
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
            line = json.dumps({"time": now, **vars(call), "seconds": round(seconds, 4)})
            self._log.handle(logging.makeLogRecord({"msg": line}))

    def batch(self, lane: str, rows: int) -> None:
        """Records a batch that starts."""
        self._batches.labels(lane).observe(rows)

    def exposition(self, queued: Mapping[str, int], models: Iterable[Model]) -> bytes:
        """Returns the metrics in Prometheus's text format, given the rows waiting in each lane."""
        for lane, rows in queued.items():
            self._queued.labels(lane).set(rows)
        for model in models:
            failed = sum(entry["status"]["error_code"] != "OK" for entry in model.status())
            self._versions.labels(model.name, "served").set(len(model.served))
            self._versions.labels(model.name, "failed").set(failed)
        return generate_latest(self._registry)
