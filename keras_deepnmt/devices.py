"""How work is spread over the processor's cores.

A recurrent step is a chain of small operations, most too small to split over threads. On a machine
with few cores it is faster to give each core a stream of its own: its own sentences, run from start
to end on one thread. The command asks for that by limiting TensorFlow to one thread per operation.
"""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

from keras_deepnmt.machine import cores

T = TypeVar("T")


def streams() -> int:
    """Returns how many independent pieces of work it takes to keep the machine busy."""
    per_operation = tf.config.threading.get_intra_op_parallelism_threads()
    if not per_operation or tf.config.get_visible_devices("GPU"):
        return 1
    return max(1, cores() // per_operation)


def on_one_thread() -> contextlib.AbstractContextManager[None]:
    """Where streams are in use, a function called inside runs on the caller's thread alone."""
    if streams() == 1:
        return contextlib.nullcontext()
    return tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


def as_stream(function: Callable[..., Any], signature: Any = None) -> Callable[..., Any]:
    """Like `tf.function`; where streams are in use, each call stays on one thread."""
    options = {"input_signature": signature, "autograph": False}
    if streams() == 1:
        return tf.function(function, **options)
    # Inlined into its caller, the function would lose its executor.
    traced = tf.function(function, experimental_attributes={"_noinline": True}, **options)

    def call(*arguments: Any) -> Any:
        with on_one_thread():
            return traced(*arguments)

    return call


def map_streams(function: Callable[[Any], T], work: Sequence[Any]) -> list[T]:
    """Returns `function` of each piece of work, with as many under way as there are streams."""
    if len(work) == 1 or streams() == 1:
        return [function(piece) for piece in work]
    pool = ThreadPoolExecutor(streams())
    try:
        return list(pool.map(function, work))
    finally:
        pool.shutdown(cancel_futures=True)
