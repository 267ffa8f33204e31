"""Additive attention over the source annotations."""

import functools
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_deepnmt.layers.base import DropoutSite
from keras_deepnmt.layers.initializers import Initializer, side_by_side
from keras_deepnmt.layers.projection import Projection

_EXCLUDED = -1e30  # Finite, so that a row with no real position gives no NaN.


class Packed(NamedTuple):
    """In search, a sentence has several slots for hypotheses, and those in use have a row."""

    owners: Any  # [rows]: each row's sentence
    places: Any  # [rows]: each row's slot, counted through the batch
    rows: Any  # [batch, slots]: each slot's row; any, if it has none


class Memory(NamedTuple):
    """What attention needs of a source sentence, computed once for all target steps."""

    keys: Any  # [batch, source, width]: N(C_i K + k); or whatever a user's attention prepared
    annotations: Any  # [batch, source, width]: C_i
    penalty: Any  # [batch, 1, source]: zero at real positions; None if all are
    products: Any = ()  # [batch, source, 3 * units]: C_i W, for the block that reads the context
    packed: Any = ()  # a `Packed`, unless each sentence has one row

    @classmethod
    def of(cls, keys: Any, annotations: Any, mask: Any) -> "Memory":
        """`mask`, [source, batch], is False at padding, or None if there is none."""
        if mask is None:
            return cls(keys, annotations, None)
        penalty = ops.where(ops.expand_dims(ops.transpose(mask), 1), 0.0, _EXCLUDED)
        return cls(keys, annotations, ops.cast(penalty, annotations.dtype))

    def of_rows(self) -> "Memory":
        """Returns the keys, annotations and penalty with one entry for each row."""
        if not self.packed:
            return self
        own = functools.partial(_take, indices=self.packed.owners)
        return Memory(*keras.tree.map_structure(own, self[:3]))


class Attention(DropoutSite):
    """e_i = tanh(N(C_i K + k) + N(q Q)) v;  α = softmax(e).

    The original adds a scalar to every e_i, which the softmax cancels. It is kept as the weight
    `inert_bias`, so that parameter counts and stored models match the original's.

    `dropout` is the rate for C and for tanh(…), and `query_dropout` that for q.
    """

    def __init__(
        self,
        width: int,
        layer_norm: bool,
        initializer: Initializer,
        dropout: float,
        query_dropout: float,
    ) -> None:
        super().__init__(dropout, "attention")
        self.input_size, self.initializer = width, initializer
        kernel = side_by_side(initializer, [width])
        self.keys = Projection([width], kernel, "zeros", layer_norm, dropout, "keys")
        self.query = Projection([width], kernel, None, layer_norm, query_dropout, "query")

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.add(self.keys, self.input_size)
        self.add(self.query, input_shape[-1])
        self.energy = self.add_weight(
            name="energy", shape=(self.input_size, 1), initializer=self.initializer
        )
        self.inert_bias = self.add_weight(
            name="inert_bias", shape=(1,), initializer="zeros", trainable=False
        )

    def memory_of(self, annotations: Any, mask: Any, training: bool = False) -> Memory:
        """Prepares annotations, [source, batch, width], and their mask, [source, batch] or None."""
        (keys,) = self.keys(annotations, training=training)
        return Memory.of(batch_major(keys), batch_major(annotations), mask)

    def call(self, state: Any, memory: Memory, training: bool = False) -> Any:
        """Maps q, [batch, units], to α, [batch, source]."""
        (query,), width = self.query(state, training=training), self.input_size
        hidden = ops.tanh(memory.keys + ops.expand_dims(query, 1))  # [batch, source, width]
        # Never a batched product: its gradient and that of `mix` are outer products of one shape,
        # transposed differently. oneDNN caches one kernel for both, and overruns a buffer.
        if training:  # Masking v for each sentence equals masking tanh(…), and is far less work.
            vector = self.drop(ops.reshape(self.energy, (1, width)), training)
            energies = ops.sum(hidden * ops.expand_dims(vector, 1), 2)
        else:
            energies = ops.matmul(ops.reshape(hidden, (-1, width)), self.energy)
            energies = ops.reshape(energies, ops.shape(hidden)[:2])
        if memory.penalty is not None:
            energies = energies + ops.squeeze(memory.penalty, 1)
        return ops.softmax(energies)


def mix(weights: Any, values: Any, packed: Any = ()) -> Any:
    """Σ_i α_i v_i: maps [rows, source] and [batch, source, width] to [rows, width]."""
    by_slot = _take(weights, packed.rows) if packed else ops.expand_dims(weights, 1)
    mixed = ops.reshape(ops.matmul(by_slot, values), (-1, values.shape[2]))
    return _take(mixed, packed.places) if packed else mixed


def _take(x: Any, indices: Any) -> Any:
    import tensorflow as tf  # Only search packs rows. `ops.take` would look for negative indices.

    return tf.gather(x, indices)


def batch_major(x: Any) -> Any:
    """Maps [time, batch, width] to [batch, time, width], or back."""
    return ops.transpose(x, (1, 0, 2))
