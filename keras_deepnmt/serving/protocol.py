"""The JSON of TensorFlow Serving's predict API."""

import base64
import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np


class RequestError(Exception):
    """A request that gets an HTTP error `status`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclasses.dataclass(frozen=True)
class Predict:
    """A predict request. `by_rows` says whether it came as "instances" and not as "inputs"."""

    signature: str
    columns: dict[str, list[Any]]
    by_rows: bool

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))


def parse_predict(body: bytes, signatures: Mapping[str, Mapping[str, type]]) -> Predict:
    """Reads a request for one of `signatures`, which give the type of each input."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RequestError(400, f"JSON Parse error: {error!s:.100}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise RequestError(400, "The body must be an object with either 'instances' or 'inputs'.")
    signature = request.get("signature_name", "")
    signature = "serving_default" if signature == "" else signature
    if not isinstance(signature, str) or signature not in signatures:
        raise RequestError(
            400, f'Serving signature name: "{signature!s:.60}" not found in signature def'
        )
    kinds = signatures[signature]

    by_rows = "instances" in request
    if not by_rows:
        columns = _named(request["inputs"], kinds)
    elif isinstance(request["instances"], list) and request["instances"]:
        rows = [_named(instance, kinds) for instance in request["instances"]]
        columns = {name: [row[name] for row in rows] for name in kinds}
    else:
        raise RequestError(400, "'instances' must be a list with at least one value.")
    if not all(isinstance(column, list) for column in columns.values()):
        raise RequestError(400, "Each input must be a list, with one value for each row.")
    if len({len(column) for column in columns.values()}) > 1:
        raise RequestError(400, f"{' and '.join(kinds)} must be equally long.")
    values = {name: [_value(v, name, kinds[name]) for v in columns[name]] for name in kinds}
    return Predict(signature, values, by_rows)


def predict_response(request: Predict, outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Returns the answer, in the form that the request had."""
    columns = {name: _plain(array) for name, array in outputs.items()}
    if not request.by_rows:
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _named(value: Any, kinds: Mapping[str, type]) -> dict[str, Any]:
    """A signature with one input may leave out its name."""
    if not isinstance(value, dict) or set(value) == {"b64"}:
        value = {next(iter(kinds)): value}
    if set(value) != set(kinds):
        raise RequestError(400, f"This signature's inputs are: {', '.join(kinds)}.")
    return dict(value)


def _value(value: Any, name: str, kind: type) -> bytes | int:
    if kind is int:
        if type(value) is not int or not -(2**31) <= value < 2**31:
            raise RequestError(400, f"{name} must be a 32-bit integer, not {value!r:.40}.")
        return value
    if isinstance(value, str):
        return value.encode(errors="replace")
    try:
        return base64.b64decode(value["b64"], validate=True)
    except (TypeError, KeyError, ValueError):
        raise RequestError(
            400, f'{name} must be a string or {{"b64": …}}, not {value!r:.40}.'
        ) from None


def _plain(array: np.ndarray) -> list[Any]:
    if array.dtype == object:
        texts = [value.decode(errors="replace") for value in array.flat]
        array = np.array(texts, object).reshape(array.shape)
    return list(array.tolist())
