"""Uses the translation model as a Keras user would."""

import functools
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_deepnmt as nmt
from support import randomise

SOURCES = ["a b", "b", "c a b a", "c c", "a", "b c a"]
TARGETS = ["B A", "B", "A B A C", "C C", "A", "A C B"]
SMALL = {"embedding_size": 8, "state_size": 12, "layer_norm": False}
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@keras.saving.register_keras_serializable(package="tests")
class ThreeStateCell(keras.layers.Layer):
    """Has states of several widths, and sublayers that build themselves."""

    def __init__(self, units):
        super().__init__()
        self.state_size = [units, 3, 1]
        self.main = keras.layers.Dense(units, activation="tanh")
        self.side = keras.layers.Dense(3)

    def call(self, inputs, states):
        joined = tf.concat([inputs, *states], 1)
        output = self.main(joined)
        return output, [output, tf.sin(self.side(joined)), states[2] + 0.1]


class WideCell(keras.layers.SimpleRNNCell):
    def __init__(self, units):
        super().__init__(2 * units)


@pytest.fixture(scope="module")
def vocabulary():
    return nmt.Vocabulary.learn(SOURCES + TARGETS, size=280)


@pytest.fixture(scope="module")
def make(vocabulary):
    def model(cell=None, dropout=0.0, **options):
        keras.utils.set_random_seed(1)
        config = nmt.ModelConfig(**SMALL | options)
        return nmt.TranslationModel(config, vocabulary, vocabulary, cell=cell, dropout=dropout)

    return model


def first_inputs(model):
    return next(iter(model.batches(SOURCES, TARGETS, shuffle=False)))[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "options"),
    [
        pytest.param(None, {"right_to_left": True, "layer_norm": True}, marks=pytest.mark.grappler),
        (keras.layers.LSTMCell, {"dec_depth": 2, "dec_high_cell": "crgru"}),
        (ThreeStateCell, {}),
    ],
    ids=["GRU", "LSTM", "three states"],
)
def test_a_model_fits_translates_and_survives_a_keras_file(make, cell, options, tmp_path):
    model = make(cell, **options)
    before = [weight.numpy() for weight in model.trainable_weights]
    model.compile(keras.optimizers.Adam(0.03, global_clipnorm=1), LOSS)
    model.fit(model.batches(SOURCES, TARGETS).repeat(200), verbose=0, shuffle=False)
    assert all(np.any(a != b.numpy()) for a, b in zip(before, model.trainable_weights, strict=True))
    assert nmt.Translator.from_model(model).translate(SOURCES, beam_size=1) == TARGETS

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", compile=False)
    assert len(model.named_weights()) == len(model.weights)
    for name, array in model.arrays().items():
        np.testing.assert_array_equal(loaded.named_weights()[name], array, err_msg=name)
    assert loaded.config == model.config
    assert loaded.target_vocabulary.encode("A\xa0B") == model.target_vocabulary.encode("A\xa0B")


@pytest.mark.slow
def test_a_new_process_opens_a_keras_file_after_the_usual_imports(make, tmp_path):
    model = randomise(make(functools.partial(keras.layers.GRUCell, reset_after=False)))
    model.save(tmp_path / "model.keras")
    program = (
        "import sys, keras, keras_deepnmt; model = keras.saving.load_model(sys.argv[1]);"
        " print(sum(float(abs(array).sum()) for array in model.arrays().values()))"
    )
    found = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.keras"])
    assert float(found) == sum(float(abs(array).sum()) for array in model.arrays().values())


@pytest.mark.usefixtures("eager")
def test_padding_counts_in_no_loss_or_metric(make, vocabulary):
    model = randomise(make())
    model.compile(
        loss=LOSS, metrics=[keras.metrics.SparseCategoricalCrossentropy(from_logits=True)]
    )
    log_probs = nmt.Translator.from_model(model).score(SOURCES, TARGETS)
    expected = -sum(log_probs) / sum(len(vocabulary.encode(line)) + 1 for line in TARGETS)
    found = model.evaluate(model.batches(SOURCES, TARGETS, batch_size=4), verbose=0)
    assert found == pytest.approx([expected, expected], rel=1e-4)


