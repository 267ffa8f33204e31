"""Additive attention over the source annotations."""

from typing import Any, NamedTuple

from keras import ops

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.dropout import DropoutSite
from keras_deepnmt.layers.projection import Projection

_EXCLUDED = -1e30  # Finite, so that a row with no real position gives no NaN.


class Memory(NamedTuple):
    """What attention needs of a source sentence, computed once for all target steps."""

    keys: Any  # [batch, source, width]: N(C_i K + k)
    annotations: Any  # [batch, source, width]: C_i
    penalty: Any  # [batch, 1, source]: zero at real positions; None if all are
    products: Any = None  # [batch, source, 3 * units]: C_i W, for the block that reads the context


class Attention(DropoutSite):
    """e_i = tanh(N(C_i K + k) + N(q Q)) v;  α = softmax(e).

    The original adds a scalar to every e_i, which the softmax cancels. It is kept as the weight
    `inert_bias`, so that parameter counts and stored models match the original's.
    """

    def __init__(
        self, width: int, layer_norm: bool, initializer: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.input_size = width
        self.layer_norm = layer_norm
        self.initializer = initializer

    def build(self, input_shape: tuple[int, ...]) -> None:
        width, norm, kernel = self.input_size, self.layer_norm, self.initializer
        self.keys = self.add(Projection([width], True, norm, kernel, name="keys"), width)
        query = Projection([width], False, norm, kernel, name="query")
        self.query = self.add(query, input_shape[-1])
        self.energy = self.add_weight(
            name="energy", shape=(width, 1), initializer=kernel or initializers.matrix(1)
        )
        self.inert_bias = self.add_weight(
            name="inert_bias", shape=(1,), initializer="zeros", trainable=False
        )

    def remember(self, annotations: Any, mask: Any, training: bool = False) -> Memory:
        """Prepares annotations, [source, batch, width], and their mask, [source, batch] or None."""
        (keys,) = self.keys(annotations, training=training)
        penalty = None
        if mask is not None:
            real = ops.expand_dims(ops.transpose(mask), 1)
            penalty = ops.cast(ops.where(real, 0.0, _EXCLUDED), keys.dtype)
        return Memory(batch_major(keys), batch_major(annotations), penalty)

    def call(self, state: Any, memory: Memory, training: bool = False) -> Any:
        """Maps q, [rows, units], to α, [rows, source].

        A sentence may have several consecutive rows (a beam), which share its memory.
        """
        rows, batch, width = ops.shape(state)[0], ops.shape(memory.keys)[0], self.input_size
        (query,) = self.query(state)
        hidden = ops.expand_dims(memory.keys, 1) + ops.reshape(query, (batch, -1, 1, width))
        if memory.penalty is None and not training:
            # No padding, as in LiteRT, whose product would pad v's one column to 32.
            energies = ops.sum(ops.tanh(hidden) * ops.reshape(self.energy, (width,)), 3)
            return ops.reshape(ops.softmax(energies), (-1, ops.shape(memory.keys)[1]))
        hidden = ops.reshape(ops.tanh(hidden), (batch, -1, width))
        # Masking v for each sentence equals masking tanh(…), and is far less work.
        vector = ops.expand_dims(self.drop(ops.reshape(self.energy, (1, width)), training), 2)
        energies = ops.reshape(ops.matmul(hidden, vector), (batch, rows // batch, -1))
        if memory.penalty is not None:
            energies = energies + memory.penalty
        return ops.reshape(ops.softmax(energies), (rows, -1))


def mix(weights: Any, values: Any) -> Any:
    """Σ_i α_i v_i: maps [rows, source] and [batch, source, width] to [rows, width]."""
    batch, source, width = ops.shape(values)
    mixed = ops.matmul(ops.reshape(weights, (batch, -1, source)), values)
    return ops.reshape(mixed, (-1, width))


def batch_major(x: Any) -> Any:
    """Maps [time, batch, width] to [batch, time, width], or back."""
    return ops.transpose(x, (1, 0, 2))
