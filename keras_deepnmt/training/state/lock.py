"""Lets one trainer at a time write a model folder, and only one that is new, empty or a run's."""

import contextlib
import errno
import fcntl
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import remove_partial, require_vacant
from keras_deepnmt.storage.folder import CACHE, CHECKPOINTS, WEIGHTS, checkpoints
from keras_deepnmt.storage.metadata import CONFIG, LEXICON, PROFILES, read_versioned

_LOCK = ".lock"
_FIRST_WRITTEN: tuple[str, ...] = (
    CACHE,
    "source.model",
    "target.model",
    "source.json",
    "target.json",
    LEXICON,
)
_FIRST_WRITTEN += tuple(f"{name}.json" for name in PROFILES)


@contextlib.contextmanager
def locked_folder(folder: Path, own_files: Sequence[str] = ()) -> Iterator[None]:
    """Makes and locks the model folder. If the run fails to start, it leaves nothing behind.

    The folder must be a run's, or hold nothing but the caller's `own_files`.
    """
    if (folder / CONFIG).exists():
        _check_is_a_run(folder)
    else:  # A run that was killed as it started has left its lock, and perhaps more.
        leftovers = _FIRST_WRITTEN if (folder / _LOCK).exists() else ()
        require_vacant(folder, "model_dir", (*own_files, *leftovers))
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    had_cache = (folder / CACHE).exists()
    with _locked(folder):
        try:
            for place in (folder, folder / CHECKPOINTS, folder / CACHE):
                remove_partial(place)
            yield
        finally:
            if not (folder / CONFIG).exists():
                if not had_cache:
                    shutil.rmtree(folder / CACHE, ignore_errors=True)
                (folder / _LOCK).unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    for path in made:
                        path.rmdir()


def _check_is_a_run(folder: Path) -> None:
    """Weights are never trained over unless the run that made them can go on."""
    origin = read_versioned(folder / CONFIG).get("origin")
    advice = f"To go on from it, train into a new folder with --init_from={folder}."
    if not isinstance(origin, dict) or "corpora" not in origin:
        raise InputError(f"{folder} holds a model that was not trained there. {advice}")
    if (folder / WEIGHTS).exists() and not checkpoints(folder):
        raise InputError(f"{folder} holds a model, but no checkpoint to resume from. {advice}")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Holds the folder's lock. The system lets go of it when a process ends, however it ends."""
    with open(folder / _LOCK, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            raise InputError(f"{folder} is locked: another process is training in it.") from None
        yield
