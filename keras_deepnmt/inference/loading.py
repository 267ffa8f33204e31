"""Chooses the runtime for whatever `--model` names."""

from collections.abc import Sequence

from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.runtime import Runtime


def open_runtime(paths: PathLike | Sequence[PathLike]) -> tuple[Runtime, SearchConfig]:
    """Returns a runtime for the model or ensemble at `paths`, and its search defaults."""
    from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
    from keras_deepnmt.storage.loading import load_models

    members, defaults = load_models(paths)
    return TensorFlowRuntime(members), defaults
