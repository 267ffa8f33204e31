"""The requests that a server runs on a new version before it takes traffic."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_deepnmt.storage.exports import EXTRA

_FILE = f"{EXTRA}/tf_serving_warmup_requests"
_TEXT = ["This is a test.", "So is this."]
_REQUESTS: dict[str, dict[str, list[str] | list[int]]] = {
    "serving_default": {"text": _TEXT},
    "n_best": {"text": _TEXT, "beam_size": [2, 3]},
    "score": {"source": _TEXT, "target": _TEXT},
    "align": {"text": _TEXT},
    "translate_text": {"text": [" ".join(_TEXT)]},
}


def write_warmup(folder: Path) -> None:
    """Writes one request for each signature, where TensorFlow Serving looks for them."""
    with tf.io.TFRecordWriter(str(folder / _FILE)) as writer:
        for signature, inputs in _REQUESTS.items():
            entry = prediction_log_pb2.PredictionLog()
            entry.predict_log.request.model_spec.signature_name = signature
            for name, values in inputs.items():
                entry.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(values))
            writer.write(entry.SerializeToString())


def read_warmup(folder: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Yields each warm-up request's signature and inputs."""
    if (folder / _FILE).is_file():
        for record in tf.compat.v1.io.tf_record_iterator(str(folder / _FILE)):
            request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
            inputs = {name: tf.make_ndarray(proto) for name, proto in request.inputs.items()}
            yield request.model_spec.signature_name, inputs
