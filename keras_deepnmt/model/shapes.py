"""The names and shapes of a model's weights, without the memory for them."""

import math

import keras

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.model.model import TranslationModel


def weight_shapes(
    config: ModelConfig, source_size: int, target_size: int
) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each weight, by name."""
    # In this scope Keras puts off allocation, and on leaving it would catch up on all it noted.
    with keras.StatelessScope(initialize_variables=False):
        model = TranslationModel(config, source_size, target_size)
        keras.src.backend.common.global_state.set_global_attribute("uninitialized_variables", [])
    return {name: tuple(weight.shape) for name, weight in model.named_weights().items()}


def parameter_count(shapes: dict[str, tuple[int, ...]]) -> int:
    """Returns the number of scalars in weights of these shapes."""
    return sum(math.prod(shape) for shape in shapes.values())
