"""Lets one trainer at a time write a model folder."""

import contextlib
import errno
import fcntl
from collections.abc import Iterator
from pathlib import Path

from keras_deepnmt.base.errors import InputError

LOCK = ".lock"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder's lock. The system lets go of it when a process ends, however it ends."""
    with open(folder / LOCK, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            raise InputError(f"{folder} is locked: another process is training in it.") from None
        yield
