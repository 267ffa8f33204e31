"""The options of the local server."""

import dataclasses
import re

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServerConfig(Options):
    """Where the local server listens, and its limits."""

    host: str = option("127.0.0.1", "The address to listen on. There is no authentication.")
    port: int = option(8501, "The port; 0 takes a free one.", minimum=0, maximum=65_535)
    model_name: str = option("deepnmt", "The model's name in /v1/models/NAME.")
    max_body_bytes: int = option(4 * 2**20, "Refuse a larger request with 413.", minimum=1)
    max_batch_rows: int = option(32, "Merge requests up to this many rows.", minimum=1)
    max_queued_rows: int = option(
        1024, "Refuse requests with 503 while this many rows wait.", minimum=1
    )
    linger_ms: float = option(
        2.0, "A batch that has room starts once no request has come for this long.", minimum=0
    )
    poll_seconds: float = option(1.0, "How often to look for a new version.", minimum=0.01)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.host:
            raise InputError("--host is empty. For every interface, say --host=0.0.0.0.")
        if not re.fullmatch(r"\w[\w.-]*", self.model_name, re.ASCII):
            raise InputError("--model_name may hold only letters, digits, '_', '.' and '-'.")
