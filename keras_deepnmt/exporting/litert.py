"""Converts the inference graph to a LiteRT file of built-in operations.

The cells and the search are those of every other path.
"""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from tensorflow.lite.python.convert_phase import ConverterError

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.search import NO_THRESHOLD
from keras_deepnmt.exporting.litert_layers import SliceLoop, litert_copy
from keras_deepnmt.inference.graph import InferenceGraph, Settings, Tokens
from keras_deepnmt.inference.shortlist import Shortlist
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.saved_weights import variables

_BATCH, _ROW = (tf.TensorSpec([rows, None], tf.int32) for rows in (None, 1))
_INT, _FLOAT, _BOOL = (tf.TensorSpec([], kind) for kind in (tf.int32, tf.float32, tf.bool))
_BOTH = {
    "source": _BATCH,
    "beam_size": _INT,
    "length_penalty": _FLOAT,
    "min_length": _INT,
    "max_length": _INT,
    "suppress_unk": _BOOL,
}
_SEARCH = {"loop_penalty": _FLOAT, "threshold": _FLOAT}
_SAMPLE = {"keys": tf.TensorSpec([None], tf.int32), "temperature": _FLOAT, "top_k": _INT}


def write_litert(
    folder: Path, models: Sequence[TranslationModel], int8: bool, shortlist: Shortlist | None
) -> None:
    """Writes the graph, with its weights, beside an export's record."""
    graph = InferenceGraph([litert_copy(model, int8) for model in models], SliceLoop())

    def search(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        source, keys = _tokens(inputs["source"]), inputs.get("keys")
        given = {"loop_penalty": 0.0, "threshold": NO_THRESHOLD} | inputs
        settings = Settings._make(map(given.get, Settings._fields))
        slots = tf.fill(tf.shape(source.lengths), inputs["beam_size"])
        return graph.translate(source, slots, settings, keys=keys, shortlist=shortlist)._asdict()

    def sample(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return search(**inputs)

    def score(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        return graph.score(_tokens(source), _tokens(target))._asdict()

    root = tf.Module()
    root.weights = variables(models)
    signatures = {
        search: _BOTH | _SEARCH,
        sample: _BOTH | _SAMPLE,
        score: {"source": _ROW, "target": _ROW},
    }
    if sum(model.count_params() for model in models) > exports.MOST_WEIGHTS_TO_SAMPLE:
        del signatures[sample]
    functions = [
        tf.function(function, autograph=False).get_concrete_function(**inputs)
        for function, inputs in signatures.items()
    ]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(functions, root)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    try:
        converted = converter.convert()
    except ConverterError as error:  # A user's layer may do anything.
        lacking = sorted(set(re.findall(r"'(tf\.\w+)' op is neither", str(error))))
        cause = f"it has no operation for {', '.join(lacking)}" if lacking else f"{error!s:.300}"
        if "tf.StridedSlice" in lacking:
            cause += " (in place of `x[:, None]`, write `ops.expand_dims(x, 1)`)"
        raise InputError(f"LiteRT cannot run this model: {cause}. A SavedModel can.") from None
    (folder / exports.LITERT_GRAPH).write_bytes(_compacted(converted))


class _SharingBuilder(flatbuffers.Builder):
    """Writes equal arrays once, such as the shapes and scales that the signatures share."""

    def __init__(self) -> None:
        super().__init__()
        self._offsets: dict[tuple[str, bytes], int] = {}

    def CreateNumpyVector(self, x: np.ndarray) -> int:
        key = x.dtype.str, hashlib.sha256(x.tobytes()).digest()
        if key not in self._offsets:
            self.Prep(16 if x.dtype == np.uint8 else 1, x.nbytes)  # Weights must be aligned.
            self._offsets[key] = super().CreateNumpyVector(x)
        return self._offsets[key]


def _compacted(converted: bytes) -> bytes:
    """Returns the file without its tensors' names and its repeats, a fifth of a small model's."""
    content, builder = schema.ModelT.InitFromPackedBuf(converted), _SharingBuilder()
    for subgraph in content.subgraphs:
        for tensor in subgraph.tensors:
            tensor.name = b""
    builder.Finish(content.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _tokens(ids: tf.Tensor) -> Tokens:
    """Rows are padded with -1."""
    return Tokens(tf.maximum(ids, 0), tf.reduce_sum(tf.cast(ids >= 0, tf.int32), 1))
