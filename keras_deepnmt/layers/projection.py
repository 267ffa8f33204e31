"""A matrix multiplication with its dropout, bias and layer normalisation."""

import itertools
from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.devices import add_bias
from keras_deepnmt.layers.dropout import DropoutSite
from keras_deepnmt.layers.norm import NormWeights


class Projection(DropoutSite):
    """N(xW + b) for several matrices W at once: one multiplication, then a norm for each.

    Args:
        widths: the number of columns of each matrix.
        use_bias: whether there is a b.
        layer_norm: whether there is an N.
        initializer: draws the matrices side by side; by default each on its own.
        bias_initializer: draws b; by default zeros.
    """

    def __init__(
        self,
        widths: Sequence[int],
        use_bias: bool,
        layer_norm: bool,
        initializer: Any = None,
        bias_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(widths)
        self.use_bias = use_bias
        self.layer_norm = layer_norm
        self.initializer = initializer or initializers.matrix(*widths)
        self.bias_initializer = bias_initializer or "zeros"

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

    def call(self, x: Any, training: bool = False) -> list[Any]:
        """Maps [batch, input] or [time, batch, input] to [..., width] for each of `widths`."""
        terms = self.finish(self.product(x, training))
        if len(x.shape) == 2:
            return terms
        return [ops.reshape(term, (*ops.shape(x)[:2], term.shape[-1])) for term in terms]

    def product(self, x: Any, training: bool = False) -> Any:
        """Returns xW, [rows, sum of widths], with a row for each vector in `x`."""
        rows = self.drop(x, training)
        if len(x.shape) > 2:
            rows = ops.reshape(rows, (-1, self.input_size))
        return ops.matmul(rows, self.kernel)

    def finish(self, product: Any) -> list[Any]:
        """Maps xW to N(xW + b), [rows, width] for each of `widths`."""
        if self.use_bias:
            product = add_bias(product, self.bias)
        ends = list(itertools.accumulate(self.widths[:-1]))
        terms = list(ops.split(product, ends, axis=1)) if ends else [product]
        if not self.layer_norm:
            return terms
        return [norm(term) for norm, term in zip(self.norms, terms, strict=True)]
