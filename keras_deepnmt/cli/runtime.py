"""Sets up the process for TensorFlow. The command does this; importing the library never does."""

import contextlib
import ctypes
import errno
import gc
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator

from keras_deepnmt.base.machine import cores
from keras_deepnmt.cli import hardware
from keras_deepnmt.config import TrainingConfig

log = logging.getLogger(__name__)

_ONEDNN = "TF_ENABLE_ONEDNN_OPTS"
_FEW_CORES = 4  # Up to here, each core gets a stream of its own; see `inference.streams`.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def start_tensorflow(training: TrainingConfig | None = None) -> None:
    """Imports TensorFlow quietly, tuned for inference or for `training`. The environment wins."""
    if "tensorflow" in sys.modules:
        return
    verbose = "TF_CPP_MIN_LOG_LEVEL" in os.environ and os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0"
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    choose_kernels(training)
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if cores() <= _FEW_CORES:  # On busy cores, its threads spin for longer than they work.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
    # TF32 is worth its speed in training. In a score, its rounding shows in the third decimal.
    tf.config.experimental.enable_tensor_float_32_execution(training is not None)

    if gpus:
        details = map(tf.config.experimental.get_device_details, gpus)
        log.info("Using %s.", ", ".join(each.get("device_name", "a GPU") for each in details))
    elif reason := hardware.why_no_gpu(tf.test.is_built_with_cuda()):
        log.warning("Using the CPU, though this machine has an NVIDIA GPU: %s.", reason)
    if training and not gpus:
        warn_of_slow_precision(training)


def choose_kernels(training: TrainingConfig | None) -> None:
    """Turns oneDNN on for bfloat16, since only it uses a processor's instructions for that.

    Otherwise it is off: it keeps compiled code for each shape that it meets, some 400 MB in all.
    """
    pays = training and training.precision == "bfloat16" and hardware.has_bfloat16()
    os.environ.setdefault(_ONEDNN, "1" if pays else "0")


def warn_of_slow_precision(training: TrainingConfig) -> None:
    """Warns if this CPU would have to emulate `--precision`."""
    native = hardware.has_bfloat16()
    if training.precision == "bfloat16" and (not native or os.environ.get(_ONEDNN) == "0"):
        cause = f"{_ONEDNN} is 0" if native else "the processor has no bfloat16 instructions"
        log.warning("--precision=bfloat16 is slower than float32 here, because %s.", cause)


def exhausted_memory(error: BaseException) -> str | None:
    """Names the memory whose end caused `error`, if that is its cause."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "memory"
    tf = sys.modules.get("tensorflow")
    message = error.message if tf and isinstance(error, tf.errors.ResourceExhaustedError) else ""
    if not re.search("OOM|[Oo]ut of memory|allocate", message):  # A full disk has that class too.
        return None
    return "GPU memory" if "GPU" in message else "memory"


def _keep_freed_memory() -> None:
    """Stops glibc from returning each step's buffers to the system, to fault them in again."""
    with contextlib.suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_TOP_PAD, 2**26)
        mallopt(_M_MMAP_THRESHOLD, 2**25)


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Saves seconds: no garbage collection, and none of the libraries that are optional there."""
    hidden = {"jax", "matplotlib", "pandas", "scipy"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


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
