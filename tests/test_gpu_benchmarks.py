"""The benchmarks for a GPU run on a CPU, with a tiny model."""

import importlib
import json
import runpy
import sys

import pytest

from support import ROOT

TINY = ("--tiny", "--preset=shallow", "--rows=2", "--length=3")


@pytest.fixture
def run(monkeypatch):
    """Runs a script, and returns its exit status."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")

    def call(script, *words):
        monkeypatch.setattr(sys, "argv", [str(word) for word in (script, *words)])
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stopped:
            return int(stopped.code)
        return 0

    return call


@pytest.mark.slow
def test_the_bundle_checks_itself_with_jax(run, tmp_path, capsys):
    bundle = tmp_path / "bundle"
    assert run(ROOT / "benchmarks/gpu_bundle.py", bundle, *TINY) == 0
    programs = json.loads((bundle / "programs.json").read_text())
    programs["large_update"]["expected"]["0"] *= 1.2
    (bundle / "programs.json").write_text(json.dumps(programs))
    assert run(bundle / "run_bundle.py") == 1
    verdicts = ["within" in line for line in capsys.readouterr().out.splitlines()]
    assert verdicts == [True, False, True]


GRAPH = """000: kCommandBuffer [source | sink]
    001: kCustomKernel [source | next=002 (1)] convert
    002: kWhile [prev=001 (1) | sink]
condition:
        003: kCustomKernel [source | sink] compare
      body:
        004: kCublasLtMatmul [source | sink]
"""
ON_THE_HOST = """005: kWhile [prev=000 (1) | sink]
condition:
    006: kCustomKernel [source | sink] compare
  body:
    007: kCommandBuffer [source | next=010 (1)]
        008: kCustomKernel [source | next=009 (1)] add
        009: kCustomKernel [prev=008 (1) | sink] tanh
    010: kDynamicSliceFusion [prev=007 (1) | sink]
"""


@pytest.fixture
def plan(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("gpu_plan")


def test_the_plan_objects_to_a_loop_on_the_host_and_to_a_full_card(plan):
    case = plan.case(plan.T4, "shallow,paper", length=30)
    good = plan.Program(0.89 * plan.T4.gigabytes, [], GRAPH, 0)
    bad = plan.Program(0.91 * plan.T4.gigabytes, [], GRAPH + ON_THE_HOST, 0)
    assert (good.host_work(30), bad.host_work(30)) == ((1, 0), (1 + 3 * 30, 1))
    assert not list(plan.faults(case, good))
    memory, loops = plan.faults(case, bad)
    assert "needs 12.9 GB" in memory
    assert "leaves 1 of its loops" in loops


def test_a_kernel_takes_as_long_as_its_bytes_or_its_arithmetic_and_a_start(plan):
    from gpu_compiler import KERNEL_SECONDS, Kernel

    card = plan.T4._replace(bytes_per_second=10, flop_per_second={"F32": 100})
    kernels = [Kernel("add", 3, 20, 0, "-"), Kernel("product", 1, 20, 500, "F32")]
    seconds = plan.Program(0, kernels, GRAPH, 0).seconds(card)
    assert seconds == pytest.approx(3 * 2 + 5 + 4 * KERNEL_SECONDS, abs=1e-9)
