"""Opens one version of an export, and imports TensorFlow only if its format needs it."""

import gc
from collections.abc import Callable
from pathlib import Path

from keras_deepnmt.inference.loading import open_runtime
from keras_deepnmt.serving.litert import LiteRTServable
from keras_deepnmt.serving.servable import Servable
from keras_deepnmt.storage import exports


def load_version(folder: Path, start_tensorflow: Callable[[], None]) -> Servable:
    """Returns the export in `folder`, warm."""
    gc.collect()  # A retired version is held by reference cycles.
    record = exports.read_record(folder)
    if record.format == "litert":
        return LiteRTServable(open_runtime(folder)[0], record)
    start_tensorflow()
    from keras_deepnmt.serving.saved_model import SavedModelServable

    return SavedModelServable(folder, record)
