"""Deep-transition GRU cells: chains of blocks within one time step."""

from typing import Any

import keras
from keras import ops

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.attention import Attention, Memory, batch_major, mix
from keras_deepnmt.layers.block import Terms
from keras_deepnmt.layers.chain import BlockChain, check_rate

serializable = keras.saving.register_keras_serializable(package="keras_deepnmt")


@serializable
class TransitionGRUCell(BlockChain):
    """A deep-transition GRU: a block that reads the input, then `depth - 1` that do not.

    Args:
        units: width of the state, which is also the output.
        depth: GRU blocks per time step; 1 is an ordinary GRU.
        layer_norm: whether each matrix multiplication is followed by layer normalisation.
        linear_path: whether each block that has an input also passes it on through a gate, with
            no tanh between, as in DTMT (Meng and Zhang, 2019).
        dropout: the share of the input's features that is dropped, the same at every position.
        recurrent_dropout: the same for the state, with a mask for each block.
        kernel_initializer: for the input matrices. By default a square matrix is orthogonal,
            and any other is normal with Glorot's variance.
        recurrent_initializer: for the recurrent matrices; by default orthogonal for each gate.
        bias_initializer: for the biases; by default zero, or close to it.
        carry_bias: is added to the update gate's initial bias in each block that has no input, so
            that a new cell passes its state on. The paper has 0.
        seed: seeds dropout.

    >>> layer = keras.layers.RNN(TransitionGRUCell(8, depth=4), return_sequences=True)
    >>> tuple(layer(ops.ones([2, 5, 3])).shape)
    (2, 5, 8)
    """

    def __init__(self, units: int, depth: int = 1, layer_norm: bool = True, **kwargs: Any) -> None:
        super().__init__(units, depth, layer_norm, **kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        for _ in range(self.depth - 1):
            self.add_block("transition", self.units)

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, list[Any]]:
        """Maps [batch, input] and the state, [batch, units], to the output and the next state."""
        state, states = self.read(inputs, states, training)
        if self.depth == 1:
            return state, states
        states = self.refine(self.blocks[1:], [state, *states[1:]])
        return states[0], states


@serializable
class ConditionalGRUCell(BlockChain):
    """A conditional GRU: a block, attention, a block that reads the context, then `depth - 2` more.

    `keras.layers.RNN` takes no constants, so the source travels as state. Pass
    `initial_state=[state, annotations, mask]`, shaped [batch, units],
    [batch, source, context_size] and [batch, source] (1.0 at real positions, 0.0 at padding).

    Args:
        units: width of the state, which is also the output.
        depth: GRU blocks per time step, counting the two around attention.
        layer_norm: whether each matrix multiplication is followed by layer normalisation.
        context_size: width of the annotations; by default `2 * units`.
        context_dropout: the rate for the annotations, attention's hidden layer and the context.
        **kwargs: the further arguments of `TransitionGRUCell`.

    >>> layer = keras.layers.RNN(ConditionalGRUCell(8, depth=3))
    >>> states = [ops.zeros([2, 8]), ops.ones([2, 7, 16]), ops.ones([2, 7])]
    >>> tuple(layer(ops.ones([2, 5, 3]), initial_state=states).shape)
    (2, 8)
    """

    minimum_depth = 2

    def __init__(
        self,
        units: int,
        depth: int = 2,
        layer_norm: bool = True,
        context_size: int | None = None,
        context_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, depth, layer_norm, **kwargs)
        self.context_size = 2 * units if context_size is None else context_size
        if self.context_size < 1:
            raise ValueError(f"`context_size` must be positive, not {context_size}.")
        check_rate("context_dropout", context_dropout)
        self.context_dropout = context_dropout
        self.state_size = [units, self.context_size, 1]

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        kernel = initializers.fresh(self.kernel_initializer)
        rates = {"dropout": self.context_dropout, "query_dropout": self.recurrent_dropout}
        attention = Attention(self.context_size, self.layer_norm, kernel, name="attention", **rates)
        self.attention = self.add(attention, self.units)
        self.add_block("context", self.context_size, self.context_dropout)
        for _ in range(self.depth - 2):
            self.add_block("conditional_transition", self.units)

    def call(
        self, inputs: Any, states: Any, memory: Memory | None = None, training: bool = False
    ) -> tuple[Any, ...]:
        """Maps [batch, input] and the states to the output, [batch, units], and the next states.

        With a `memory` from `memory_of`, the source does not travel in `states`, and the context,
        [batch, context_size], and the attention weights, [batch, source], are returned as well.
        """
        source = states[len(self.carried_sizes) :]
        seen = memory or self.attention.memory_of(*time_major_source(source), training)
        _, second, *rest = self.blocks

        state, states = self.read(inputs, states, training)
        weights = self.attention(state, seen)
        context = mix(weights, seen.annotations)
        if seen.products is None:
            state = second(state, context)
        else:  # cW = Σ_i α_i (C_i W)
            state = second(state, Terms(*second.input_term.finish(mix(weights, seen.products))))
        states = [*self.refine(rest, [state, *states[1:]]), *source]
        return (states[0], states, context, weights) if memory else (states[0], states)

    def memory_of(self, annotations: Any, mask: Any, training: bool = False) -> Memory:
        """Does once what depends on the source alone: [source, batch, width], [source, batch]."""
        products = self.blocks[1].input_term.product(annotations, training)
        products = ops.reshape(products, (*ops.shape(annotations)[:2], products.shape[-1]))
        memory = self.attention.memory_of(annotations, mask, training)
        return memory._replace(products=batch_major(products))

    def get_config(self) -> dict[str, Any]:
        own = {"context_size": self.context_size, "context_dropout": self.context_dropout}
        return super().get_config() | own


class ReusedContextGRUCell(BlockChain):
    """The crGRU: the two blocks of a conditional GRU, fed the context that level 1 found."""

    def __init__(self, units: int, layer_norm: bool, **kwargs: Any) -> None:
        super().__init__(units, 2, layer_norm, **kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        self.add_block("context", 2 * self.units)

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, list[Any]]:
        """`inputs` are the level's input, [batch, input], and the context, [batch, 2 * units]."""
        below, context = inputs
        state, states = self.read(below, states, training)
        state = self.blocks[1](state, context)
        return state, [state, *states[1:]]

    def project(self, inputs: Any, training: bool = False) -> Any:
        below, context = inputs
        from_context = Terms(*self.blocks[1].input_term(context, training=training))
        return super().project(below, training), from_context


def time_major_source(states: Any) -> tuple[Any, Any]:
    """Maps the annotations and mask among an RNN's states to [source, batch, ...]."""
    if len(states) != 2 or len(states[0].shape) != 3:
        raise ValueError(
            "A cell that attends needs `initial_state` to end with the annotations,"
            " [batch, source, context_size], and their mask, [batch, source]."
        )
    annotations, mask = states
    return batch_major(annotations), ops.transpose(ops.cast(mask, "bool"))
