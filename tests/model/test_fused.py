"""Holds the hand-written gradients against automatic differentiation of the layers."""

import inspect
import runpy

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt import ModelConfig
from keras_deepnmt.layers import TransitionGRUCell, block
from keras_deepnmt.model import restated
from keras_deepnmt.model.fused.loss import full_losses, sampled_losses
from keras_deepnmt.training.update.gradients import gradients
from support import make_batch, new_model, randomise

BATCH = make_batch([[3, 9, 0], [5, 0]], [[7, 0], [2, 8, 0]])
SMALL = {"embedding_size": 4, "state_size": 5}
TESTED_DIGEST = restated.TESTED_DIGEST


class ScaledCell(TransitionGRUCell):
    def build(self, input_shape):
        super().build(input_shape)
        self.scale = self.add_weight(shape=(self.units,), initializer="ones")

    def call(self, inputs, states):
        output, _ = super().call(inputs, states)
        output = tf.sin(output) * self.scale
        return output, [output]


@pytest.fixture(autouse=True)
def fused_even_after_an_edit(monkeypatch):
    monkeypatch.setattr(restated, "TESTED_DIGEST", restated.digest())


def random_model(config, **arguments):
    rates = {"dropout": 0.25, "word_dropout": 0.25, "label_smoothing": 0.2}
    return randomise(new_model(config, **rates, **arguments))


def compute(model, traced=False, for_xla=False):
    values = {name: tf.constant(array) for name, array in model.arrays().items()}
    run = tf.function(gradients, autograph=False) if traced else gradients
    return run(model, values, BATCH, for_xla)


def assert_paths_agree(model, traced=False, for_xla=False):
    assert model.fused
    fused = compute(model, traced, for_xla)
    model.fused = False
    plain = compute(model, traced)
    np.testing.assert_allclose(fused[:2], plain[:2], rtol=1e-4)
    assert fused.by_name.keys() == plain.by_name.keys()
    for name, expected in plain.by_name.items():
        tolerance = 2e-3 * np.abs(expected).max() + 1e-5
        np.testing.assert_allclose(fused.by_name[name], expected, atol=tolerance, err_msg=name)
    return fused


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bideep", "biunidirectional_rgru", "dec_gru"])
def test_both_paths_give_one_loss_and_gradient_under_dropout(name):
    """With the next three tests, these take every branch. Other presets only recombine them."""
    assert_paths_agree(random_model(ModelConfig.from_preset(name, **SMALL)))


@pytest.mark.slow
def test_the_paths_agree_on_the_linear_path_of_each_block_that_has_an_input():
    deep = {"enc_transition_depth": 2, "dec_depth": 2, "dec_base_transition_depth": 3}
    config = ModelConfig(linear_path=True, dec_high_cell="crgru", **deep, **SMALL)
    found = assert_paths_agree(random_model(config), traced=True).by_name
    linear = {name for name in found if name.endswith("norm_3/gamma")}
    assert linear == {n.replace("kernel", "norm_3/gamma") for n in found if "input/kernel" in n}
    assert len(linear) == 6
    assert all(np.any(found[name]) for name in linear)


@pytest.mark.slow
def test_the_paths_agree_when_traced_and_without_layer_norm():
    deep = {"enc_transition_depth": 2, "dec_depth": 2, "dec_base_transition_depth": 3}
    config = ModelConfig(dec_high_cell="cgru", layer_norm=False, **deep, **SMALL)
    assert_paths_agree(random_model(config), traced=True)


@pytest.mark.parametrize("cell", ["rgru", "cgru", "crgru"])
def test_the_loops_as_they_are_arranged_for_xla_agree_too(cell):
    deep = {"enc_depth": 3, "enc_bidirectional_depth": 2, "enc_transition_depth": 2, "dec_depth": 2}
    config = ModelConfig(dec_high_cell=cell, linear_path=cell == "rgru", **deep, **SMALL)
    assert_paths_agree(random_model(config), for_xla=True)


