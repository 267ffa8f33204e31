"""Sets up the process for TensorFlow. The command does this; importing the library never does."""

import contextlib
import ctypes
import errno
import gc
import logging
import os
import re
import sys

from keras_deepnmt.base.machine import cores

log = logging.getLogger(__name__)

_FEW_CORES = 4  # Up to here, each core gets a stream of its own; see `inference.streams`.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def start_tensorflow(training: bool = False) -> None:
    """Imports TensorFlow, tuned for inference or for `training`. The environment wins."""
    if "tensorflow" not in sys.modules:
        _configure_process(for_training=training)


def _configure_process(for_training: bool) -> None:
    verbose = log.isEnabledFor(logging.DEBUG)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if not for_training:  # An update needs its memory in one piece, and growing splits it up.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # oneDNN is no faster here, and keeps some 400 MB of code for the shapes that it meets.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if verbose:  # This names each CUDA library that TensorFlow cannot load.
        os.environ.setdefault("TF_CPP_VMODULE", "dso_loader=1")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0")
    else:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    _keep_freed_memory()
    gc.disable()  # What the import makes lives to the end, and searching it takes a second.
    import keras
    import tensorflow as tf

    gc.freeze()
    gc.enable()
    # Filtering wraps every operation and layer, which slows tracing.
    tf.debugging.disable_traceback_filtering()
    keras.config.disable_traceback_filtering()
    if not verbose:
        tf.get_logger().setLevel(logging.ERROR)
        logging.getLogger("absl").setLevel(logging.ERROR)
    # TF32 is worth its speed in training. In a score, its rounding shows in the third decimal.
    tf.config.experimental.enable_tensor_float_32_execution(for_training)
    if gpus := tf.config.list_physical_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        log.info("Using %s.", ", ".join(each.get("device_name", "a GPU") for each in details))
        return
    if os.path.exists("/dev/nvidiactl") and os.getenv("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        log.warning(
            "Using the CPU, though this machine has an NVIDIA GPU. Install keras-deepnmt[gpu]; if"
            " you have, --verbosity=debug names the CUDA library that TensorFlow cannot load."
        )
    threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
    if threads or cores() <= _FEW_CORES:
        tf.config.threading.set_intra_op_parallelism_threads(threads or 1)
    # Graph rewriting takes seconds on these graphs, and on the CPU it wins nothing back.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


def exhausted_memory(error: BaseException) -> str | None:
    """Names the memory whose end caused `error`, if that is its cause."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "memory"
    message = _tensorflow_message(error, "ResourceExhaustedError")
    if not re.search("OOM|[Oo]ut of memory|allocate", message):  # A full disk has that class too.
        return None
    return "GPU memory" if "GPU" in message else "memory"


def lacks_cuda_compiler(error: BaseException) -> bool:
    """Says whether `error` is that of a GPU kernel which TensorFlow could not compile."""
    message = _tensorflow_message(error, "OpError")
    return "libdevice" in message or "JIT compilation failed" in message


def _tensorflow_message(error: BaseException, kind: str) -> str:
    tf = sys.modules.get("tensorflow")  # If it was never imported, the error is not its own.
    is_kind = tf and isinstance(error, getattr(tf.errors, kind))
    return getattr(error, "message", "") if is_kind else ""


def _keep_freed_memory() -> None:
    """Stops glibc from returning each step's buffers to the system, to fault them in again."""
    with contextlib.suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_TOP_PAD, 2**26)
        mallopt(_M_MMAP_THRESHOLD, 2**25)
