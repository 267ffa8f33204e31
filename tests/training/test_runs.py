"""Whole runs in this process: what they survive, inherit and learn."""

import gzip
import json

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

import keras_deepnmt
from keras_deepnmt.inference.graph import InferenceGraph
from keras_deepnmt.storage.folder import checkpoints
from support import as_words, assert_same_arrays, read_checkpoint


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_damaged_checkpoint_is_passed_over_and_the_run_ends_as_it_did(deepnmt, run):
    newest = checkpoints(run)[0]
    expected, record = read_checkpoint(newest)
    content = bytearray(newest.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 400] = b"damaged " * 50
    newest.write_bytes(content)

    err = deepnmt("train", f"--model_dir={run}").err
    assert "step-00000120.npz is damaged" in err
    assert "after step 80" in err
    arrays, again = read_checkpoint(newest)
    assert_same_arrays(arrays, expected)
    assert all(again[key] == record[key] for key in ("position", "best", "stale", "updates"))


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
    traces, encode = [], InferenceGraph._encode
    monkeypatch.setattr(InferenceGraph, "_encode", lambda *a: traces.append(1) or encode(*a))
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


def test_the_output_bias_starts_at_the_targets_frequencies_in_a_new_model_only(
    train, scripted, trained, corpus, tmp_path
):
    def bias(folder):
        return read_checkpoint(checkpoints(folder)[0])[0]["weights/output/bias"]

    options = {"unigram_bias": True, "max_steps": 1, "label_smoothing": 0.2}
    train(tmp_path / "new", **options)
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "new/target.model"))
    lines = pieces.encode(corpus.train["train_target"].read_text().splitlines(), add_eos=True)
    counts = np.bincount([*np.concatenate(lines), *range(len(pieces))])
    expected = 0.8 * counts / counts.sum() + 0.2 / len(pieces)
    np.testing.assert_allclose(tf.nn.softmax(bias(tmp_path / "new")), expected, rtol=1e-5)

    train(tmp_path / "tuned", init_from=trained, **options)
    inherited = read_checkpoint(trained / "weights.npz")[0]["weights/output/bias"]
    np.testing.assert_array_equal(bias(tmp_path / "tuned"), inherited)


def test_training_lowers_the_cross_entropy_and_keeps_the_best_weights(trained, corpus):
    _, record = read_checkpoint(checkpoints(trained)[0])
    first, last = record["validations"]
    guessing = np.log(330)
    assert last["cross_entropy"] < first["cross_entropy"] < guessing
    assert last["cross_entropy"] < guessing / 2
    best = max(first, last, key=lambda each: (each["bleu"], -each["cross_entropy"]))

    sources, references = (
        corpus.files[f"valid_{side}"].read_text().splitlines() for side in ("source", "target")
    )
    translator = keras_deepnmt.Translator.load(trained, beam_size=1)
    found = keras_deepnmt.evaluate(translator, sources, references)
    assert found.chrf > 5  # Seeds give 8 to 12.
    assert (found.bleu, found.chrf) == pytest.approx((best["bleu"], best["chrf"]))
    cost = -np.mean(translator.score(sources, references))
    assert cost == pytest.approx(best["cross_entropy_per_sentence"], rel=1e-5)
