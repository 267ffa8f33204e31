"""The benchmarks for a GPU run on a CPU, with a tiny model."""

import json
import runpy
import sys

import pytest
from tensorflow.python.framework.config import disable_op_determinism

from support import ROOT

pytestmark = pytest.mark.slow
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

    yield call
    disable_op_determinism()


def test_training_search_and_the_export_agree_with_the_plain_equations(run, capsys):
    assert run(ROOT / "benchmarks/gpu.py", *TINY, "--repeats=1") == 0
    assert capsys.readouterr().out.count("within") == 5


def test_the_bundle_checks_itself_with_jax(run, tmp_path, capsys):
    bundle = tmp_path / "bundle"
    assert run(ROOT / "benchmarks/gpu_bundle.py", bundle, *TINY) == 0
    programs = json.loads((bundle / "programs.json").read_text())
    programs["large_update"]["expected"]["0"] *= 1.1
    (bundle / "programs.json").write_text(json.dumps(programs))
    assert run(bundle / "run_bundle.py") == 1
    verdicts = ["within" in line for line in capsys.readouterr().out.splitlines()]
    assert verdicts == [True, False, True]


def test_a_loop_counts_its_kernels_once_for_each_trip():
    hlo = """%body (p: f32[2]) -> f32[2] {
  %p = f32[2]{0} parameter(0)
  %a = (f32[2]{0}, f32[]) fusion(%p), kind=kLoop, calls=%fused
  ROOT %b = f32[2]{0} get-tuple-element(%a), index=0
}
ENTRY %main (x: f32[2]) -> f32[2] {
  %x = f32[2]{0} copy(%y)
  ROOT %w = f32[2]{0} while(%x), body=%body, backend_config={"known_trip_count":{"n":"30"}}
}"""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        assert runpy.run_path(str(ROOT / "benchmarks/gpu_kernels.py"))["launches"](hlo) == 31
