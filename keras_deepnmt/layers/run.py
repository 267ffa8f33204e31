"""What one pass through the layers uses: values of the weights, and dropout masks."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from keras_deepnmt.layers.operation import Operation, Tensors


@dataclasses.dataclass(frozen=True)
class Run:
    """One pass through the layers.

    Layers state the equations and take all else from here. That is how training, scoring and
    search share one statement of them.

    Attributes:
        values: the tensor that stands for each weight, by the weight's `id`.
        masks: scaled dropout masks, [batch, width], by the `id` of the layer that applies them.
        differentiable: whether operations use their own gradients.
        recorder: runs operations instead, inside a loop that differentiates them itself.
    """

    values: Mapping[int, tf.Tensor]
    masks: Mapping[int, tf.Tensor] = dataclasses.field(default_factory=dict)
    differentiable: bool = False
    recorder: Callable[..., Tensors] | None = None

    @classmethod
    def reading(cls, layer: keras.layers.Layer, differentiable: bool = False) -> "Run":
        """Returns a run without dropout on the present weights of `layer`."""
        values = {id(weight): tf.convert_to_tensor(weight) for weight in layer.weights}
        return cls(values, differentiable=differentiable)

    def __getitem__(self, weight: keras.Variable) -> tf.Tensor:
        return self.values[id(weight)]

    def mask(self, layer: keras.layers.Layer) -> tf.Tensor | None:
        """Returns the layer's dropout mask, if it has one."""
        return self.masks.get(id(layer))

    def drop(self, layer: keras.layers.Layer, x: tf.Tensor) -> tf.Tensor:
        """Applies the layer's dropout mask to [..., batch, width]."""
        mask = self.mask(layer)
        return x if mask is None else x * mask

    def do(self, operation: Operation, *inputs: Any) -> list[tf.Tensor]:
        """Returns the outputs of `operation`."""
        if self.recorder:
            return list(self.recorder(operation, *inputs))
        if self.differentiable:
            return list(operation.differentiable(*inputs))
        return list(operation.forward(*inputs)[0])
