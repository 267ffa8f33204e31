"""Holds the model against a second statement of its equations, over generated architectures."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tensorflow.python.ops import gen_math_ops

from equations import Equations
from keras_deepnmt.config import ModelConfig
from keras_deepnmt.model.randomness import sentence_masks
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
        linear_path=draw(st.booleans()),
        layer_norm=draw(st.booleans()),
        tie_embeddings=draw(st.sampled_from(["none", "decoder", "source_target", "all"])),
        **SMALL,
    )


@pytest.mark.slow
@settings(max_examples=8)
@given(architectures())
@example(ModelConfig(dec_high_cell="crgru", **DEEP))
@example(ModelConfig(dec_high_cell="crgru", linear_path=True, **DEEP))
@example(ModelConfig(dec_high_cell="cgru", dec_high_transition_depth=3, **DEEP))
def test_a_padded_batch_follows_the_equations(config):
    model = random_model(config)
    forced = model.decode(model.encode(BATCH.source, BATCH.source_lengths), BATCH.target)
    for row, (source, target) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        log_probs, attention = Equations(model.arrays()).score(config, source, target)
        ours = tf.nn.log_softmax(model.logits(forced.hidden[: len(target), row])).numpy()
        np.testing.assert_allclose(ours[range(len(target)), target], log_probs, atol=1e-4)
        weights = forced.attention[: len(target), row, : len(source)]
        np.testing.assert_allclose(weights, attention, atol=1e-4)


def test_dropout_masks_depend_on_the_sentence_alone_and_reach_the_right_products():
    model = random_model(ModelConfig(dec_high_cell="cgru", **DEEP), dropout=(0.5, 0.2))

    def masks(keys):
        with sentence_masks(model, keys):
            found = {
                path: getattr(part, "dropout_mask", None) for path, part in model.named_parts()
            }
        return {path: mask.numpy() for path, mask in found.items() if mask is not None}

    alone, rates = masks(tf.constant([17])), {}
    for path, mask in masks(tf.range(4000)).items():
        np.testing.assert_array_equal(mask[17], alone[path][0])
        assert mask.mean() == pytest.approx(1, abs=0.03)
        rates[path] = round((mask == 0).mean(), 1)
    assert all(getattr(part, "dropout_mask", None) is None for _, part in model.named_parts())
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


@pytest.mark.parametrize("training", [True, False])
def test_the_gradient_has_no_two_outer_products_that_onednn_would_confuse(training, monkeypatch):
    """It caches one kernel for both ways of transposing them, and then corrupts the heap."""
    product, flags = gen_math_ops.batch_mat_mul_v2, set()

    def watched(x, y, adj_x=False, adj_y=False, **options):
        if x.shape[-2 if adj_x else -1] == 1:
            flags.add((adj_x, adj_y))
        return product(x, y, adj_x, adj_y, **options)

    monkeypatch.setattr(gen_math_ops, "batch_mat_mul_v2", watched)
    model = random_model(ModelConfig(**SMALL), fused=False)
    with tf.GradientTape() as tape:
        logits = model(BATCH, training=training)
    tape.gradient(logits, model.trainable_weights)
    assert len(flags) == 1
