"""What goes wrong gets one line, with the cause and the remedy."""

import os
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt.cli import runtime
from keras_deepnmt.cli.common import output_stream
from keras_deepnmt.cli.main import COMMANDS
from keras_deepnmt.storage.folder import write_model
from support import word_model, write_lines
from tensorflow_settings import grappler, uses_grappler


def replace_run(monkeypatch, command, run):
    place = f"keras_deepnmt.cli.{COMMANDS[command]}"
    monkeypatch.setattr(place.replace(":", "."), pkgutil.resolve_name(place)._replace(run=run))


def gpu_is_full():
    message = "OOM when allocating tensor with shape[9] on /device:GPU:0 by allocator GPU_0_bfc"
    raise tf.errors.ResourceExhaustedError(None, None, f"Graph execution error:\n\n{message}")


@pytest.mark.parametrize(
    ("command", "allocate", "memory", "remedy"),
    [
        ("train", lambda: np.ones(2**58, np.uint8), "memory", "--accumulation_steps"),
        ("translate", gpu_is_full, "GPU memory", "--batch_size"),
        pytest.param(  # TensorFlow tries again for ten seconds.
            *("score", lambda: tf.fill([2**28, 2**28], 1.0), "memory", "--batch_size"),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_end_of_memory_is_named(deepnmt, monkeypatch, allocate, memory, command, remedy):
    replace_run(monkeypatch, command, lambda _: allocate())
    (line,) = deepnmt(command, status=1).err.splitlines()
    assert f"error: Out of {memory}." in line
    assert remedy in line


@pytest.mark.parametrize("message", ["libdevice not found at ./x.bc", "JIT compilation failed."])
def test_missing_cuda_files_are_named(deepnmt, monkeypatch, message):
    def fail(_):
        raise tf.errors.UnknownError(None, None, f"Graph execution error:\n\n{message}")

    replace_run(monkeypatch, "train", fail)
    (line,) = deepnmt("train", status=1).err.splitlines()
    assert "keras-deepnmt[gpu]" in line


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    "words",
    [
        "translate --model=model --input=text",
        "score --model=model --source=text --target=text",
        "export --model=model --export_dir=new",
        "average --model=model,model --model_dir=new",
        "train --init_from=model --model_dir=new --train_source=text --train_target=text",
    ],
)
def test_weights_that_are_not_numbers_are_refused(deepnmt, tmp_path, monkeypatch, words, value):
    monkeypatch.chdir(tmp_path)
    stored = word_model()
    weights = stored.arrays()
    weights["output/bias"][2] = value
    write_model("model", stored.metadata, weights)
    write_lines(tmp_path / "text", ["a b"])
    result = deepnmt(*words.split(), status=1)
    (line,) = (line for line in result.err.splitlines() if " characters on " not in line)
    assert "NaN or infinity in output/bias" in line
    assert "earlier checkpoint" in line
    assert (result.out, sorted(os.listdir())) == ("", ["model", "text"])


def test_a_closed_output_is_a_failure_if_it_costs_a_file(deepnmt, tmp_path, monkeypatch):
    def write(values):
        with output_stream(values["output"]):
            raise BrokenPipeError

    monkeypatch.setattr("keras_deepnmt.cli.main.discard", lambda _: None)
    replace_run(monkeypatch, "translate", write)
    assert not deepnmt("translate", "--model=m", "--output=-").err
    failed = deepnmt("translate", "--model=m", f"--output={tmp_path}/file", status=141)
    assert "file was not written" in failed.err


@pytest.mark.slow
def test_a_command_scores_without_tf32_and_without_noise_from_tensorflow(tmp_path):
    model = word_model()
    write_model(tmp_path / "model", model.metadata, model.arrays())
    write_lines(tmp_path / "text", ["a b"])
    program = """
from keras_deepnmt.cli.main import run
assert run("score --model=model --source=text --target=text".split()) == 0
import tensorflow as tf
assert not tf.config.experimental.tensor_float_32_execution_enabled()
"""
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=hidden, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert float(result.stdout) < 0


def test_a_command_leaves_the_settings_of_an_imported_tensorflow_alone():
    with grappler(True):
        runtime.start_tensorflow()
        assert tf.config.experimental.tensor_float_32_execution_enabled()
        assert uses_grappler()
