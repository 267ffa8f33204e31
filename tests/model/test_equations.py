"""Holds the model against a second statement of its equations, over generated architectures."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from equations import Equations
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.layers.run import Run
from keras_deepnmt.model import dropout
from keras_deepnmt.model.loss import TokenLosses
from keras_deepnmt.training.gradients import gradients
from support import make_batch, random_model

SOURCES, TARGETS = [[3, 9, 4, 0], [5, 0]], [[7, 0], [2, 8, 0]]
BATCH = make_batch(SOURCES, TARGETS)
SMALL = {"embedding_size": 4, "state_size": 5}
DEEP = {"enc_depth": 3, "enc_bidirectional_depth": 2, "enc_transition_depth": 2, "dec_depth": 2}
DEEP |= {"dec_base_transition_depth": 3, "dec_high_context": True, **SMALL}


@st.composite
def architectures(draw):
    levels, cell = draw(st.integers(1, 3)), draw(st.sampled_from(["gru", "rgru", "cgru", "crgru"]))
    return ModelConfig(
        enc_depth=levels,
        enc_bidirectional_depth=draw(st.integers(1, levels)),
        enc_transition_depth=draw(st.integers(1, 3)),
        dec_depth=draw(st.integers(1, 3)),
        dec_base_transition_depth=draw(st.integers(2, 4)),
        dec_high_cell=cell,
        dec_high_transition_depth=draw(st.integers(1 + ("c" in cell), 3 - (cell == "crgru"))),
        dec_high_context=draw(st.booleans()),
        layer_norm=draw(st.booleans()),
        tie_embeddings=draw(st.sampled_from(["none", "decoder", "source_target", "all"])),
        **SMALL,
    )


@settings(max_examples=14)
@given(architectures())
@example(ModelConfig(dec_high_cell="crgru", **DEEP))
@example(ModelConfig(dec_high_cell="cgru", dec_high_transition_depth=3, **DEEP))
def test_a_padded_batch_follows_the_equations(config):
    model = random_model(config)
    run = Run.reading(model)
    forced = model.force(model.encode(BATCH.source, BATCH.source_lengths, run), BATCH.target, run)
    for row, (source, target) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        log_probs, attention = Equations(model.arrays()).score(config, source, target)
        ours = tf.nn.log_softmax(model.logits(forced.hidden[: len(target), row], run)).numpy()
        np.testing.assert_allclose(ours[range(len(target)), target], log_probs, atol=1e-4)
        weights = forced.attention[: len(target), row, : len(source)]
        np.testing.assert_allclose(weights, attention, atol=1e-4)


@pytest.mark.parametrize(
    ("cell", "layer_norm", "traced"),
    [("rgru", True, True), ("cgru", False, False), ("crgru", True, False)],
)
def test_closed_form_gradients_equal_automatic_ones_under_dropout(cell, layer_norm, traced):
    model = random_model(ModelConfig(dec_high_cell=cell, layer_norm=layer_norm, **DEEP))
    rates = {f"dropout_{name}": 0.25 for name in ("embedding", "hidden", "source", "target")}
    config = TrainingConfig(label_smoothing=0.2, **rates)
    weights = {name: w for name, w in model.named_weights().items() if w.trainable}
    values = {name: tf.constant(weight.numpy()) for name, weight in weights.items()}

    with tf.GradientTape() as tape:
        tape.watch(values)
        masks = dropout.feature_masks(model, config, BATCH.keys)
        words = dropout.word_masks(config, BATCH.keys, 4, 3)
        run = Run({id(weights[name]): value for name, value in values.items()}, masks)
        encoded = model.encode(BATCH.source, BATCH.source_lengths, run, words)
        hidden = model.force(encoded, BATCH.target, run, words).hidden
        loss = 0
        for row, target in enumerate(TARGETS):
            labels = 0.8 * tf.one_hot(target, 11) + 0.2 / 11
            logits = model.logits(hidden[: len(target), row], run)
            loss -= tf.reduce_sum(labels * tf.nn.log_softmax(logits))

    def compute():
        return gradients(model, config, values, BATCH)

    ours = tf.function(compute, autograph=False)() if traced else compute()
    assert float(ours.loss) == pytest.approx(float(loss), rel=1e-5)
    for name, expected in tape.gradient(loss, values).items():
        expected = tf.convert_to_tensor(expected)
        np.testing.assert_allclose(ours.by_name[name], expected, rtol=2e-3, atol=2e-4, err_msg=name)


def test_the_cost_of_a_very_unlikely_token_stays_exact():
    table, label = tf.constant([[500.0], [0.0], [-500.0]]), tf.constant([2])
    (_, cost), _ = TokenLosses(0.1).forward(tf.ones([1, 1]), table, tf.zeros([3]), label)
    assert float(cost[0]) == pytest.approx(1000)


def test_dropout_masks_depend_on_the_sentence_alone_and_reach_the_right_products():
    model = random_model(ModelConfig(dec_high_cell="cgru", **DEEP))
    config = TrainingConfig(dropout_embedding=0.5, dropout_hidden=0.2)
    masks = dropout.feature_masks(model, config, tf.range(4000))
    alone = dropout.feature_masks(model, config, tf.constant([17]))
    rates = {}
    for path, part in model.named_parts():
        if id(part) in masks:
            mask = masks[id(part)].numpy()
            np.testing.assert_array_equal(mask[17], alone[id(part)][0])
            assert mask.mean() == pytest.approx(1, abs=0.03)
            rates[path] = round((mask == 0).mean(), 1)
    assert {path for path, rate in rates.items() if rate == 0.5} == {
        "encoder/level_1_forward/block_1/input/",
        "encoder/level_1_backward/block_1/input/",
        "decoder/level_1/block_1/input/",
        "readout/previous/",
    }
    assert set(rates.values()) == {0.5, 0.2}
    for site in ("attention/", "attention/keys/", "block_2/input/"):
        assert f"decoder/level_1/{site}" in rates
        assert f"decoder/level_2/{site}" not in rates
    assert {"decoder/level_2/attention/query/", "decoder/initial_state/", "output/"} <= set(rates)
