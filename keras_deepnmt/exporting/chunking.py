"""Runs a function on a large batch a few rows at a time, inside the graph."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

Outputs = dict[str, tf.Tensor]


def in_chunks(
    function: Any, inputs: Sequence[tf.Tensor], sizes: tf.Tensor, most: int, budget: int
) -> Outputs:
    """Returns `function(*inputs)`, computed on rows of like size and padded back together.

    One huge row therefore never makes its neighbours pay for its padding, and memory does not
    depend on how many rows a caller sends. An empty batch never reaches `function`.

    Args:
        function: a `tf.function` with a signature, from batch-first tensors to a dict of such.
        inputs: its arguments.
        sizes: [batch], what each row costs.
        most: the most rows at once.
        budget: the most rows times their largest size at once.
    """
    order = tf.math.top_k(sizes, tf.size(sizes)).indices
    specs = function.get_concrete_function().structured_outputs

    def body(start: tf.Tensor, done: Outputs) -> tuple[tf.Tensor, Outputs]:
        count = tf.clip_by_value(budget // tf.maximum(sizes[order[start]], 1), 1, most)
        rows = order[start : start + count]
        new = function(*(tf.gather(x, rows) for x in inputs))
        return start + count, {name: _append(done[name], new[name]) for name in done}

    empty = {name: tf.zeros([0] * spec.shape.rank, spec.dtype) for name, spec in specs.items()}
    loose = {name: tf.TensorShape([None] * spec.shape.rank) for name, spec in specs.items()}
    _, done = tf.while_loop(
        lambda start, _: start < tf.size(sizes),
        body,
        (0, empty),
        (tf.TensorShape([]), loose),
        parallel_iterations=1,
    )
    back = tf.math.invert_permutation(order)
    return {name: tf.gather(value, back) for name, value in done.items()}


def _append(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    if first.shape.rank == 1:
        return tf.concat([first, second], 0)
    shape = tf.maximum(tf.shape(first), tf.shape(second))

    def padded(x: tf.Tensor) -> tf.Tensor:
        missing = tf.concat([[0], (shape - tf.shape(x))[1:]], 0)
        paddings = tf.stack([tf.zeros_like(missing), missing], 1)
        result = tf.pad(x, paddings, constant_values=tf.zeros([], x.dtype))
        return tf.ensure_shape(result, [None] * x.shape.rank)

    return tf.concat([padded(first), padded(second)], 0)
