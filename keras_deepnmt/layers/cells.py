"""Deep-transition GRU cells: chains of blocks within one time step."""

from typing import Any

import keras
from keras import ops

from keras_deepnmt.layers.attention import Attention, Memory, batch_major, mix
from keras_deepnmt.layers.base import check_rate, serializable
from keras_deepnmt.layers.block import Terms
from keras_deepnmt.layers.chain import BlockChain, CellOutput, run_blocks
from keras_deepnmt.layers.initializers import DEFAULT
from keras_deepnmt.layers.wrappers import KerasAttention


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
        kernel_initializer: draws each input matrix. By default a square one is orthogonal, and
            any other is normal with Glorot's variance.
        recurrent_initializer: draws each gate's recurrent matrix; by default orthogonal.
        bias_initializer: draws the biases; by default zero, or close to it.
        carry_bias: is added to the update gate's initial bias in each block that has no input, so
            that a new cell passes its state on. The default is 4, and the paper has 0.
        seed: seeds dropout.
        **kwargs: those of any Keras layer, such as `name`. Any other argument is an error.

    >>> layer = keras.layers.RNN(TransitionGRUCell(8, depth=4), return_sequences=True)
    >>> tuple(layer(ops.ones([2, 5, 3])).shape)
    (2, 5, 8)
    """

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        for _ in range(self.depth - 1):
            self.add_block("transition", self.units)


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

    The other arguments are those of `TransitionGRUCell`.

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
        *,
        linear_path: bool = False,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        kernel_initializer: Any = None,
        recurrent_initializer: Any = None,
        bias_initializer: Any = None,
        carry_bias: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            units,
            depth,
            layer_norm,
            linear_path=linear_path,
            dropout=dropout,
            recurrent_dropout=recurrent_dropout,
            kernel_initializer=kernel_initializer,
            recurrent_initializer=recurrent_initializer,
            bias_initializer=bias_initializer,
            carry_bias=carry_bias,
            seed=seed,
            **kwargs,
        )
        self.context_size = 2 * units if context_size is None else context_size
        if self.context_size < 1:
            raise ValueError(f"`context_size` must be positive, not {context_size}.")
        self.context_dropout = check_rate("context_dropout", context_dropout)
        self.state_size = [units, self.context_size, 1]

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        width, rate = self.context_size, self.recurrent_dropout
        attention: Attention | KerasAttention
        if own := self.replacements.attention:
            attention = KerasAttention(own(units=width), width, rate)
        else:
            kernel = self.kernel_initializer or DEFAULT.matrix
            attention = Attention(width, self.layer_norm, kernel, self.context_dropout, rate)
        self.attention = self.add(attention, self.units)
        self.add_block("context", width, self.context_dropout)
        for _ in range(self.depth - 2):
            self.add_block("conditional_transition", self.units)

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, list[Any]]:
        """Maps [batch, input] and the states to the output, [batch, units], and the next states."""
        state, *source = keras.tree.flatten(states)
        if training:
            self.get_dropout_mask(state)
        found = self.step(inputs, [state], self.memory_in(source, training), training)
        return found.output, [*found.states, *source]

    def step(self, inputs: Any, states: list[Any], memory: Memory, training: bool) -> CellOutput:
        first = run_blocks(self.blocks[:1], [inputs], states, training)
        if self.replacements.attention:
            context, weights = self.attention(first.output, memory.of_rows(), training=training)
        else:
            weights = self.attention(first.output, memory.of_rows(), training=training)
            context = mix(weights, memory.annotations, memory.packed)
        read = context
        if ops.is_tensor(memory.products):  # cW = Σ_i α_i (C_i W)
            product = mix(weights, memory.products, memory.packed)
            read = Terms(*self.blocks[1].input_term.finish(product))
        rest = run_blocks(self.blocks[1:], [read], first.states, training)
        activations = first.activations | rest.activations
        return CellOutput(rest.output, rest.states, context, weights, activations)

    def memory_of(self, annotations: Any, mask: Any, training: bool = False) -> Memory:
        """Does once what depends on the source alone: [source, batch, width], [source, batch]."""
        memory = self.attention.memory_of(annotations, mask, training)
        if self.replacements.attention:  # Its context need not be a mean of the annotations.
            return memory
        products = self.blocks[1].input_term.product(annotations, training)
        products = ops.reshape(products, (*ops.shape(annotations)[:2], products.shape[-1]))
        return memory._replace(products=batch_major(products))

    def memory_in(self, source: list[Any], training: bool) -> Memory:
        """Returns the memory for one step, from the annotations and mask among an RNN's states."""
        if len(source) != 2 or len(source[0].shape) != 3:
            raise ValueError(
                "A cell that attends needs `initial_state` to end with the annotations,"
                " [batch, source, context_size], and their mask, [batch, source]."
            )
        mask = ops.transpose(ops.cast(source[1], "bool"))
        return self.attention.memory_of(batch_major(source[0]), mask, training)

    def get_config(self) -> dict[str, Any]:
        own = {"context_size": self.context_size, "context_dropout": self.context_dropout}
        return super().get_config() | own


class ReusedContextGRUCell(BlockChain):
    """The crGRU: the two blocks of a conditional GRU, fed the context that level 1 found.

    Its inputs are the level's input, [..., input], and the context, [..., 2 * units].
    """

    minimum_depth = 2

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        self.add_block("context", 2 * self.units)

    def step(self, inputs: Any, states: list[Any], memory: Any, training: bool) -> CellOutput:
        return run_blocks(self.blocks, inputs, states, training)

    def project(self, inputs: Any, training: bool = False) -> Any:
        below, context = inputs
        from_context = Terms(*self.blocks[1].input_term(context, training=training))
        return super().project(below, training), from_context
