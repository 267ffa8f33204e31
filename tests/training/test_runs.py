"""Whole runs in this process: what they refuse, inherit and record."""

import collections
import gzip
import json
import shutil

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

from keras_deepnmt.inference.ensemble import Ensemble
from keras_deepnmt.storage.folder import checkpoints
from support import TINY, as_words, assert_same_arrays, read_checkpoint, write_lines


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def events(folder):
    """Returns the steps at which each tag was written."""
    steps = collections.defaultdict(list)
    for path in sorted(folder.glob("tensorboard/events.*")):
        for event in tf.compat.v1.train.summary_iterator(str(path)):
            for value in event.summary.value:
                steps[value.tag].append(event.step)
    return steps


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture
def train(deepnmt, corpus):
    def call(folder, status=0, **options):
        options = {**TINY, **corpus.train, "model_dir": folder, **options}
        return deepnmt("train", *as_words(options), status=status)

    return call


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_source": "missing.en"}, "missing.en: no such file"),
        ({"train_source": "three", "train_target": "two"}, "three has 3 lines and two has 2"),
        ({"train_source": "empty", "train_target": "empty"}, "no sentence pairs"),
        ({"train_source": "latin", "train_target": "two"}, "latin, line 2"),
        ({"valid_source": "three", "valid_target": "two"}, "three has 3 lines"),
        ({"enc_depth": 2, "enc_bidirectional_depth": 3}, "exceeds --enc_depth=2"),
        ({"dec_base_transition_depth": 1}, "at least 2"),
        ({"max_train_length": 1}, "longer than --max_train_length=1"),
        ({"source_vocab": "two", "target_vocab": "two"}, "two"),
        ({"init_from": "nowhere"}, "no model at nowhere"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_leaves_nothing(
    train, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("three", "abc"), ("two", "ab"), ("empty", "")):
        write_lines(tmp_path / name, lines)
    (tmp_path / "latin").write_bytes(b"a\ncaf\xe9\n")
    assert message in train("new/model", status=1, **options).err
    assert not (tmp_path / "new").exists()


def test_resuming_with_another_architecture_or_corpus_is_refused(train, run, corpus, tmp_path):
    before = contents(run)
    assert "--dec_depth was 1, now 2" in train(run, status=1, dec_depth=2).err
    assert "--vocab_size was 330, now 400" in train(run, status=1, vocab_size=400).err
    lines = corpus.train["train_source"].read_text().splitlines()
    changed = write_lines(tmp_path / "changed.en", [*lines[:-1], "Another sentence."])
    assert "changed.en" in train(run, status=1, train_source=changed).err
    assert before.items() <= contents(run).items()


def test_a_damaged_checkpoint_is_passed_over_and_curves_do_not_double_back(train, run, corpus):
    newest = checkpoints(run)[0]
    expected, record = read_checkpoint(newest)
    content = bytearray(newest.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 400] = bytes(400)
    newest.write_bytes(content)

    options = {"max_steps": 120, "valid_steps": 60, "learning_rate": 0.02, **corpus.files}
    err = train(run, **options).err
    assert "step-00000120.npz is damaged" in err
    assert "after step 80" in err
    arrays, again = read_checkpoint(newest)
    assert_same_arrays(arrays, expected)
    assert all(again[key] == record[key] for key in ("position", "best", "stale", "updates"))
    assert events(run)["train/loss"] == [1, *range(2, 121, 2)]
    assert events(run)["valid/bleu"] == [60, 120]


def test_non_finite_updates_stop_the_run_and_spare_its_checkpoints(train, run):
    before = contents(run / "checkpoints")
    err = train(run, status=1, max_steps=200, learning_rate=1e38, max_bad_steps=3).err
    assert err.count("Skipped update") == 3
    assert "Stopped after 3 non-finite updates" in err
    assert contents(run / "checkpoints") == before


def test_fine_tuning_inherits_the_model_and_stops_when_patience_ends(
    deepnmt, trained, corpus, tmp_path, monkeypatch
):
    sides = (path.read_text().splitlines() for path in corpus.train.values())
    rows = [*map("\t".join, zip(*sides, strict=True)), "A blank target.\t"]
    (tmp_path / "more.tsv.gz").write_bytes(gzip.compress("\r\n".join(rows).encode()))
    traces, encode = [], Ensemble._encode
    monkeypatch.setattr(Ensemble, "_encode", lambda *a: traces.append(1) or encode(*a))
    options = {"init_from": trained, "learning_rate": 0, "valid_steps": 1, "patience": 2}
    options |= {"train_tsv": tmp_path / "more.tsv.gz", "train_weights": "1,3", **corpus.files}
    err = deepnmt("train", *as_words(options), f"--model_dir={tmp_path / 'tuned'}").err

    assert "dropped 1 with a blank side" in err
    assert "Finished at step 2: no better bleu in --patience=2" in err
    assert len(traces) == 2  # Search and scoring, once each for all three validations.
    first, second = (read_checkpoint(f / "weights.npz")[0] for f in (trained, tmp_path / "tuned"))
    assert_same_arrays(first, second, atol=1e-7)
    configs = [json.loads((f / "config.json").read_text()) for f in (trained, tmp_path / "tuned")]
    assert all(configs[0][key] == configs[1][key] for key in ("model", "vocabularies"))


@pytest.mark.usefixtures("eager")
def test_the_output_bias_starts_at_the_targets_frequencies_in_a_new_model_only(
    train, trained, corpus, tmp_path
):
    def bias(folder):
        return read_checkpoint(checkpoints(folder)[0])[0]["weights/output/bias"]

    options = {"unigram_bias": True, "learning_rate": 0, "max_steps": 1, "label_smoothing": 0.2}
    train(tmp_path / "new", **options)
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "new/target.model"))
    lines = pieces.encode(corpus.train["train_target"].read_text().splitlines(), add_eos=True)
    counts = np.bincount([*np.concatenate(lines), *range(len(pieces))])
    expected = 0.8 * counts / counts.sum() + 0.2 / len(pieces)
    np.testing.assert_allclose(tf.nn.softmax(bias(tmp_path / "new")), expected, rtol=1e-5)

    train(tmp_path / "tuned", init_from=trained, **options)
    inherited = read_checkpoint(trained / "weights.npz")[0]["weights/output/bias"]
    np.testing.assert_array_equal(bias(tmp_path / "tuned"), inherited)


def test_training_lowers_the_cross_entropy_and_keeps_the_best_weights(trained):
    _, record = read_checkpoint(checkpoints(trained)[0])
    first, last = record["validations"]
    guessing = np.log(330)
    assert last["cross_entropy"] < first["cross_entropy"] < guessing
    assert last["cross_entropy"] < guessing / 2
    kept = read_checkpoint(trained / "weights.npz")[1]
    assert kept["metrics"]["bleu"] == max(first["bleu"], last["bleu"])


def test_tensorboard_gets_curves_samples_maps_and_flags(trained):
    curves = ["loss", "cross_entropy", "cross_entropy_per_sentence", "learning_rate"]
    curves += ["tokens_per_second", "padding_share", "gradient_norm"]
    assert events(trained).keys() >= {
        *(f"train/{name}" for name in curves),
        *(f"valid/{name}" for name in ("bleu", "chrf", *curves[1:3])),
        "gradient_norm/encoder/level_1_backward",
        "gradient_norm/decoder/level_1/block_2",
        "translations",
        "attention/sentence_1",
        "_hparams_/session_start_info",
    }
