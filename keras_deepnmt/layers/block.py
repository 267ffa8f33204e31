"""The GRU block, of which every cell is a chain."""

from collections.abc import Sequence
from typing import Any, Literal

import tensorflow as tf

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.operation import Operation, Tensors, column_sum
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.layers.run import Run

Kind = Literal["input", "transition", "context", "conditional_transition"]


class GRUBlock(Part):
    """One GRU update of a state h, from an input term X and a state term S.

        [r, z] = sigmoid(X_gates + S_gates)
        h'     = z ⊙ h + (1 − z) ⊙ tanh(X_candidate + r ⊙ S_candidate)

    The original has four kinds, which differ in where the bias goes:

        kind                      X            S
        input                     N(xW + b)    N(hU)
        transition                b            N(hU)
        context                   N(cW)        N(hU + b)
        conditional_transition    0            N(hU + b)
    """

    def __init__(self, kind: Kind, units: int, layer_norm: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind = kind
        self.units = units
        self.layer_norm = layer_norm

    def build(self, input_shape: tuple[int, ...]) -> None:
        units = self.units
        widths = (2 * units, units)
        by_gate = initializers.matrix(units, units, units)
        if self.kind == "input":
            bias = initializers.input_bias
            term = Projection(widths, True, self.layer_norm, by_gate, bias, name="input")
            self.input_term = self.add(term, input_shape[-1])
        elif self.kind == "context":
            term = Projection(widths, False, self.layer_norm, name="input")
            self.input_term = self.add(term, input_shape[-1])
        elif self.kind == "transition":
            self.bias = self.add_weight(name="bias", shape=(3 * units,), initializer="zeros")
        biased = self.kind in ("context", "conditional_transition")
        term = Projection(widths, biased, self.layer_norm, by_gate, name="state")
        self.state_term = self.add(term, units)

    def apply(self, state: tf.Tensor, run: Run, projected: Sequence[tf.Tensor] = ()) -> tf.Tensor:
        """Updates `state`, [batch, units]. `projected` comes from `input_term`, if there is one."""
        gates, candidate = projected or (None, None)
        bias = run[self.bias] if self.kind == "transition" else None
        from_state = self.state_term.apply(state, run)
        return run.do(Update(), state, *from_state, gates, candidate, bias)[0]


class Update(Operation):
    """(h, S_gates, S_candidate, X_gates, X_candidate, b) → h'. X is the two terms, b, or absent."""

    def forward(self, *inputs: Any) -> tuple[Tensors, Tensors]:
        state, gates, from_state, x_gates, x_candidate, bias = inputs
        if bias is not None:
            x_gates, x_candidate = tf.split(bias, [gates.shape[1], from_state.shape[1]])
        reset, update = tf.split(tf.sigmoid(_plus(gates, x_gates)), 2, axis=1)
        candidate = tf.tanh(_plus(reset * from_state, x_candidate))
        change = state - candidate
        return [candidate + update * change], [reset, update, candidate, change, from_state, bias]

    def backward(self, saved: Tensors, *d_outputs: tf.Tensor) -> Tensors:
        (reset, update, candidate, change, from_state, bias), (d_output,) = saved, d_outputs
        d_state = d_output * update
        d_candidate = tf.raw_ops.TanhGrad(y=candidate, dy=d_output - d_state)
        d_reset = tf.raw_ops.SigmoidGrad(y=reset, dy=d_candidate * from_state)
        d_update = tf.raw_ops.SigmoidGrad(y=update, dy=d_output * change)
        d_gates = tf.concat([d_reset, d_update], 1)
        d_bias = (
            None if bias is None else tf.concat([column_sum(d_gates), column_sum(d_candidate)], 0)
        )
        return [d_state, d_gates, d_candidate * reset, d_gates, d_candidate, d_bias]


def _plus(x: tf.Tensor, term: tf.Tensor | None) -> tf.Tensor:
    return x if term is None else x + term
