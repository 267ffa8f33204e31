"""TensorFlow Serving's REST API, and a page to try it on."""

import asyncio
import contextlib
import dataclasses
import html
import json
import logging
import socket
from collections.abc import AsyncIterator
from importlib import resources
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.server import ServerConfig
from keras_deepnmt.inference import streams
from keras_deepnmt.serving.batcher import Batcher
from keras_deepnmt.serving.protocol import RequestError, parse_predict, predict_response
from keras_deepnmt.serving.servable import NewestVersion, Servable

log = logging.getLogger(__name__)

_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline';"
    " connect-src 'self'; img-src data:"
)


def serve(export_dir: Path, config: ServerConfig) -> None:
    """Serves the newest version under `export_dir` until a signal comes."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    with socket.socket(family, proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((config.host, config.port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on --host={config.host} --port={config.port}: {error.strerror}."
            ) from None
        newest = NewestVersion(export_dir)
        listener.listen(2048)
        host = f"[{config.host}]" if family == socket.AF_INET6 else config.host
        address = f"http://{host}:{listener.getsockname()[1]}"
        log.info(
            "Serving version %d as %s at %s", newest.servable.version, config.model_name, address
        )
        app = _Routes(newest, config).application()
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


@dataclasses.dataclass
class _Routes:
    newest: NewestVersion
    config: ServerConfig

    def application(self) -> Starlette:
        routes = [Route("/", self.page)]
        for base in ("/v1/models/{name}/versions/{version:int}", "/v1/models/{name}"):
            routes += [
                Route(f"{base}:predict", self.predict, methods=["POST"]),
                Route(f"{base}/metadata", self.metadata),
                Route(base, self.status),
            ]
        handlers: dict[Any, Any] = {RequestError: _refusal, HTTPException: _malformed}
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self.lifespan)

    @contextlib.asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        config = self.config
        self.batcher = Batcher(
            streams.count(),
            config.max_batch_rows,
            config.max_queued_rows,
            config.linger_ms / 1000,
        )
        watch = asyncio.create_task(self.newest.watch(config.poll_seconds))
        yield
        watch.cancel()
        self.batcher.close()

    async def page(self, _: Request) -> Response:
        text = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        text = text.replace("{{model}}", html.escape(self.config.model_name))
        return HTMLResponse(text, headers={"Content-Security-Policy": _PAGE_POLICY})

    async def status(self, request: Request) -> Response:
        entry = {
            "version": str(self._servable(request).version),
            "state": "AVAILABLE",
            "status": {"error_code": "OK", "error_message": ""},
        }
        return _json({"model_version_status": [entry]})

    async def metadata(self, request: Request) -> Response:
        servable = self._servable(request)
        spec = {
            "name": self.config.model_name,
            "signature_name": "",
            "version": str(servable.version),
        }
        return _json(
            {
                "model_spec": spec,
                "metadata": {"signature_def": {"signature_def": servable.signature_defs}},
            }
        )

    async def predict(self, request: Request) -> Response:
        servable = self._servable(request)
        parsed = parse_predict(await self._body(request), servable.inputs)
        return _json(predict_response(parsed, await self.batcher.predict(servable, parsed)))

    def _servable(self, request: Request) -> Servable:
        servable = self.newest.servable
        name, version = request.path_params["name"], request.path_params.get("version")
        if name != self.config.model_name or version not in (None, servable.version):
            wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
            raise RequestError(404, f"Servable not found for request: {wanted}")
        return servable

    async def _body(self, request: Request) -> bytes:
        limit = self.config.max_body_bytes
        too_large = RequestError(413, f"The body is larger than {limit} bytes.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
        except ClientDisconnect:
            raise RequestError(400, "The body is incomplete.") from None
        return bytes(body)


def _json(content: Any, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 503 else None
    return Response(json.dumps(content), status, headers, "application/json")


async def _refusal(_: Request, error: RequestError) -> Response:
    return _json({"error": str(error)}, error.status)


async def _malformed(request: Request, error: HTTPException) -> Response:
    status = 400 if request.url.path.startswith("/v1/") else error.status_code
    return _json({"error": f"Malformed request: {request.method} {request.url.path}"}, status)
