"""A loaded export, and the watch for a newer one."""

import asyncio
import copy
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers its operations)
from google.protobuf import json_format

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.exporting.warmup import read_warmup
from keras_deepnmt.inference import streams
from keras_deepnmt.storage import exports

log = logging.getLogger(__name__)


class Servable:
    """One version of an export, loaded into a session as TensorFlow Serving does, and warmed up.

    Attributes:
        inputs: for each signature, whether each of its inputs is text (`str`) or a number (`int`).
        signature_defs: the signatures as TensorFlow Serving's metadata shows them.
    """

    def __init__(self, version: int, folder: Path) -> None:
        self.version = version
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=streams.session_config())
        try:
            with self._session.graph.as_default():
                loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
            self._signatures = copy.deepcopy(dict(loaded.signature_def))
            for signature, inputs in read_warmup(folder):
                self.run(signature, inputs)
        except Exception as error:  # TensorFlow has no one error for a damaged SavedModel.
            reason = " ".join(str(error).split())
            raise InputError(f"Cannot load the export {folder}: {reason:.200}") from None
        self.signature_defs = {
            name: json_format.MessageToDict(
                definition,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
            )
            for name, definition in self._signatures.items()
        }
        self.inputs = {
            name: {key: str if x.dtype == tf.string else int for key, x in each.inputs.items()}
            for name, each in self._signatures.items()
            if each.inputs
        }

    def run(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Runs a signature."""
        definition = self._signatures[signature]
        return self._session.run(
            {name: tensor.name for name, tensor in definition.outputs.items()},
            {definition.inputs[name].name: values for name, values in inputs.items()},
        )


class NewestVersion:
    """Holds the highest version under a folder. Requests keep the version that they began with."""

    def __init__(self, export_dir: Path) -> None:
        self._export_dir = export_dir
        self._failed: object = None
        versions = self._versions()
        if not versions:
            raise InputError(f"{export_dir} holds no export; make one with deepnmt export.")
        self.servable = Servable(max(versions), versions[max(versions)])

    async def watch(self, seconds: float) -> None:
        """Moves to the highest version whenever that changes, once it is loaded and warm."""
        while True:
            await asyncio.sleep(seconds)
            try:
                await asyncio.to_thread(self._refresh)
            except (InputError, OSError) as error:
                log.warning("%s Still serving version %d.", error, self.servable.version)

    def _versions(self) -> dict[int, Path]:
        folder = self._export_dir
        if (folder / "saved_model.pb").is_file():
            return {int(folder.name) if folder.name.isdecimal() else 1: folder}
        return exports.versions(folder)

    def _refresh(self) -> None:
        versions = self._versions()
        version = max(versions, default=self.servable.version)
        if version == self.servable.version:
            return
        # A folder that is still being copied gets another try when it has changed.
        state = version, sorted((str(p), p.stat().st_size) for p in versions[version].rglob("*"))
        if state != self._failed:
            self._failed = state
            self.servable = Servable(version, versions[version])
            self._failed = None
            log.info("Now serving version %d.", version)
