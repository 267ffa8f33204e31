"""Runs the manual's examples, and the benchmark that people with a GPU are asked to run."""

import re
import runpy
import sys

import keras
import pytest

import keras_deepnmt as nmt
from support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def run_script(monkeypatch):
    def run(path, *words):
        monkeypatch.syspath_prepend(path.parent)
        monkeypatch.setattr(sys, "argv", [str(word) for word in (path, *words)])
        return runpy.run_path(str(path), run_name="__main__")

    return run


def test_the_page_on_extending_works_as_it_says(corpus, tmp_path, capsys):
    names = {f"{side}s": corpus.train[f"train_{side}"] for side in ("source", "target")}
    names = {name: path.read_text().splitlines() for name, path in names.items()}
    page = (ROOT / "docs/extending.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)

    logs = names["history"].history
    assert logs["loss"][-1] < logs["loss"][0]
    assert len(logs["val_bleu"]) == capsys.readouterr().out.count(" BLEU:") == 3
    with pytest.raises(nmt.InputError, match="--gradient_noise must be at least 0"):
        names["NoisyConfig"](gradient_noise=-1)


def test_the_example_script_saves_and_exports_one_model(run_script, corpus, tmp_path):
    words = [*corpus.train.values(), f"--output_dir={tmp_path / 'new'}", "--epochs=1", "--width=6"]
    model = run_script(ROOT / "docs/keras_model.py", *words)["model"]
    saved = keras.saving.load_model(tmp_path / "new/model.keras")
    assert saved.optimizer.iterations == model.optimizer.iterations == 2
    exported = nmt.TranslationModel.load(tmp_path / "new/exports/1")
    for name, array in model.arrays().items():
        assert (saved.arrays()[name] == array).all()
        assert (exported.arrays()[name] == array).all()


def test_the_gpu_benchmark_runs_on_a_cpu(run_script, capsys):
    with pytest.raises(SystemExit) as stopped:
        run_script(ROOT / "benchmarks/gpu.py", "--tiny", "--updates=1", "--length=3")
    assert stopped.value.code == 0
    assert capsys.readouterr().out.count("within") == 2
