"""The GRU block, of which every cell is a chain."""

from typing import Any, Literal, NamedTuple

import numpy as np
from keras import ops

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.named import NamedLayer
from keras_deepnmt.layers.projection import Projection

Kind = Literal["input", "transition", "context", "conditional_transition"]


class Terms(NamedTuple):
    """X, for an input that was multiplied ahead of the loop."""

    gates: Any  # [..., 2 * units]
    candidate: Any  # [..., units]


class GRUBlock(NamedLayer):
    """One GRU update of a state h, from an input term X and a state term S.

        [r, z] = sigmoid(X_gates + S_gates)
        h'     = z ⊙ h + (1 − z) ⊙ tanh(X_candidate + r ⊙ S_candidate)

    The original has four kinds, which differ in where the bias goes:

        kind                      X            S
        input                     N(xW + b)    N(hU)
        transition                b            N(hU)
        context                   N(cW)        N(hU + b)
        conditional_transition    0            N(hU + b)

    Args:
        carry_bias: is added to z's initial bias, so that a new block mostly passes h on.
    """

    def __init__(
        self,
        kind: Kind,
        units: int,
        layer_norm: bool,
        kernel_initializer: Any = None,
        recurrent_initializer: Any = None,
        bias_initializer: Any = None,
        carry_bias: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kind = kind
        self.units = units
        self.layer_norm = layer_norm
        self.kernel_initializer = kernel_initializer
        self.recurrent_initializer = recurrent_initializer
        self.bias_initializer = bias_initializer
        self.carry_bias = carry_bias
        self.recurrent_activation = ops.sigmoid

    def build(self, input_shape: tuple[int, ...]) -> None:
        units, norm, bias = self.units, self.layer_norm, self.bias_initializer
        widths = (2 * units, units)
        by_gate = initializers.matrix(units, units, units)
        if self.kind == "input":
            kernel, near_zero = self.kernel_initializer or by_gate, initializers.input_bias
            term = Projection(widths, True, norm, kernel, bias or near_zero, name="input")
            self.input_term = self.add(term, input_shape[-1])
        elif self.kind == "context":
            term = Projection(widths, False, norm, self.kernel_initializer, name="input")
            self.input_term = self.add(term, input_shape[-1])
        elif self.kind == "transition":
            shape = (3 * units,)
            self.bias = self.add_weight(name="bias", shape=shape, initializer=bias or "zeros")
        biased = self.kind in ("context", "conditional_transition")
        kernel = self.recurrent_initializer or by_gate
        self.state_term = self.add(
            Projection(widths, biased, norm, kernel, bias, name="state"), units
        )
        if self.carry_bias:
            # A bias inside the norm would be normalised away, so there it goes into β.
            owner = self.state_term if biased else self
            outer = self.state_term.norms[0].beta if norm else owner.bias
            update_gate = np.arange(outer.shape[0]) // units == 1
            outer.assign_add((self.carry_bias * update_gate).astype(outer.dtype))

    def call(self, state: Any, inputs: Any = None) -> Any:
        """Updates `state`, [batch, units], from `inputs`, [batch, input] or `Terms`, if any."""
        gates, from_state = self.state_term(state)
        x = self._input_terms(inputs)
        if x is not None:
            gates = ops.add(gates, x.gates)
        reset, update = ops.split(self.recurrent_activation(gates), 2, axis=1)
        candidate = reset * from_state
        if x is not None:
            candidate = ops.add(candidate, x.candidate)
        candidate = ops.tanh(candidate)
        return candidate + update * (state - candidate)

    def _input_terms(self, inputs: Any) -> Terms | None:
        if self.kind == "transition":
            return Terms(*ops.split(self.bias, [2 * self.units]))
        if inputs is None or isinstance(inputs, Terms):
            return inputs
        return Terms(*self.input_term(inputs))
