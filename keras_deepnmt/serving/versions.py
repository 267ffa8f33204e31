"""Keeps the right versions of a model loaded while its folder changes."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.serving.model_config import ModelSource
from keras_deepnmt.serving.servable import Servable
from keras_deepnmt.storage import exports

log = logging.getLogger(__name__)


class _Attempt(NamedTuple):
    """The last try at loading a version."""

    files: frozenset[object]
    error: str  # "" if it loaded


class Model:
    """Holds the highest versions that load. Requests keep the version that they began with.

    Attributes:
        served: by version, the highest first. It is never empty, and is replaced, not changed.
    """

    def __init__(self, source: ModelSource, load: Callable[[Path], Servable]) -> None:
        self.name, self.labels = source.name, source.labels
        self._source, self._load = source, load
        self.served: dict[int, Servable] = {}
        self._attempts: dict[int, _Attempt] = {}
        self.refresh()
        if not self.served:
            if self._attempts:
                raise InputError(f"No version under {source.folder} can be loaded.")
            if source.specific is not None:
                raise InputError(f"{source.folder} holds none of the specific versions named.")
            raise InputError(f"{source.folder} holds no export; make one with deepnmt export.")

    @property
    def newest(self) -> Servable:
        """The highest version that is served."""
        return next(iter(self.served.values()))

    def status(self) -> list[dict[str, Any]]:
        """Describes, as TensorFlow Serving does, the served versions and then those that failed."""
        served = self.served
        errors = {version: each.error for version, each in self._attempts.items() if each.error}
        return [
            {
                "version": str(version),
                "state": "AVAILABLE" if version in served else "END",
                "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
            }
            for version, error in (dict.fromkeys(served, "") | errors).items()
        ]

    def refresh(self) -> None:
        """Loads what is new or has changed. If nothing loads, what was served stays."""
        served: dict[int, Servable] = {}
        attempts: dict[int, _Attempt] = {}
        for version, folder in sorted(self._folders().items(), reverse=True):
            if len(served) == self._source.latest:
                break
            files, servable = _files(folder), self.served.get(version)
            attempt = self._attempts.get(version)
            if attempt is None or attempt.files != files:
                try:
                    servable, attempt = self._load(folder), _Attempt(files, "")
                except Exception as error:  # Neither runtime has one error for a damaged file.
                    attempt = _Attempt(files, f"{' '.join(str(error).split()):.300}" or repr(error))
                    log.warning("Cannot load the export %s: %s", folder, attempt.error)
            attempts[version] = attempt
            if servable:
                served[version] = servable
        for version, servable in served.items():
            if self.served and servable is not self.served.get(version):
                log.info("Now serving version %d of %s.", version, self.name)
        self.served, self._attempts = served or self.served, attempts

    def _folders(self) -> dict[int, Path]:
        folder, specific = self._source.folder, self._source.specific
        if (folder / exports.RECORD).is_file():
            return {int(folder.name) if folder.name.isdecimal() else 1: folder}
        found = exports.versions(folder)
        return {v: path for v, path in found.items() if specific is None or v in specific}


def _files(folder: Path) -> frozenset[object]:
    """Changes with any write, even one that keeps the sizes and the modification times."""
    files: set[object] = set()
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):  # It may be gone already.
            status = path.stat()
            files.add((path, status.st_ino, status.st_size, status.st_ctime_ns))
    return frozenset(files)
