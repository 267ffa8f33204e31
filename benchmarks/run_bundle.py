"""Checks and times the programs in this folder on JAX's default device. It needs only JAX.

`gpu_bundle.py` writes the folder. The exit status is 1 if a result differs from the CPU's.
"""

import gzip
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options

_CALLS = 20


def draw(spec: dict[str, Any]) -> np.ndarray:
    """Returns the input that `spec` describes: given values, or normal ones from a seed."""
    if "seed" not in spec:
        return np.broadcast_to(np.array(spec["values"], spec["dtype"]), spec["shape"])
    normal = np.random.default_rng(spec["seed"]).standard_normal(spec["shape"], np.float32)
    return normal * np.float32(spec["deviation"])


def run(folder: Path, name: str, program: dict[str, Any]) -> bool:
    """Prints a line on one program, and returns whether it agrees with the CPU."""
    device, started = jax.devices()[0], time.perf_counter()
    text = gzip.decompress((folder / f"{name}.mlir.gz").read_bytes()).decode()
    loaded = get_backend().compile_and_load(text, [device], get_compile_options(1, 1))
    compiling = time.perf_counter() - started
    inputs = [jax.device_put(draw(spec), device) for spec in program["inputs"]]

    def call() -> list[Any]:
        results = jax.block_until_ready(loaded.execute(inputs))
        # An update uses up its variables, and returns their new values last.
        spent = [index for index, x in enumerate(inputs) if x.is_deleted()]
        for index, value in zip(reversed(spent), reversed(results), strict=False):
            inputs[index] = value
        return results

    results = call()
    difference = max(
        np.abs(np.asarray(results[int(index)]) / np.array(expected) - 1).max()
        for index, expected in program["expected"].items()
    )
    calls, started = 0, time.perf_counter()
    while calls < _CALLS and time.perf_counter() - started < 10:
        call()
        calls += 1
    seconds, agrees = (time.perf_counter() - started) / calls, difference <= program["tolerance"]
    rate = f", {program['flop'] / seconds / 1e12:.3g} TFLOP/s" if "flop" in program else ""
    print(
        f"{name} on {device.device_kind}: differs from the CPU by {difference:.1e},"
        f" {'within' if agrees else 'OVER'} {program['tolerance']}; {compiling:.0f} s to compile;"
        f" {1000 * seconds:.1f} ms, {program['tokens'] / seconds:,.0f} target tokens/s{rate}",
        flush=True,
    )
    return bool(agrees)


if __name__ == "__main__":
    here = Path(__file__).parent
    os.environ.setdefault("XLA_FLAGS", (here / "xla_flags.txt").read_text())
    programs = json.loads((here / "programs.json").read_bytes())
    with jax.enable_x64():  # Some inputs are int64.
        verdicts = [run(here, name, program) for name, program in programs.items()]
    sys.exit(0 if all(verdicts) else 1)
