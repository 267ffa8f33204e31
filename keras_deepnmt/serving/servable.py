"""A loaded export, and the watch for a newer one."""

import asyncio
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2

from keras_deepnmt import devices
from keras_deepnmt.errors import InputError
from keras_deepnmt.serving.warmup import read_warmup
from keras_deepnmt.storage import exports

log = logging.getLogger(__name__)


class Servable:
    """One version of an export, run through its own signatures and warmed up.

    Attributes:
        inputs: for each signature, whether each of its inputs is text (`str`) or a number (`int`).
        signature_defs: the signatures as TensorFlow Serving's metadata shows them.
    """

    def __init__(self, version: int, folder: Path) -> None:
        self.version = version
        try:
            saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
            self._loaded = tf.saved_model.load(str(folder))
            for signature, inputs in read_warmup(folder):
                self.run(signature, inputs)
        except Exception as error:  # TensorFlow has no one error for a damaged SavedModel.
            raise InputError(f"Cannot load the export {folder}: {error!s:.200}") from None
        self.signature_defs = {
            name: json_format.MessageToDict(
                definition,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
            )
            for name, definition in saved.meta_graphs[0].signature_def.items()
        }
        self.inputs = {
            name: {
                key: str if spec.dtype == tf.string else int
                for key, spec in function.structured_input_signature[1].items()
            }
            for name, function in self._loaded.signatures.items()
        }

    def run(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Runs a signature."""
        function = self._loaded.signatures[signature]
        specs = function.structured_input_signature[1]
        tensors = {name: tf.constant(value, specs[name].dtype) for name, value in inputs.items()}
        with devices.on_one_thread():
            return {name: tensor.numpy() for name, tensor in function(**tensors).items()}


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
