"""Makes TensorFlow build graphs faster in this process. What the graphs compute does not change.

Run as a script, it then runs the program that it is given.
"""

import contextlib
import gc
import runpy
import sys

# The imports make millions of objects that live to the end, so collecting among them is wasted.
gc.set_threshold(100_000)

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402
from tensorflow.python.util import tf_stack  # noqa: E402

gc.freeze()
tf.debugging.disable_traceback_filtering()
keras.config.disable_traceback_filtering()
# Each operation would record Python's whole stack. An error in a graph still names the operation.
_STACK = tf_stack.extract_stack()
tf_stack.extract_stack = lambda stacklevel=1: _STACK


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
