"""A matrix product with its dropout, bias and layer normalisation."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import tensorflow as tf

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.norm import Normalise, NormWeights
from keras_deepnmt.layers.operation import Operation, Tensors, column_sum, matmul, transpose
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.run import Run


class Projection(Part):
    """N(xW + b) for several matrices W at once: one product, then a norm for each.

    Args:
        widths: the number of columns of each matrix.
        use_bias: whether there is a b.
        layer_norm: whether there is an N.
        initializer: draws the fused kernel; by default each matrix on its own.
        bias_initializer: draws b.
    """

    def __init__(
        self,
        widths: Sequence[int],
        use_bias: bool,
        layer_norm: bool,
        initializer: Any = None,
        bias_initializer: Any = "zeros",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(widths)
        self.use_bias = use_bias
        self.layer_norm = layer_norm
        self.initializer = initializer or initializers.matrix(*widths)
        self.bias_initializer = bias_initializer

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_size = input_shape[-1]
        total = sum(self.widths)
        self.kernel = self.add_weight(
            name="kernel", shape=(self.input_size, total), initializer=self.initializer
        )
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias", shape=(total,), initializer=self.bias_initializer
            )
        self.norms = [
            self.add(NormWeights(name=f"norm_{number}"), width)
            for number, width in enumerate(self.widths, 1)
            if self.layer_norm
        ]

    def apply(self, x: tf.Tensor, run: Run) -> list[tf.Tensor]:
        """Maps [batch, input] or [time, batch, input] to one tensor per matrix."""
        if x.shape.rank == 2:
            return self._rows(x, run.mask(self), run)
        outputs = self._rows(tf.reshape(run.drop(self, x), [-1, self.input_size]), None, run)
        time, batch, _ = tf.unstack(tf.shape(x))
        return [tf.reshape(y, [time, batch, y.shape[-1]]) for y in outputs]

    def _rows(self, x: tf.Tensor, mask: tf.Tensor | None, run: Run) -> list[tf.Tensor]:
        bias = run[self.bias] if self.use_bias else None
        outputs = run.do(Product(self.widths), x, run[self.kernel], bias, mask)
        if not self.layer_norm:
            return outputs
        return [
            run.do(Normalise(), y, run[norm.gamma], run[norm.beta])[0]
            for norm, y in zip(self.norms, outputs, strict=True)
        ]


def _kernel_gradient(x: tf.Tensor, d_y: tf.Tensor) -> tf.Tensor:
    x, d_y = (tf.reshape(factor, [-1, tf.shape(factor)[-1]]) for factor in (x, d_y))
    return tf.matmul(transpose(x), d_y)


class Product(Operation):
    """(x, W, b, mask) → (x ⊙ mask) W + b, cut into `widths`. The last two may be None."""

    deferred = MappingProxyType({1: _kernel_gradient})

    def __init__(self, widths: Sequence[int]) -> None:
        self.widths = list(widths)

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        x, kernel, bias, mask = inputs
        if mask is not None:
            x *= mask
        y = matmul(x, kernel)
        if bias is not None:
            y = tf.nn.bias_add(y, bias)
        outputs = tf.split(y, self.widths, axis=1) if len(self.widths) > 1 else [y]
        return outputs, [x, kernel, bias, mask]

    def backward(self, saved: Tensors, *d_outputs: tf.Tensor) -> Tensors:
        x, kernel, bias, mask = saved
        d_y = tf.concat(d_outputs, 1) if len(d_outputs) > 1 else d_outputs[0]
        transposed = transpose(kernel)
        d_x = matmul(d_y, transposed)
        factors = tf.cast(x, transposed.dtype), tf.cast(d_y, transposed.dtype)
        d_bias = None if bias is None else column_sum(d_y)
        return [d_x if mask is None else d_x * mask, factors, d_bias, None]
