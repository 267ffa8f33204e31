"""Runs a function on a large batch a few rows at a time, inside the graph."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from keras_deepnmt.base.limits import MAX_OUTPUT_VALUES

Outputs = dict[str, tf.Tensor]
_STRING_WEIGHT = 6  # An empty string takes the memory of this many numbers.


def in_chunks(
    function: Any, inputs: Any, names: Iterable[str], sizes: tf.Tensor, most: int, budget: int
) -> Outputs:
    """Returns `function(*inputs)`, computed on rows of similar size and padded back together.

    One huge row therefore never makes its neighbours pay for its padding in work. The results are
    padded to it all the same, so a batch fails as soon as one of them would be too large, which is
    mostly after the first chunk. An empty batch never reaches `function`.

    Args:
        function: from tensors of [batch] to a dict of batch-first tensors.
        inputs: its arguments.
        names: the outputs to keep.
        sizes: [batch], what each row costs.
        most: the most rows at once.
        budget: the most rows times their largest size at once.
    """
    batch = tf.size(sizes)
    order = tf.math.top_k(sizes, batch).indices
    signature = [tf.TensorSpec([None], x.dtype) for x in inputs]
    function = tf.function(function, autograph=False).get_concrete_function(*signature)
    specs = {name: function.structured_outputs[name] for name in names}

    def body(start: tf.Tensor, done: Outputs) -> tuple[tf.Tensor, Outputs]:
        count = tf.clip_by_value(budget // tf.maximum(sizes[order[start]], 1), 1, most)
        rows = order[start : start + count]
        new = function(*(tf.gather(x, rows) for x in inputs))
        return start + count, {name: _append(done[name], new[name], batch) for name in done}

    empty = {name: tf.zeros([0] * spec.shape.rank, spec.dtype) for name, spec in specs.items()}
    loose = {name: tf.TensorShape([None] * spec.shape.rank) for name, spec in specs.items()}
    start, shapes = (0, empty), (tf.TensorShape([]), loose)
    _, done = tf.while_loop(lambda at, _: at < batch, body, start, shapes, parallel_iterations=1)
    back = tf.math.invert_permutation(order)
    return {name: tf.gather(value, back) for name, value in done.items()}


def checked(values: Any, condition: tf.Tensor, message: str) -> Any:
    """Returns `values`, any structure of tensors, whose use fails unless `condition` holds."""
    with tf.control_dependencies([tf.debugging.Assert(condition, [message])]):
        return tf.nest.map_structure(tf.identity, values)


def _append(first: tf.Tensor, second: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    if first.shape.rank == 1:
        return tf.concat([first, second], 0)
    shape = tf.maximum(tf.shape(first), tf.shape(second))
    values = tf.cast(batch, tf.int64) * tf.reduce_prod(tf.cast(shape[1:], tf.int64))
    weight = _STRING_WEIGHT if first.dtype == tf.string else 1
    message = (
        f"Padded to its longest line, an output would hold over {MAX_OUTPUT_VALUES // weight:,}"
        " values. Send fewer rows at once."
    )
    shape = checked(shape, values * weight <= MAX_OUTPUT_VALUES, message)

    def padded(x: tf.Tensor) -> tf.Tensor:
        missing = tf.concat([[0], (shape - tf.shape(x))[1:]], 0)
        paddings = tf.stack([tf.zeros_like(missing), missing], 1)
        result = tf.pad(x, paddings, constant_values=tf.zeros([], x.dtype))
        return tf.ensure_shape(result, [None] * x.shape.rank)

    return tf.concat([padded(first), padded(second)], 0)
