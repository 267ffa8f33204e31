"""One of our cells as a chain of operations. Each method mirrors a `call` in `layers`."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_deepnmt.layers.block import GRUBlock
from keras_deepnmt.layers.cells import ConditionalGRUCell, ReusedContextGRUCell, TransitionGRUCell
from keras_deepnmt.layers.chain import BlockChain
from keras_deepnmt.layers.dropout import dropout_sites
from keras_deepnmt.layers.named import NamedLayer
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.model.fused.equations import Attend, Normalise, Product, Update
from keras_deepnmt.model.fused.operation import Operation, Tensors

Do = Callable[..., Tensors]  # Runs an operation on its inputs.
_OURS = (TransitionGRUCell, ConditionalGRUCell, ReusedContextGRUCell)


def fusable(model: NamedLayer) -> bool:
    """Returns whether every cell of `model` is exactly ours: no subclass, and no foreign block."""
    cells = [part for _, part in model.named_parts() if isinstance(part, BlockChain)]
    blocks = (block for cell in cells for block in cell.blocks)
    return all(type(cell) in _OURS for cell in cells) and all(type(b) is GRUBlock for b in blocks)


def project(cell: BlockChain, inputs: Any, precision: tf.DType) -> list[tf.Tensor]:
    """Maps each input, [time, batch, input], to its block's terms, [time, batch, width]."""

    def value(weight: Any) -> tf.Tensor:
        tensor = tf.convert_to_tensor(weight)
        return tf.cast(tensor, precision) if weight.name == "kernel" else tensor

    terms = []
    for block, x in zip(cell.blocks, tf.nest.flatten(inputs), strict=False):
        term = block.input_term
        rows = tf.reshape(term.drop(x, True), [-1, term.input_size])
        time, batch, _ = tf.unstack(tf.shape(x))
        found = _project(term, rows, None, value, Operation.differentiable)
        terms += [tf.reshape(y, [time, batch, y.shape[-1]]) for y in found]
    return terms


class FusedCell:
    """One step of a cell, or of several equal cells that each have `batch` consecutive rows.

    Attributes:
        values: what stands for a weight or a transition block's input terms, by the `id` of the
            first cell's. A matrix has the type `precision`, and a vector is repeated for each row.
        masks: the dropout masks, by the `id` of the first cell's layer.
    """

    def __init__(self, cells: Sequence[BlockChain], batch: tf.Tensor, precision: tf.DType) -> None:
        self.cell = cells[0]
        self.values: dict[int, Any] = {}
        for weights in zip(*(cell.weights for cell in cells), strict=True):
            each = list(map(tf.convert_to_tensor, weights))
            value = tf.stack(each) if cells[1:] else each[0]
            if weights[0].name == "kernel":
                value = tf.cast(value, precision)
            else:
                value = tf.reshape(value, [len(cells), 1, -1])
                value = tf.reshape(tf.tile(value, [1, batch, 1]), [-1, value.shape[2]])
            self.values[id(weights[0])] = value
        for block in self.cell.blocks:
            if block.kind == "transition":
                self.values[id(block)] = tf.split(
                    self.value(block.bias), block.state_term.widths, 1
                )
        self.masks = {
            id(sites[0]): tf.concat([site.dropout_mask for site in sites], 0)
            for sites in zip(*map(dropout_sites, cells), strict=True)
        }

    def value(self, weight: Any) -> tf.Tensor:
        return self.values[id(weight)]

    def step(
        self, projected: Sequence[tf.Tensor], state: tf.Tensor, memory: Tensors, do: Do
    ) -> list[tf.Tensor]:
        """Returns the next state, followed by the context and the weights if the cell attends."""

        def apply(term: Projection, x: tf.Tensor) -> Tensors:
            return _project(term, x, self.masks.get(id(term)), self.value, do)

        def update(block: GRUBlock, state: tf.Tensor, terms: Tensors) -> tf.Tensor:
            x = [*self.values.get(id(block), terms), None, None, None][:3]
            return do(Update(), state, *apply(block.state_term, state), *x)[0]

        first, *rest = self.cell.blocks
        count = len(first.input_term.widths)
        state = update(first, state, projected[:count])
        terms, attended = projected[count:], []
        if memory:
            attention = self.cell.attention
            energy, mask = self.value(attention.energy), self.masks.get(id(attention))
            attended = list(do(Attend(), *apply(attention.query, state), *memory, energy, mask))
            terms = apply(rest[0].input_term, attended[0])
        for block in rest:
            state, terms = update(block, state, terms), ()
        return [state, *attended]


def _project(term: Projection, x: tf.Tensor, mask: Any, value: Callable[..., Any], do: Do) -> Any:
    bias = value(term.bias) if term.use_bias else None
    outputs = do(Product(term.widths), x, value(term.kernel), bias, mask)
    if not term.layer_norm:
        return outputs
    return [
        do(Normalise(), y, value(norm.gamma), value(norm.beta))[0]
        for norm, y in zip(term.norms, outputs, strict=True)
    ]
