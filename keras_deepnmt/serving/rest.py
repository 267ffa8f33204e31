"""TensorFlow Serving's REST API, and its path for metrics."""

import base64
from collections.abc import Mapping
from typing import Any

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import Request
from starlette.responses import Response

from keras_deepnmt.serving.calls import Call, RequestError
from keras_deepnmt.serving.predict import predict
from keras_deepnmt.serving.service import Service
from keras_deepnmt.serving.web import Router, json_object

METRICS_PATH = "/monitoring/prometheus/metrics"


def add_routes(router: Router) -> None:
    """Adds predict, status and metadata for each way to name a version, and the metrics."""
    for which in ("", "/versions/{version:int}", "/labels/{label}"):
        model = "/v1/models/{name}" + which
        router.add("POST", f"{model}:predict", "rest_predict", _predict)
        router.add("GET", f"{model}/metadata", "rest_metadata", _metadata)
        router.add("GET", model, "rest_status", _status)
    router.add("GET", METRICS_PATH, "metrics", _metrics)


async def _predict(service: Service, call: Call, request: Request, body: bytes) -> Any:
    servable, content = service.find(call, **request.path_params), json_object(body)
    if ("instances" in content) == ("inputs" in content):
        raise RequestError(400, "The body must be an object with either 'instances' or 'inputs'.")
    signature = content.get("signature_name", "")
    signature = "serving_default" if signature == "" else signature
    if not isinstance(signature, str) or not (kinds := servable.inputs(signature)):
        raise RequestError(
            400, f'Serving signature name: "{signature!s:.60}" not found in signature def'
        )

    read = _from_columns if "inputs" in content else _from_instances
    given = read(service, content.get("inputs", content.get("instances")), kinds)
    rows = [{name: _value(row[name], name, kinds[name]) for name in kinds} for row in given]
    columns = await predict(service, call, servable, signature, rows)
    if "inputs" in content:
        return {"outputs": columns}
    return {"predictions": [{n: x[row] for n, x in columns.items()} for row in range(len(rows))]}


async def _metadata(service: Service, call: Call, request: Request, _: bytes) -> Any:
    servable = service.find(call, **request.path_params)
    return {
        "model_spec": {"name": call.model, "signature_name": "", "version": str(call.version)},
        "metadata": {"signature_def": {"signature_def": servable.signature_defs}},
    }


async def _status(service: Service, call: Call, request: Request, _: bytes) -> Any:
    return service.status(call, **request.path_params)


async def _metrics(service: Service, *_: object) -> Response:
    return Response(service.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _from_instances(service: Service, instances: Any, kinds: Mapping[str, type]) -> list[Any]:
    if not isinstance(instances, list) or not instances:
        raise RequestError(400, "'instances' must be a list with at least one value.")
    service.check_rows(len(instances))
    return [_named(instance, kinds) for instance in instances]


def _from_columns(service: Service, inputs: Any, kinds: Mapping[str, type]) -> list[Any]:
    columns = _named(inputs, kinds)
    if not all(isinstance(column, list) for column in columns.values()):
        raise RequestError(400, "Each input must be a list, with one value for each row.")
    return service.rows(columns)


def _named(value: Any, kinds: Mapping[str, type]) -> dict[str, Any]:
    """A signature with one input may leave out its name."""
    if not isinstance(value, dict) or set(value) == {"b64"}:
        value = {next(iter(kinds)): value}
    if set(value) != set(kinds):
        raise RequestError(400, f"This signature's inputs are: {', '.join(kinds)}.")
    return dict(value)


def _value(value: Any, name: str, kind: type) -> str | int:
    if kind is int:
        if type(value) is not int or not -(2**31) <= value < 2**31:
            raise RequestError(400, f"{name} must be a 32-bit integer, not {value!r:.40}.")
        return value
    if isinstance(value, str):
        return value
    try:
        return base64.b64decode(value["b64"], validate=True).decode(errors="replace")
    except (TypeError, KeyError, ValueError):
        raise RequestError(
            400, f'{name} must be a string or {{"b64": …}}, not {value!r:.40}.'
        ) from None
