"""Keeps the right versions of a model loaded while its folder changes."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.serving.servable import Servable
from keras_deepnmt.storage import exports

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Model:
    """A name to serve, and its highest versions that load. A request keeps the one it began with.

    Attributes:
        folder: holds the numbered versions, or is one itself.
        latest: how many are served, the highest first; None is all.
        specific: if given, no other version is served.
        labels: other names for versions.
        load: takes a version's folder.
        served: by version, the highest first. After `start` it is never empty.
        errors: why each version that was tried did not load.
    """

    name: str
    folder: Path
    latest: int | None = 1
    specific: frozenset[int] | None = None
    labels: Mapping[str, int] = dataclasses.field(default_factory=dict)
    load: Callable[[Path], Servable] = Servable.load
    served: Mapping[int, Servable] = dataclasses.field(default_factory=dict)
    errors: Mapping[int, str] = dataclasses.field(default_factory=dict)
    _tried: Mapping[int, frozenset[object]] = dataclasses.field(default_factory=dict)

    def start(self) -> "Model":
        """Loads the first versions, of which there must be one."""
        self.refresh()
        if self.served:
            return self
        if self.errors:
            raise InputError(f"No version under {self.folder} can be loaded.")
        if self.specific is not None:
            raise InputError(f"{self.folder} holds none of the specific versions named.")
        raise InputError(f"{self.folder} holds no export; make one with deepnmt export.")

    @property
    def newest(self) -> Servable:
        """The highest version that is served."""
        return next(iter(self.served.values()))

    def status(self) -> dict[int, dict[str, Any]]:
        """Describes, as TensorFlow Serving does, the served versions and then those that failed."""
        served = self.served
        return {
            version: {
                "version": str(version),
                "state": "AVAILABLE" if version in served else "END",
                "status": {"error_code": "UNKNOWN" if error else "OK", "error_message": error},
            }
            for version, error in {**dict.fromkeys(served, ""), **self.errors}.items()
        }

    def refresh(self) -> None:
        """Loads what is new or has changed. If nothing loads, what was served stays."""
        served: dict[int, Servable] = {}
        tried, errors = {}, {}
        for version, folder in sorted(self._folders().items(), reverse=True):
            if len(served) == self.latest:
                break
            tried[version], servable = _file_states(folder), self.served.get(version)
            if tried[version] != self._tried.get(version):
                try:
                    servable = self.load(folder)
                except Exception as error:  # Neither runtime has one error for a damaged file.
                    errors[version] = f"{' '.join(str(error).split()):.300}" or repr(error)
                    log.warning("Cannot load the export %s: %s", folder, errors[version])
            elif version in self.errors:
                errors[version] = self.errors[version]
            if servable:
                served[version] = servable
                if self.served and servable is not self.served.get(version):
                    log.info("Now serving version %d of %s.", version, self.name)
        # Other threads read these, so they are replaced and never changed.
        self.served, self.errors, self._tried = served or self.served, errors, tried

    def _folders(self) -> dict[int, Path]:
        if (self.folder / exports.RECORD).is_file():
            return {int(self.folder.name) if self.folder.name.isdecimal() else 1: self.folder}
        found = exports.versions(self.folder)
        return {v: path for v, path in found.items() if self.specific is None or v in self.specific}


def _file_states(folder: Path) -> frozenset[object]:
    """Changes with any write, even one that keeps the sizes and the modification times."""
    files: set[object] = set()
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):  # It may be gone already.
            status = path.stat()
            files.add((path, status.st_ino, status.st_size, status.st_ctime_ns))
    return frozenset(files)
