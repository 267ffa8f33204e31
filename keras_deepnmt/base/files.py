"""Writes files and folders so that a reader sees the old state or the new one, never a part."""

import contextlib
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from keras_deepnmt.base.errors import InputError

PathLike = str | os.PathLike[str]
_PARTIAL = ".partial-"
# What a shell or a system puts into a folder that was made for a command.
_HARMLESS = (".*", "*.log", "*.out", "*.err", "log", "log.txt", "lost+found")


@contextlib.contextmanager
def atomic_file(path: PathLike, mode: str = "wb") -> Iterator[IO[Any]]:
    """Opens a file that takes the place of `path` if the block ends without an error."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "\n"}
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe is never replaced.
        with open(path, mode, **text) as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    partial = _partial_name(target)
    try:
        with open(partial, mode, **text) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
        _sync(target.parent)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yields a folder that becomes `path` if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} already exists and is not an empty folder.")
    # A shell's working folder, or a container's volume, cannot be swapped for another.
    in_place = target.exists() and (target.samefile(os.curdir) or target.is_mount())
    with staging_folder(target / "content" if in_place else target) as partial:
        yield partial
        for entry in list(partial.iterdir()) if in_place else [partial]:
            publish(entry, target / entry.name if in_place else target)


@contextlib.contextmanager
def staging_folder(beside: Path) -> Iterator[Path]:
    """Yields a hidden folder next to `beside`, and then removes it unless it was published."""
    partial = _partial_name(beside)
    partial.mkdir(parents=True)
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def publish(partial: Path, target: Path) -> None:
    """Gives a finished staging folder its real name. Fails if that is a folder with content."""
    for entry in (*partial.rglob("*"), partial):
        _sync(entry)
    partial.rename(target)
    _sync(target.parent)


def require_vacant(folder: Path, flag: str, ours: Iterable[str] = ()) -> None:
    """Refuses a folder with anything in it but hidden files, logs, and names that match `ours`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--{flag}={folder} is a file, not a folder.")
    for entry in sorted(folder.glob("*")):
        if not any(map(entry.match, (*_HARMLESS, *ours))):
            raise InputError(
                f"--{flag}={folder} holds files that are not this command's, such as {entry.name}."
                " Name a new or empty folder."
            )


def refuse_overwriting(outputs: Mapping[str, str | None], inputs: Iterable[str]) -> None:
    """Refuses an output, given under its flag's name, that is also an input."""
    for (flag, output), source in itertools.product(outputs.items(), inputs):
        exist = output and os.path.isfile(output) and os.path.isfile(source)
        if exist and os.path.samefile(output or "", source):
            raise InputError(f"--{flag}={output} would overwrite an input. Name another file.")


def remove_partial(folder: Path) -> None:
    """Removes what a killed writer left in `folder`. The caller must be its only writer."""
    for entry in folder.glob(f"{_PARTIAL}*"):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _partial_name(target: Path) -> Path:
    return target.with_name(f"{_PARTIAL}{secrets.token_hex(6)}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
