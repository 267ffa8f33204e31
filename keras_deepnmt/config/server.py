"""The options of the server."""

import dataclasses
import re

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.options import Options, option

MODEL_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_HOST = re.compile(r"[\w.-]+|[0-9a-fA-F]*(:[0-9a-fA-F]*){2,7}", re.ASCII)  # Or an IPv6 address.
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^\s/*A-Z]+")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServerConfig(Options):
    """Where the server listens, whom it answers, and its limits."""

    host: str = option("127.0.0.1", "The address to listen on.", topic="Access")
    port: int = option(8501, "The port for HTTP; 0 takes a free one.", minimum=0, maximum=65_535)
    grpc_port: int | None = option(
        None, "Also serve gRPC, on this port; 0 takes a free one.", minimum=0, maximum=65_535
    )
    model_name: str = option("deepnmt", "The name in /v1/models/NAME of --export_dir's model.")
    api_key_file: str | None = option(
        None, "Answer only those who send a key from this file.", path=True
    )
    allowed_hosts: tuple[str, ...] = option(
        (), "Host names that clients may use. On loopback, others get 403."
    )
    cors_origins: tuple[str, ...] = option(
        (), "Web pages that may call the server from a browser, as in https://example.org."
    )
    access_log: str | None = option(
        None,
        "Append a line of JSON for each request to this file; - is standard output.",
        path=True,
        output=True,
    )
    max_body_bytes: int = option(
        4 * 2**20, "Refuse a larger request with 413.", minimum=1, topic="Limits"
    )
    max_request_tokens: int = option(
        2**18, "Refuse with 413 a request whose tokens × beam size exceed this.", minimum=1
    )
    max_text_characters: int = option(
        250_000, "Refuse with 413 more text than this to split into sentences.", minimum=1
    )
    max_batch_rows: int = option(32, "Merge requests up to this many rows.", minimum=1)
    max_batch_tokens: int = option(
        8192, "Merge requests up to this many tokens × beam, padding included.", minimum=1
    )
    max_queued_rows: int = option(
        1024,
        "The most rows in a request. One that would wait behind this many gets 503.",
        minimum=1,
    )
    linger_ms: float = option(
        2.0,
        "A batch that is smaller than the last waits this long for each further request.",
        minimum=0,
    )
    timeout_seconds: float = option(
        120.0, "Give up on a request with 504 after this long.", minimum=0.01
    )
    shutdown_seconds: float = option(
        25.0, "After SIGTERM, requests have this long to finish.", minimum=0, maximum=86_400
    )
    poll_seconds: float = option(1.0, "How often to look for a new version.", minimum=0.01)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.host:
            raise InputError("--host is empty. For every interface, say --host=0.0.0.0.")
        if not MODEL_NAME.fullmatch(self.model_name):
            raise InputError("--model_name may hold only letters, digits, '_', '.' and '-'.")
        for name in self.allowed_hosts:
            if not _HOST.fullmatch(name):
                raise InputError(
                    "--allowed_hosts takes names without a port, as in mt.example.org,"
                    f" not {name!r}."
                )
        for origin in self.cors_origins:
            if not _ORIGIN.fullmatch(origin):
                raise InputError(
                    f"--cors_origins names each origin in lower case and without a path, as in"
                    f" https://example.org or http://localhost:3000, not {origin!r}."
                )
