"""Named arrays in an `.npz` file: written atomically, checksummed, and read without pickle."""

import contextlib
import io
import json
import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file

Shapes = Mapping[str, tuple[int, ...]]
_RECORD = "record.json"


class DamagedFileError(InputError):
    """A file of weights that is corrupt, or does not fit its model."""


def write_arrays(path: Path, arrays: Iterable[tuple[str, Any]], record: Any = None) -> None:
    """Writes arrays one at a time, with `record` as JSON. The zip format adds a CRC-32 to each."""
    with atomic_file(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
        if record is not None:
            archive.writestr(_RECORD, json.dumps(record, indent=1))


class ArrayFile(contextlib.AbstractContextManager["ArrayFile"]):
    """An open `.npz` file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        with self._reading():
            self._archive = zipfile.ZipFile(path)
        self.names = {name[:-4] for name in self._archive.namelist() if name.endswith(".npy")}

    def __exit__(self, *_: object) -> None:
        self._archive.close()

    def record(self) -> dict[str, Any]:
        """Returns the JSON that was stored with the arrays."""
        with self._reading(), self._archive.open(_RECORD) as member:
            return dict(json.loads(member.read(2**26)))

    def read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Returns the floating-point array `name`, which must have `shape`, as float32."""
        if name not in self.names:
            raise DamagedFileError(f"{self.path} lacks the array {name}.")
        with self._reading():
            content = self._archive.read(f"{name}.npy")  # This verifies the checksum.
            try:
                array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
            except MemoryError as error:  # NumPy's says what it asked for.
                if math.prod(getattr(error, "shape", ())) > len(content):
                    raise ValueError(f"{name} claims more values than it holds") from None
                raise
        if array.shape != shape or array.dtype.kind != "f":
            raise DamagedFileError(
                f"{self.path}: {name} is {array.dtype} of shape {list(array.shape)},"
                f" but the model needs floats of shape {list(shape)}."
            )
        return array.astype(np.float32, copy=False)

    def has_group(self, group: str) -> bool:
        """Returns whether any array is named `group/…`."""
        return any(name.startswith(f"{group}/") for name in self.names)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, PermissionError):
            raise
        except Exception as error:  # Damage surfaces as a dozen kinds, from zip, zlib and NumPy.
            raise DamagedFileError(
                f"{self.path} is damaged or not an .npz file ({error!s:.80})."
            ) from None
