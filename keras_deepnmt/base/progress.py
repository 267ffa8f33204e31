"""Progress on standard error: a bar at a terminal, and a plain line now and then in a log."""

import logging
import os
import sys
import time
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:  # Importing it takes a fifth of the time to a LiteRT export's first translation.
    from tqdm import tqdm

_LOG_SECONDS = 30


class _Lines:
    """Makes a line of each redraw of a bar."""

    def write(self, text: str) -> None:
        if text.strip():
            show(text.strip(), timestamped=True)

    def flush(self) -> None:
        pass


def show(line: str, timestamped: bool = False) -> None:
    """Writes a line to standard error. If nobody reads that any more, the work still goes on."""
    from tqdm import tqdm

    try:
        tqdm.write(time.strftime("%Y-%m-%d %H:%M:%S ") * timestamped + line, file=sys.stderr)
    except OSError:  # A closed pipe, a terminal that hung up, or a log on a full disk.
        discard(sys.stderr)


def discard(stream: IO[str]) -> None:
    """Redirects a standard stream to the null device."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def progress_bar(description: str, hidden: bool = False, **options: Any) -> "tqdm":
    """Returns a bar, which shows only if the package logs at the level INFO."""
    from tqdm import tqdm

    hidden |= not logging.getLogger("keras_deepnmt").isEnabledFor(logging.INFO)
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
