"""Runs the manual's examples."""

import contextlib
import http.client
import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_deepnmt as nmt
from keras_deepnmt.storage.folder import checkpoints
from manual import examples
from support import COMMAND, ROOT, TINY, as_words, free_port, wait_for, word_model

pytestmark = pytest.mark.slow
_JSON = {"Content-Type": "application/json"}


@pytest.fixture
def run_script(monkeypatch):
    def run(path, *words):
        monkeypatch.syspath_prepend(path.parent)
        monkeypatch.setattr(sys, "argv", [str(word) for word in (path, *words)])
        return runpy.run_path(str(path), run_name="__main__")

    return run


@pytest.fixture
def workplace(corpus, tmp_path, monkeypatch):
    """A working folder with the files that the page on extending speaks of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_code.py").write_text(examples("extending.md")[0] + examples("python.md")[1])
    (tmp_path / "data").mkdir()
    sides = zip(corpus.train.values(), ("en", "de"), strict=True)
    return [Path(shutil.copy(path, f"data/train.{language}")) for path, language in sides]


def test_ones_own_layers_loss_and_optimiser_are_killed_resumed_exported_and_served(
    workplace, spawn, deepnmt
):
    lines = examples("extending.md", "sh")[0].replace("\\\n", " ").splitlines()
    train, resume, export, serve = (shlex.split(line)[1:] for line in lines)
    small = {**TINY, "max_steps": 60, "checkpoint_steps": 5, "warmup_steps": 0}
    small |= {"model_class": "LengthAware", "optimizer": "Muon"}
    process = spawn([*COMMAND, *train, *as_words(small)])
    wait_for(lambda: checkpoints(Path("lstm")), process)
    process.kill()
    process.wait()

    log = deepnmt(*resume).err
    assert re.search(r"Resuming .* after step \d+, with automatic gradients", log)
    assert "Finished at step 60" in log
    assert "focal_loss" in Path("lstm/train.flags").read_text()
    deepnmt(*export)
    port = free_port()
    server = spawn([*COMMAND, *serve, f"--port={port}", f"--grpc_port={free_port()}"])
    sentence = workplace[0].read_text().splitlines()[0]
    (expected,) = nmt.Translator.load("lstm").translate([sentence])

    def answer():
        request = {"q": sentence, "source": "en", "target": "de"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            try:
                connection.request("POST", "/translate", json.dumps(request), _JSON)
                return json.load(connection.getresponse()).get("translatedText")
            except ConnectionError:
                return None

    assert wait_for(answer, server) == expected


def test_the_guides_work_as_they_say(workplace, monkeypatch, capsys):
    train = nmt.train
    short = {**TINY, "enc_transition_depth": 2, "max_steps": 10}
    monkeypatch.setattr(nmt, "train", lambda *a, **k: train(*a, **k | short), raising=False)
    names = {"__name__": "__main__"}
    for example in examples("extending.md"):
        exec(example, names)

    logs = names["history"].history
    assert logs["loss"][-1] < logs["loss"][0]
    assert len(logs["val_bleu"]) == capsys.readouterr().out.count(" BLEU:") == 2
    config = nmt.TranslationModel.load("exports").config
    assert (config.transition_cell, config.attention) == ("Custom>Highway", "Custom>AdditiveHeads")


@pytest.mark.usefixtures("eager")
def test_the_guide_on_activations_closes_gates_and_opens_them_again(workplace, monkeypatch, capsys):
    model = word_model(("a", "dog"), enc_transition_depth=4, layer_norm=True)
    before = model.arrays()
    monkeypatch.setattr(nmt.TranslationModel, "load", lambda path: model)
    for language in ("en", "de"):
        Path(f"data/valid.{language}").write_text("a dog")
    names = {}
    for example in examples("activations.md"):
        exec(example, names)
    scores = re.findall(r": (-\S+)", capsys.readouterr().out)
    assert len(scores) == len(set(scores)) == 5
    assert [len(axes.lines) for axes in names["figure"].axes] == [1, 3]
    np.testing.assert_equal(model.arrays(), before)


def test_the_notebooks_are_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/generate_notebook.py"))
    for guide in script["GUIDES"]:
        stored = (ROOT / f"docs/{guide}.ipynb").read_text()
        assert script["notebook"](guide) == stored, "Run make docs."


def test_the_example_script_saves_and_exports_one_model(run_script, corpus, tmp_path, monkeypatch):
    preset = nmt.ModelConfig.from_preset
    shallow = {"enc_depth": 1, "dec_depth": 1, "enc_transition_depth": 1}  # It traces faster.
    shallow |= {"dec_base_transition_depth": 2, "layer_norm": False}
    monkeypatch.setattr(nmt.ModelConfig, "from_preset", lambda *a, **k: preset(*a, **k | shallow))
    words = [*corpus.train.values(), f"--output_dir={tmp_path / 'new'}", "--epochs=1", "--width=6"]
    model = run_script(ROOT / "docs/keras_model.py", *words)["model"]
    saved = keras.saving.load_model(tmp_path / "new/model.keras")
    assert saved.optimizer.iterations == model.optimizer.iterations == 2
    exported = nmt.TranslationModel.load(tmp_path / "new/exports/1")
    for name, array in model.arrays().items():
        assert (saved.arrays()[name] == array).all()
        assert (exported.arrays()[name] == array).all()
