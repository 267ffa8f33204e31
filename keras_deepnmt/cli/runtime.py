"""Sets up the process for TensorFlow. The command does this; importing the library never does."""

import contextlib
import ctypes
import gc
import logging
import os
import sys
import tempfile
from collections.abc import Iterator

from keras_deepnmt.base.machine import cores

_FEW_CORES = 4  # Up to here, each core gets a stream of its own; see `devices`.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def start_tensorflow() -> None:
    """Imports TensorFlow quietly, tuned for this work. Settings in the environment win."""
    if "tensorflow" in sys.modules:
        return
    verbose = "TF_CPP_MIN_LOG_LEVEL" in os.environ and os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0"
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # oneDNN's operations keep compiled code for each shape that they meet, some 400 MB in all.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    _keep_freed_memory()
    with contextlib.nullcontext() if verbose else _held_back_stderr(), _quick_imports():
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
    if not verbose:
        tf.get_logger().setLevel(logging.ERROR)
        logging.getLogger("absl").setLevel(logging.ERROR)
    threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
    if not gpus and (threads or cores() <= _FEW_CORES):
        tf.config.threading.set_intra_op_parallelism_threads(threads or 1)
    if not gpus:
        # Graph rewriting takes seconds on these graphs, and on the CPU it wins nothing back.
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


def _keep_freed_memory() -> None:
    """Stops glibc from returning each step's buffers to the system, to fault them in again."""
    with contextlib.suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_TOP_PAD, 2**26)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Saves a second or two: no garbage collection, and no pyplot for Keras's optional plots."""
    hidden = "matplotlib" not in sys.modules
    if hidden:
        sys.modules["matplotlib"] = None  # type: ignore[assignment]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if hidden:
            del sys.modules["matplotlib"]


@contextlib.contextmanager
def _held_back_stderr() -> Iterator[None]:
    """TensorFlow prints notices before it reads its log level. They are shown only on failure."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)
