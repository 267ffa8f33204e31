"""A SavedModel, run in a session as TensorFlow Serving runs it."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers its operations)
from google.protobuf import json_format

from keras_deepnmt.exporting.warmup import read_warmup
from keras_deepnmt.inference import streams
from keras_deepnmt.serving.servable import Row, Servable
from keras_deepnmt.storage import exports

# The outputs that say how far a row's own part of a padded output goes, along each axis.
_EXTENTS = {
    "token_log_probs": ("length",),
    "source_pieces": ("source_length",),
    "target_pieces": ("target_length",),
    "attention": ("target_length", "source_length"),
}
_decoded = np.frompyfunc(lambda text: text.decode(errors="replace"), 1, 1)


class SavedModelServable(Servable):
    """Loads the export in `folder`, and warms it up."""

    def __init__(self, folder: Path, record: exports.ExportRecord) -> None:
        spec = exports.read_spec(folder)
        super().__init__(record, spec.source, spec.target)
        self.streams = streams.count()
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=streams.session_config())
        with self._session.graph.as_default():
            loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        self._signatures = copy.deepcopy(dict(loaded.signature_def))
        self.signature_defs = {
            name: json_format.MessageToDict(
                definition,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
            )
            for name, definition in self._signatures.items()
        }
        for signature, inputs in read_warmup(folder):
            self._run(signature, inputs)

    def run(self, signature: str, rows: Sequence[Row]) -> list[Row]:
        inputs = {name: [_encoded(row[name]) for row in rows] for name in rows[0]}
        outputs = {
            name: _decoded(array) if array.dtype == object else array
            for name, array in self._run(signature, inputs).items()
        }
        return [_own_part(outputs, index) for index in range(len(rows))]

    def _run(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        definition = self._signatures[signature]
        return self._session.run(
            {name: tensor.name for name, tensor in definition.outputs.items()},
            {definition.inputs[name].name: values for name, values in inputs.items()},
        )


def _encoded(value: str | int) -> bytes | int:
    return value.encode(errors="replace") if isinstance(value, str) else value


def _own_part(outputs: Mapping[str, np.ndarray], index: int) -> Row:
    """Without this, one request's long row would swell the answers of those batched with it."""
    row = {name: array[index] for name, array in outputs.items()}
    for name in _EXTENTS.keys() & row.keys():
        row[name] = row[name][tuple(slice(row[extent]) for extent in _EXTENTS[name])].copy()
    return row
