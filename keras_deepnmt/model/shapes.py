"""The names and shapes of a model's weights, without the memory for them."""

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers.part import planning
from keras_deepnmt.model.model import TranslationModel


def weight_shapes(
    config: ModelConfig, source_size: int, target_size: int
) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each weight, by name."""
    with planning():
        model = TranslationModel(config, source_size, target_size)
    return {name: tuple(weight.shape) for name, weight in model.named_weights().items()}