@pytest.mark.parametrize("for_xla", [False, True])
def test_on_a_gpu_bfloat16_gives_nearly_the_gradient_of_float32(monkeypatch, for_xla):
    config = ModelConfig(embedding_size=16, state_size=32, enc_transition_depth=4, linear_path=True)
    keras.utils.set_random_seed(1)
    exact = new_model(config, fused=False)
    rounded = new_model(config, dtype="mixed_bfloat16").assign(exact.arrays())
    expected = compute(exact).by_name
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind])
    errors = {
        name: np.linalg.norm(found - expected[name]) / np.linalg.norm(expected[name])
        for name, found in compute(rounded, for_xla=for_xla).by_name.items()
    }
    assert 1e-4 < max(errors.values()) < 0.05, errors


def test_frozen_layers_get_no_gradient_and_pass_the_others_on():
    model = random_model(ModelConfig(**SMALL))
    whole = compute(model).by_name
    model.decoder.cells[0].attention.trainable = model.encoder.trainable = False
    found = assert_paths_agree(model).by_name
    assert set(found) == {n for n in whole if "attention" not in n and "encoder" not in n}
    np.testing.assert_allclose(found["source_embedding/table"], whole["source_embedding/table"])


@pytest.mark.parametrize("cell", [ScaledCell, keras.layers.LSTMCell])
def test_another_cell_takes_the_plain_path_and_each_of_its_weights_gets_a_gradient(cell):
    model = random_model(ModelConfig(**SMALL), cell=cell)
    assert not model.fused
    found = compute(model).by_name
    assert len(found) == len(model.trainable_weights)
    assert all(np.any(gradient) for gradient in found.values())


def test_the_recorded_digest_is_that_of_the_layers():
    advice = "Once the other tests here and in test_litert.py pass, put this in model/restated.py."
    assert restated.digest() == TESTED_DIGEST, advice


@pytest.mark.parametrize(
    ("old", "new", "fused"),
    [
        ("ops.tanh(candidate)", "ops.tanh(candidate)  # A comment.\n", True),
        ("ops.tanh(candidate)", "ops.sin(candidate)", False),
        ("ops.tanh(candidate)", "ops.clip(ops.tanh(candidate), -9, 9)", False),
    ],
)
def test_an_edited_block_trains_as_it_is_written(old, new, fused, tmp_path, monkeypatch):
    (tmp_path / "edited.py").write_text(inspect.getsource(block).replace(old, new))
    edited = runpy.run_path(str(tmp_path / "edited.py"))["GRUBlock"]
    model = random_model(ModelConfig(**SMALL))
    before = float(compute(model).loss)
    monkeypatch.setattr(block.GRUBlock, "call", edited.call)
    assert model.fused == fused
    assert np.isclose(compute(model).loss, before, rtol=1e-4) == ("sin" not in new)


def test_the_cost_of_a_very_unlikely_token_stays_exact():
    table, label = tf.constant([[500.0], [0.0], [-500.0]]), tf.constant([2])
    _, cost = full_losses(tf.ones([1, 1]), table, tf.zeros([3]), label, 0.1)
    assert float(cost[0]) == pytest.approx(1000)


def test_a_sampled_softmax_leaves_most_pieces_out_and_is_right_on_average():
    generator = np.random.default_rng(0)
    given = [tf.constant(generator.normal(0, 0.7, n), tf.float32) for n in ((6, 4), (400, 4), 400)]
    labels = tf.constant([3, 3, 7, 0, 399, 20])

    def outcome(losses, *more):
        with tf.GradientTape() as tape:
            tape.watch(given)
            loss = tf.reduce_sum(losses(*given, labels, 0.1, *more)[0])
        return [loss, *map(tf.convert_to_tensor, tape.gradient(loss, given))]

    sampled = tf.function(lambda key: outcome(sampled_losses, 100, key), autograph=False)
    draws = [sampled(tf.constant(key)) for key in range(400)]
    assert 80 < np.count_nonzero(draws[0][-1]) < 130
    everything = outcome(sampled_losses, 10**6, tf.constant(0))
    for exact, full, *each in zip(outcome(full_losses), everything, *draws, strict=True):
        np.testing.assert_allclose(full, exact, rtol=1e-5, atol=1e-5)
        assert np.linalg.norm(np.mean(each, 0) - exact) < 0.03 * np.linalg.norm(exact)
