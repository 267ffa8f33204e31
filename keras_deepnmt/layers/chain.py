"""What our cells share: their arguments, their blocks and their dropout. `cells` has the maths."""

from typing import Any

import keras
from keras import ops

from keras_deepnmt.layers import initializers
from keras_deepnmt.layers.block import GRUBlock, Kind, Terms
from keras_deepnmt.layers.dropout import DropoutRNNCell, draw_masks, reset_masks
from keras_deepnmt.layers.keras_block import KerasBlock
from keras_deepnmt.layers.named import NamedLayer

_ARGUMENTS = (
    "units",
    "depth",
    "layer_norm",
    "linear_path",
    "dropout",
    "recurrent_dropout",
    "carry_bias",
    "seed",
)
_INITIALIZERS = ("kernel_initializer", "recurrent_initializer", "bias_initializer")


class BlockChain(NamedLayer, DropoutRNNCell):
    """A cell that runs a chain of blocks in each time step. `TransitionGRUCell` has the arguments.

    Attributes:
        blocks: in the order in which they run. The first reads the input.
        carried_sizes: the width of each state that changes from step to step.
    """

    minimum_depth = 1

    def __init__(
        self,
        units: int,
        depth: int,
        layer_norm: bool,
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
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"`units` must be positive, not {units}.")
        if depth < self.minimum_depth:
            raise ValueError(f"`depth` must be at least {self.minimum_depth}, not {depth}.")
        for name, rate in (("dropout", dropout), ("recurrent_dropout", recurrent_dropout)):
            if not 0 <= rate < 1:
                raise ValueError(f"`{name}` must be at least 0 and below 1, not {rate}.")
        self.units = units
        self.depth = depth
        self.layer_norm = layer_norm
        self.linear_path = linear_path
        self.dropout = dropout
        self.recurrent_dropout = recurrent_dropout
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.carry_bias = carry_bias
        self.seed = seed
        dropping = dropout or recurrent_dropout
        self.seed_generator = keras.random.SeedGenerator(seed) if dropping else None
        self.state_size: int | list[int] = units
        self.output_size = units
        self.carried_sizes = [units]
        self.blocks: list[Any] = []

    def start_with(self, cell: Any) -> None:
        """Puts a Keras cell in the first block's place. Call this before `build`."""
        self.blocks.append(KerasBlock(cell, self.units, name="block_1"))
        self.state_size = self.carried_sizes = self.blocks[0].state_size

    def build(self, input_shape: tuple[int, ...]) -> None:
        if self.blocks:
            self.add(self.blocks[0], input_shape[-1])
        else:
            self.add_block("input", input_shape[-1])

    def add_block(self, kind: Kind, input_size: int) -> None:
        """Builds one more block."""
        carry = self.carry_bias
        if carry is None:
            carry = initializers.carry_bias()
        reads = kind in ("input", "context")
        block = GRUBlock(
            kind,
            self.units,
            self.layer_norm,
            carry_bias=0.0 if reads else carry,
            linear_path=reads and self.linear_path,
            name=f"block_{len(self.blocks) + 1}",
            **{name: initializers.fresh(getattr(self, name)) for name in _INITIALIZERS},
        )
        self.blocks.append(self.add(block, input_size))

    def start_quietly(self) -> None:
        """Makes a cell that was just built add little, for a level with a residual connection."""
        gain = initializers.residual_gain()
        for block in self.blocks if gain != 1 else ():
            if isinstance(block, GRUBlock):
                block.scale_candidate(gain)

    def read(self, inputs: Any, states: Any, training: bool) -> tuple[Any, list[Any]]:
        """Runs the first block. Returns its output, [batch, units], and the carried states."""
        first, states = self.blocks[0], keras.tree.flatten(states)[: len(self.carried_sizes)]
        if isinstance(first, KerasBlock):
            output, states = first(inputs, states)
            return output, states
        if training:
            self.get_dropout_mask(states[0])
            self.get_recurrent_dropout_mask(states[0])
        output = first(states[0], inputs)
        return output, [output]

    def project(self, inputs: Any, training: bool = False) -> Any:
        """Does for all of [time, batch, input] at once what does not depend on the state.

        `call` takes a position of the result in the place of its input.
        """
        if isinstance(self.blocks[0], KerasBlock):
            return inputs
        return Terms(*self.blocks[0].input_term(inputs, training=training))

    def first_states(self, batch: Any) -> list[Any]:
        """Returns the carried states before the first position, each [batch, width]."""
        first = self.blocks[0]
        if isinstance(first, KerasBlock) and hasattr(first.cell, "get_initial_state"):
            return keras.tree.flatten(first.cell.get_initial_state(batch_size=batch))
        return [ops.zeros((batch, size), self.compute_dtype) for size in self.carried_sizes]

    # `keras.layers.RNN` calls the next four around its loop.

    def get_dropout_mask(self, step_input: Any) -> None:
        batch, first = ops.shape(step_input)[0], self.blocks[0]
        if isinstance(first, KerasBlock):
            draw_masks(first.cell, batch, first.input_size, self.units)
        else:
            first.input_term.draw_mask(batch, self.dropout, self.seed_generator)

    def get_recurrent_dropout_mask(self, step_input: Any) -> None:
        for block in self.blocks if self.recurrent_dropout else ():
            batch = ops.shape(step_input)[0]
            block.state_term.draw_mask(batch, self.recurrent_dropout, self.seed_generator)

    def reset_dropout_mask(self) -> None:
        if isinstance(self.blocks[0], KerasBlock):
            reset_masks(self.blocks[0].cell)
        elif self.dropout:
            self.blocks[0].input_term.dropout_mask = None

    def reset_recurrent_dropout_mask(self) -> None:
        for block in self.blocks if self.recurrent_dropout else ():
            block.state_term.dropout_mask = None

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in _ARGUMENTS},
            **{name: keras.initializers.serialize(getattr(self, name)) for name in _INITIALIZERS},
        }
