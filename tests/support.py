"""Helpers that several test files use."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.merging import merge
from keras_deepnmt.model.batch import Batch
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
REFERENCE = SHARED / "reference"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data in ../shared")
COMMAND = [sys.executable, "-m", "keras_deepnmt"]
# Building graphs is most of the tests' time, and layer norms are nearly half of a graph. So only
# the tests of equations, and one for each way to train or to export, have them.
SMALL = {"embedding_size": 4, "state_size": 5, "layer_norm": False}


def randomise(model, seed=0):
    """Gives every weight, biases and norms too, a value that matters."""
    generator = np.random.default_rng(seed)
    model.assign(
        {
            name: generator.normal(name.endswith("gamma"), 0.5, weight.shape).astype(np.float32)
            for name, weight in model.named_weights().items()
        }
    )
    return model


def new_model(config, size=11, **arguments):
    """A model over `size` ids that stand for no words."""
    vocabulary = DictionaryVocabulary([None] * size)
    return TranslationModel(config, vocabulary, vocabulary, **arguments)


def random_model(config, **arguments):
    return randomise(new_model(config, **arguments))


def word_model(words=("a", "b", "c"), seed=0, **options):
    """A random model over a few words, whose ids start at 2."""
    vocabulary = DictionaryVocabulary([None, None, *words])
    config = ModelConfig(**SMALL | options)
    return randomise(TranslationModel(config, vocabulary, vocabulary), seed)


def padded(rows):
    longest = max(map(len, rows))
    ids = [[*row, *[0] * (longest - len(row))] for row in rows]
    return tf.constant(ids, tf.int32), tf.constant([len(row) for row in rows])


def make_batch(sources, targets):
    return Batch(*padded(sources), *padded(targets), tf.range(len(sources)) * 7919)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def run_process(*words, **options):
    """Runs `deepnmt` as a process of its own."""
    command = [*COMMAND, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


TINY = {
    "embedding_size": 12,
    "state_size": 16,
    "layer_norm": False,
    "vocab_size": 330,
    "batch_size": 16,
    "learning_rate": 0.01,
    "dropout_source": 0.1,
    "dropout_target": 0.1,
    "log_steps": 2,
    # With these, a run chooses nothing that would make its course depend on its length.
    "enc_transition_depth": 1,
    "linear_path": False,
    "tie_embeddings": "decoder",
    "schedule": "constant",
    "warmup_steps": 0,
    "average_decay": 0.999,
    "unigram_bias": False,
    "corpus_embeddings": False,
    "softmax_samples": 0,
    "subword_sampling": 0,
    "embedding_rate_factor": 1,
    "weight_decay": 0,
    "dropout_embedding": 0.1,
    "dropout_hidden": 0.1,
    "max_train_length": 100,
}


def resolved(**options):
    """A configuration with nothing left to choose."""
    plain = {name: value for name, value in TINY.items() if hasattr(TrainingConfig, name)}
    plain |= {
        "dropout_source": 0,
        "dropout_target": 0,
        "jit_compile": False,
        "precision": "float32",
    }
    return TrainingConfig(**merge(plain, options))


def as_words(options):
    return [f"--{name}={value}" for name, value in options.items()]


def read_checkpoint(path):
    """Returns a checkpoint's arrays and its record."""
    with np.load(path) as file:
        arrays = {name: file[name] for name in file.files}
    return arrays, json.loads(arrays.pop("record.json"))


def assert_same_arrays(ours, theirs, atol=1e-5):
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=atol, rtol=1e-4, err_msg=name)


def wait_for(condition, *processes, seconds=300):
    """Waits until `condition()` holds; fails if time runs out or one of `processes` ends first."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        assert all(process.poll() is None for process in processes), "the process ended"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