def test_a_frozen_layer_keeps_its_weights(make):
    model = make()
    model.get_layer("encoder").trainable = False
    before = model.arrays()
    model.compile("sgd", LOSS, run_eagerly=True)
    model.fit(model.batches(SOURCES, TARGETS), verbose=0, shuffle=False)
    same = {name for name, array in model.arrays().items() if np.array_equal(array, before[name])}
    assert same == {name for name in before if name.startswith("encoder") or "inert" in name}


@pytest.mark.parametrize(
    "options",
    [{"dropout": 0.5}, {"cell": functools.partial(keras.layers.LSTMCell, recurrent_dropout=0.5)}],
)
def test_dropout_is_drawn_anew_and_in_training_alone(make, options):
    model = make(**options)
    inputs = first_inputs(model)
    calm = model(inputs)
    assert not np.allclose(model(inputs, training=True), model(inputs, training=True))
    np.testing.assert_array_equal(model(inputs), calm)


def test_the_summary_lists_the_parts_and_counts_a_shared_table_once(make):
    model, lines = make(tie_embeddings="all"), []
    model.summary(print_fn=lines.append, line_length=100)
    assert all(name in lines[0] for name in ("source_embedding", "encoder", "decoder", "readout"))
    assert f"Total params: {sum(array.size for array in model.arrays().values()):,}" in lines[0]


def test_what_train_wrote_opens_as_a_keras_model(trained, corpus):
    model = nmt.TranslationModel.load(trained)
    assert isinstance(model, keras.Model)
    expected = nmt.Translator.load(trained).translate(corpus.lines)
    assert nmt.Translator.from_model(model).translate(corpus.lines) == expected


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (keras.layers.LSTMCell(12), "must be a class"),
        (keras.layers.Dense, "not a recurrent cell"),
        (nmt.layers.ConditionalGRUCell, "cannot attend"),
        (WideCell, "must both be 12 wide"),
    ],
)
def test_a_cell_that_cannot_serve_is_refused(make, cell, message):
    with pytest.raises(ValueError, match=message):
        make(cell)


@pytest.mark.parametrize(
    ("sources", "targets", "message"),
    [(["a"], [], "1 sources and 0 targets"), (["a", "a " * 600], ["A"] * 2, r"sources\[1\]")],
)
def test_pairs_that_cannot_be_batched_are_named(make, sources, targets, message):
    with pytest.raises(nmt.InputError, match=message):
        make().batches(sources, targets)


@pytest.fixture
def policy():
    yield keras.config.set_dtype_policy
    keras.config.set_dtype_policy("float32")


def test_mixed_bfloat16_changes_the_products_in_training_alone(make, policy):
    exact = randomise(make())
    policy("mixed_bfloat16")
    mixed, inputs = randomise(make()), first_inputs(exact)
    assert keras.config.dtype_policy().name == mixed.get_config()["dtype"] == "mixed_bfloat16"
    np.testing.assert_array_equal(mixed(inputs), exact(inputs))
    assert 1e-3 < np.abs(mixed(inputs, training=True) - exact(inputs, training=True)).max() < 0.3


@pytest.mark.parametrize(
    ("name", "cell"), [("mixed_float16", None), ("mixed_bfloat16", "LSTMCell")]
)
def test_a_policy_that_cannot_take_effect_is_refused_but_a_model_opens_under_it(
    make, policy, name, cell, tmp_path
):
    model = make(cell)
    model.save(tmp_path / "model.keras")
    policy(name)
    with pytest.raises(nmt.InputError, match=f"cannot train in {name}"):
        make(cell)
    loaded = nmt.TranslationModel.load(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(first_inputs(model)), model(first_inputs(model)))
