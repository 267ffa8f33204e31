"""Progress on standard error: a bar at a terminal, and a plain line now and then in a log."""

import logging
import sys
from typing import Any

from tqdm import tqdm

_LOG_SECONDS = 30


class _Lines:
    """Makes a line of each redraw of a bar."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def progress_bar(description: str, **options: Any) -> tqdm:
    """Returns a bar, which shows only if the package logs at the level INFO."""
    hidden = not logging.getLogger("keras_deepnmt").isEnabledFor(logging.INFO)
    if sys.stderr.isatty():
        place: dict[str, Any] = {"dynamic_ncols": True, "delay": 0.5}
    else:
        place = {
            "file": _Lines(),
            "ncols": 0,
            "mininterval": _LOG_SECONDS,
            "maxinterval": 3600,
            "delay": 1,
            "miniters": 0,
        }
    return tqdm(desc=description, disable=hidden, leave=False, **place, **options)
