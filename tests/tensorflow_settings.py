"""Switches Grappler, and spares TensorFlow some bookkeeping, so that tests build graphs faster.

As a script, it runs the program that it is given without Grappler.
"""

import contextlib
import functools
import gc
import runpy
import sys

import keras
import tensorflow as tf
from tensorflow.python.util import tf_stack

# Importing and tracing make millions of long-lived objects, so frequent collections are wasted.
gc.freeze()
gc.set_threshold(100_000)
tf.debugging.disable_traceback_filtering()
keras.config.disable_traceback_filtering()
# Each operation records the stack that made it, which under pytest is deep. One will do for all.
tf_stack.extract_stack = functools.cache(tf_stack.extract_stack)


def use_grappler(enabled):
    """Grappler takes seconds to rewrite a graph, which most tests then run only a few times."""
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not enabled})


def uses_grappler():
    return not tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer")


@contextlib.contextmanager
def grappler(enabled):
    before = uses_grappler()
    use_grappler(enabled)
    try:
        yield
    finally:
        use_grappler(before)


if __name__ == "__main__":
    use_grappler(False)
    runpy.run_path(sys.argv[1], run_name="__main__")
