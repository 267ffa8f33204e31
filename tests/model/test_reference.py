"""Holds imported models against what the authors' implementation computed with them."""

import functools
import json

import numpy as np
import pytest

from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.nematus.layout import pieces
from keras_deepnmt.nematus.reading import read_nematus
from keras_deepnmt.training.update.gradients import gradients
from support import REFERENCE, make_batch, needs_shared, padded

pytestmark = [needs_shared, pytest.mark.usefixtures("eager")]
CASES = sorted({path.parent.name for path in REFERENCE.glob("*/model.npz")} - {"source-factors"})
# Together these have each kind of level and block, and so each branch of the fused path.
VARIED = ["alternating-stacked-GRU", "alternating-stacked-crGRU", "cGRU-high-transition"]
VARIED += ["bideep-no-layernorm", "wmt17-deeptransition", "tied-all-embeddings"]


@functools.cache
def case(name):
    folder = REFERENCE / name
    metadata, weights = read_nematus(folder / "model.npz")
    model = TranslationModel.from_metadata(metadata, dropout=0, label_smoothing=0).assign(weights)
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    return model, TensorFlowRuntime([model]), expected


def test_no_reference_folder_is_missed():
    assert len(CASES) == 20


@pytest.mark.parametrize("name", CASES)
def test_parameter_count_log_probabilities_and_attention(name):
    model, runtime, expected = case(name)
    if name != "wmt17-weightnorm":  # Its gains are folded into the matrices.
        assert model.count_params() == expected["parameter_count"]
    pairs = expected["pairs"]
    ids = runtime.target_ids([pair["target"] for pair in pairs])
    assert ids == [pair["target_ids"] for pair in pairs]
    scored = runtime.score([pair["source"] for pair in pairs], [[x] for x in ids], attention=True)
    for (ours,), pair in zip(scored, pairs, strict=True):
        np.testing.assert_allclose(ours.token_log_probs, pair["token_log_probs"], atol=1e-4, rtol=0)
    attention = expected["attention"]
    ours = scored[attention["pair"]][0].attention
    np.testing.assert_allclose(ours, attention["values"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["alternating-odd-depth", "mixed-encoder", "deeptransition"])
def test_encoder_context(name):
    model, runtime, expected = case(name)
    rows = [[*runtime.source.encode(pair["source"]), 0] for pair in expected["pairs"]]
    annotations = model.encode(*padded(rows)).memories[0].annotations
    row, values = expected["encoder_context"]["pair"], expected["encoder_context"]["values"]
    np.testing.assert_allclose(annotations[row, : len(values)], values, atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIED)
def test_beam_search(name):
    _, runtime, expected = case(name)
    groups = {}
    for entry in expected["beam_search"]:
        groups.setdefault((entry["beam_size"], entry["maxlen"]), []).append(entry)
    for (size, most), entries in groups.items():
        config = SearchConfig(
            beam_size=size,
            n_best=size,
            length_penalty=0,
            loop_penalty=0,
            min_length=0,
            max_length=most,
        )
        found = runtime.search([entry["source"] for entry in entries], config)
        for ours, entry in zip(found, entries, strict=True):
            theirs = entry["hypotheses"]
            assert [h.ids for h in ours] == [h["ids"] for h in theirs]
            assert [h.finished for h in ours] == [h["ids"][-1] == 0 for h in theirs]
            assert [-h.log_prob for h in ours] == pytest.approx(
                [h["cost"] for h in theirs], abs=1e-4
            )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fused"),
    [*((name, True) for name in [*VARIED, "mixed-encoder"]), ("cGRU-high-transition", False)],
)
def test_gradient_norms(name, fused):
    model, _, expected = case(name)
    pairs, weights = expected["pairs"], model.named_weights()
    batch = make_batch([p["source_ids"] for p in pairs], [p["target_ids"] for p in pairs])
    values = {name: weight.value.value() for name, weight in weights.items() if weight.trainable}
    model.fused = fused
    found = gradients(model, values, batch)
    assert float(found.loss) / len(pairs) == pytest.approx(expected["mean_cost"], abs=1e-4)

    norms = {}
    for name, weight in weights.items():
        gradient = np.asarray(found.by_name.get(name, np.zeros(weight.shape))) / len(pairs)
        parts = pieces(name, tuple(weight.shape), model.config)
        cuts = [parts[0].shape[-1]][: len(parts) - 1]
        for piece, part in zip(parts, np.split(gradient, cuts, axis=-1), strict=True):
            norms[piece.name] = np.linalg.norm(part)
    assert norms.keys() == expected["gradient_norms"].keys()
    for name, norm in expected["gradient_norms"].items():
        np.testing.assert_allclose(norms[name], norm, rtol=1e-3, atol=1e-5, err_msg=name)
