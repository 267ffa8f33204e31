"""A user's layer in the place of attention, and `activations`."""

import keras
import numpy as np
import pytest
from keras import ops

import keras_deepnmt as nmt
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.nematus.writing import write_nematus
from keras_deepnmt.training.update.gradients import gradients
from manual import TwoHeads
from support import make_batch, new_model, random_model, word_model

pytestmark = pytest.mark.usefixtures("eager")
SMALL = nmt.ModelConfig(embedding_size=3, state_size=4)


class Mean(keras.layers.Layer):
    """Attends to all positions alike, and needs no `prepare`."""

    def __init__(self, units):
        super().__init__()

    def call(self, queries, memory, mask):
        weights = ops.softmax(ops.where(mask[:, None], 0 * queries[..., :1], -1e9))
        return ops.matmul(weights, memory), weights


class Unmasked(Mean):
    def call(self, queries, memory, mask):
        return super().call(queries, memory, ops.ones_like(mask))


class Narrow(Mean):
    def prepare(self, annotations):
        return annotations[..., :3]


class Dropping(Mean):
    def __init__(self, units):
        super().__init__(units)
        self.drop = keras.layers.Dropout(0.5)

    def prepare(self, annotations):
        return self.drop(annotations)


@pytest.fixture(scope="module")
def heads():
    words = word_model(dec_depth=2, dec_high_cell="cgru", right_to_left=True)
    sides = [words.source_vocabulary] * 2
    return nmt.TranslationModel.from_metadata(
        type(words.metadata)(words.config, *sides), 1, attention=TwoHeads
    )


def test_each_weight_of_each_levels_attention_is_trained(heads):
    values = {name: weight.value.value() for name, weight in heads.named_weights().items()}
    found = gradients(heads, values, make_batch([[2, 3, 0], [4, 0]], [[3, 0], [2, 4, 0]])).by_name
    assert not heads.fused
    assert len(found) == len(heads.trainable_weights)
    assert {name[:15] for name in found if "attention" in name} == {
        "decoder/level_1",
        "decoder/level_2",
    }
    assert all(np.any(gradient) for gradient in found.values())


def test_a_padded_beam_finds_the_scores_that_each_sentence_has_alone(heads):
    runtime, lines = TensorFlowRuntime([heads]), ["a b c a", "b"]
    found = runtime.search(lines, nmt.SearchConfig(beam_size=3, n_best=3, max_length=3))
    for line, beam in zip(lines, found, strict=True):
        (scored,) = runtime.score([line], [[each.ids for each in beam]])
        expected = [sum(each.token_log_probs) for each in scored]
        assert [each.log_prob for each in beam] == pytest.approx(expected, abs=1e-4)


def test_it_comes_back_from_a_keras_file_by_its_name_and_is_no_nematus_model(heads, tmp_path):
    heads.save(tmp_path / "model.keras")
    loaded = nmt.TranslationModel.load(tmp_path / "model.keras")
    assert loaded.config.attention == "Custom>AdditiveHeads(heads=2)"
    np.testing.assert_equal(loaded.arrays(), heads.arrays())
    with pytest.raises(nmt.InputError, match="attention"):
        write_nematus(loaded, tmp_path / "nematus")


def test_the_layers_own_context_and_weights_are_used():
    found = random_model(SMALL, attention=Mean).activations([3, 4, 5], [6])
    np.testing.assert_allclose(found["decoder/level_1/attention"], np.full((2, 4), 0.25))
    sides = [found[f"encoder/level_1_{way}/block_1/state"] for way in ("forward", "backward")]
    mean = np.hstack(sides).mean(0)
    np.testing.assert_allclose(found["decoder/level_1/context"], [mean] * 2, atol=1e-6)


def test_dropout_in_prepare_applies_in_training_alone():
    model, batch = random_model(SMALL, attention=Dropping, dropout=0), make_batch([[3, 0]], [[0]])
    assert not np.allclose(model(batch, training=True), model(batch))
    np.testing.assert_array_equal(model(batch), model(batch))


@pytest.mark.parametrize(
    ("attention", "message"),
    [
        (Unmasked, "no weight where `mask` is False"),
        (Narrow, r"must return contexts, \[batch, queries, 8\]"),
        (keras.layers.Dense, r"must map \(queries, memory, mask\)"),
        ("Heads", "attention Heads is not known here"),
    ],
)
def test_attention_that_cannot_serve_is_refused(attention, message):
    with pytest.raises(nmt.InputError, match=message):
        new_model(SMALL, attention=attention)


def test_activations_are_in_reading_order_like_an_alignment(heads):
    found = heads.activations("a b c", "c b b a")
    assert [*found["source_tokens"][:-1], *found["target_tokens"][:-1]] == [*"abc", *"cbba"]
    runtime = TensorFlowRuntime([heads])
    ((scored,),) = runtime.score(["a b c"], [runtime.target_ids(["c b b a"])], attention=True)
    np.testing.assert_allclose(found["decoder/level_1/attention"], scored.attention, atol=1e-6)
    assert found["decoder/level_2/attention"].shape == (5, 4)


def test_each_state_follows_from_the_one_before_by_its_gate_and_candidate():
    deep = {"enc_transition_depth": 2, "dec_base_transition_depth": 3}
    found = word_model(linear_path=True, layer_norm=True, **deep).activations("a b c", "b a")
    for level, depth, order in (
        ("encoder/level_1_forward", 2, 1),
        ("encoder/level_1_backward", 2, -1),
        ("decoder/level_1", 3, 1),
    ):
        update, candidate, state = (
            np.stack([found[f"{level}/block_{n + 1}/{name}"] for n in range(depth)], 1)[
                ::order
            ].reshape(-1, 5)
            for name in ("update", "candidate", "state")
        )
        expected = update[1:] * state[:-1] + (1 - update[1:]) * candidate[1:]
        np.testing.assert_allclose(state[1:], expected, atol=1e-6)
    assert len([name for name in found if name.endswith("/linear")]) == 4
    assert len([name for name in found if name.endswith("/reset")]) == 7


@pytest.mark.parametrize(
    ("source", "message"), [(["a", "b"], "one sentence"), ([99], "its ids"), ("a " * 600, "limit")]
)
def test_activations_name_a_source_that_they_cannot_read(heads, source, message):
    with pytest.raises(nmt.InputError, match=f"`source`.*{message}"):
        heads.activations(source, "a")
