"""The names and shapes of a model's weights, without the memory for them."""

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.named import planning
from keras_deepnmt.model.levels import CellClass
from keras_deepnmt.model.network import Network


def weight_shapes(
    config: ModelConfig, source_size: int, target_size: int, cell: CellClass | None = None
) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each weight, by name."""
    with planning(), initializers.seeded(None, "glorot"):
        network = Network(config, source_size, target_size, cell)
    return {name: tuple(weight.shape) for name, weight in network.named_weights().items()}
