"""What this machine has, asked of the system because TensorFlow does not say."""

import ctypes.util
import os
from pathlib import Path

_ROOT = Path("/")
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16", "bf16"}  # The last is Arm's.
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"


def has_bfloat16() -> bool:
    """Returns whether the processor multiplies in bfloat16."""
    info = _ROOT / "proc/cpuinfo"
    return info.exists() and not _BFLOAT16_FLAGS.isdisjoint(info.read_text().split())


def why_no_gpu(built_with_cuda: bool) -> str | None:
    """Returns why TensorFlow found no GPU, unless there is none or the user has hidden it."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1") or not _has_nvidia_gpu():
        return None
    if not built_with_cuda:
        return "this TensorFlow was built without CUDA. Install keras-deepnmt[gpu]"
    if not ctypes.util.find_library("cuda"):
        return "its driver is missing. Install that, or give the container --gpus=all"
    causes = "the CUDA libraries are missing (install keras-deepnmt[gpu]) or the driver is too old"
    if visible:
        causes = f"CUDA_VISIBLE_DEVICES={visible} names none, or {causes}"
    return f"{causes}. With TF_CPP_MIN_LOG_LEVEL=0, TensorFlow says which"


def _has_nvidia_gpu() -> bool:
    return any(_ROOT.glob("dev/nvidia[0-9]*")) or any(
        vendor.read_text().strip() == _NVIDIA
        and vendor.with_name("class").read_text().startswith(_DISPLAY_CONTROLLER)
        for vendor in _ROOT.glob("sys/bus/pci/devices/*/vendor")
    )
