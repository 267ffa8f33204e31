"""Runs with a user's cell, transition and loss."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_deepnmt as nmt
from keras_deepnmt.config.run import read_options
from keras_deepnmt.storage.folder import checkpoints
from keras_deepnmt.training.update.gradients import gradients
from support import TINY, make_batch, random_model, read_checkpoint, write_lines

BATCH = make_batch([[3, 9, 0], [5, 0]], [[7, 0], [2, 8, 0]])
SMALL = nmt.ModelConfig(embedding_size=4, state_size=5, layer_norm=False)


class NoisyStep(keras.layers.Layer):
    """Not registered, and draws random numbers."""

    def __init__(self, units):
        super().__init__()
        self.dense, self.noise = keras.layers.Dense(units, "tanh"), keras.layers.Dropout(0.3)

    def call(self, state):
        return state + 0.1 * self.dense(self.noise(state))


class NormalisedCell(keras.layers.SimpleRNNCell):
    def __init__(self, units):
        super().__init__(units)
        self.norm = keras.layers.BatchNormalization()

    def call(self, inputs, states, training=False):
        return super().call(self.norm(inputs, training=training), states)


class WithLengthLoss(nmt.TranslationModel):
    """Learns the ratio of lengths beside translating, with a layer that builds itself."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.head = keras.layers.Dense(1, kernel_initializer="zeros")

    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
        lengths = tf.cast(tf.stack([x.source_lengths, x.target_lengths], 1), tf.float32)
        error = tf.reduce_mean(tf.square(self.head(lengths[:, :1]) - lengths[:, 1:]))
        return super().compute_loss(x, y, y_pred, sample_weight, training) + error


class OtherEquations(nmt.TranslationModel):
    def logits(self, *arguments):
        return 2 * super().logits(*arguments)


def doubled(labels, logits):
    return 2 * tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


def compute(model, loss=None, compiled=False):
    model.label_smoothing, model.token_loss = 0, loss
    values = {name: tf.constant(array) for name, array in model.arrays().items()}
    return gradients(model, values, BATCH, compiled)


@pytest.mark.slow
@pytest.mark.usefixtures("eager")
def test_a_run_with_a_cell_a_transition_and_a_loss_resumes_to_the_bit(tmp_path):
    own = {"cell": functools.partial(keras.layers.LSTMCell, recurrent_dropout=0.3)}
    own |= {"transition_cell": NoisyStep, "loss": doubled}
    corpus = write_lines(tmp_path / "pairs.tsv", ["a\tb", "b\ta", "c\tc", "a\ta"])
    options = {**TINY, "train_tsv": corpus, **own, "dec_base_transition_depth": 3, "batch_size": 2}
    model = nmt.train(tmp_path / "unbroken", **options, max_steps=2)
    nmt.train(tmp_path / "resumed", **options, max_steps=1)

    with pytest.raises(nmt.InputError, match="loss doubled is not known here"):
        nmt.train(tmp_path / "resumed", transition_cell=NoisyStep, max_steps=2)
    with pytest.raises(nmt.InputError, match=r"--cell was keras.layers.LSTMCell\(.*, now"):
        nmt.train(tmp_path / "resumed", **{**own, "cell": "LSTMCell"}, max_steps=2)
    again = nmt.train(tmp_path / "resumed", transition_cell=NoisyStep, loss=doubled, max_steps=2)
    ours, theirs = (
        read_checkpoint(checkpoints(tmp_path / n)[0])[0] for n in ("unbroken", "resumed")
    )
    np.testing.assert_equal(ours, theirs)
    np.testing.assert_equal(
        again.arrays(), {name: ours[f"average/{name}"] for name in model.arrays()}
    )

    with pytest.raises(nmt.InputError, match=r"NoisyStep is not known here.*--user_module"):
        nmt.Translator.load(tmp_path / "resumed")


@pytest.mark.slow
@pytest.mark.usefixtures("eager")
def test_a_given_model_with_an_auxiliary_loss_and_muon_resumes_to_the_bit(tmp_path):
    sides = ["a", "b b", "c", "a c"], ["b", "a", "c c c", "a"]
    words = nmt.Vocabulary.learn([*sides[0], *sides[1]], 270)

    def run(name, steps, **options):
        keras.utils.set_random_seed(0)
        options = {"model": WithLengthLoss(SMALL, words, words), **options}
        options = {"optimizer": keras.optimizers.Muon(0.02, momentum=0.9), **options}
        steady = {"schedule": "constant", "warmup_steps": 0, "average_decay": 0.9, "batch_size": 2}
        return nmt.train(tmp_path / name, data=sides, max_steps=steps, **steady, **options)

    model = run("unbroken", 2)
    assert isinstance(model, WithLengthLoss)
    assert model.head.kernel.numpy().all()
    flags = read_options(tmp_path / "unbroken/train.flags")
    assert flags["optimizer"] == "keras.optimizers.Muon(momentum=0.9)"
    assert (flags["learning_rate"], flags["state_size"]) == (0.02, 5)

    run("resumed", 1)
    for options, message in (
        ({"model": None}, "pass its `model`"),
        ({"optimizer": "Lion"}, r"its optimiser is keras\.optimizers\.Muon"),
        ({"state_size": 6}, "`model` has state_size=5, not 6"),
        ({"model": OtherEquations(SMALL, words, words)}, "overrides `logits`"),
        ({"learning_rate": 0.5}, "optimiser's rate is 0.02"),
    ):
        with pytest.raises(nmt.InputError, match=message):
            run("resumed", 2, **options)
    run("resumed", 2, optimizer=None)
    ours, theirs = (checkpoints(tmp_path / name)[0] for name in ("unbroken", "resumed"))
    np.testing.assert_equal(read_checkpoint(ours)[0], read_checkpoint(theirs)[0])
    for path in (ours, tmp_path / "resumed"):
        np.testing.assert_equal(nmt.TranslationModel.load(path).arrays(), model.arrays())


def test_a_run_is_not_resumed_under_edited_equations(scripted, corpus, tmp_path, monkeypatch):
    options = {**TINY, **corpus.train, "transition_cell": NoisyStep, "enc_transition_depth": 2}
    for _ in range(2):
        nmt.train(tmp_path, **options, max_steps=1)
    monkeypatch.setattr(NoisyStep, "call", lambda self, state: state - self.dense(state))
    with pytest.raises(nmt.InputError, match="computes something else"):
        nmt.train(tmp_path, **options, max_steps=1)


@pytest.mark.parametrize(
    ("loss", "padded"),
    [(doubled, False), (doubled, True), (lambda *pair: tf.reduce_mean(doubled(*pair)), False)],
    ids=["for each token", "with the padding that XLA keeps", "a mean"],
)
def test_a_loss_decides_the_gradient_and_leaves_the_cross_entropy(loss, padded):
    model = random_model(SMALL)
    usual, found = compute(model), compute(model, loss, padded)
    np.testing.assert_allclose(found[:2], [2 * usual.loss, usual.cost], rtol=1e-5)
    for name, gradient in usual.by_name.items():
        np.testing.assert_allclose(found.by_name[name], 2 * gradient, atol=1e-3, rtol=1e-3)


@pytest.mark.slow
def test_a_layers_own_dropout_follows_the_batchs_keys_in_a_graph():
    config = dataclasses.replace(SMALL, dec_base_transition_depth=3)
    model = random_model(config, transition_cell=NoisyStep, dropout=0)
    values = {name: tf.constant(array) for name, array in model.arrays().items()}
    step = functools.partial(gradients, model, values)
    loss = tf.function(lambda keys: step(BATCH._replace(keys=keys)).loss, autograph=False)
    first, other, again = (float(loss(tf.constant([key, 0]))) for key in (1, 2, 1))
    assert first == again != other


def test_a_mean_that_would_take_in_padding_is_refused():
    with pytest.raises(nmt.InputError, match="a value for each token"):
        compute(random_model(SMALL), lambda *pair: tf.reduce_mean(doubled(*pair)), True)


def test_a_cells_regulariser_counts_once_for_each_token():
    model = random_model(SMALL, cell="GRUCell(kernel_regularizer='l2')")
    squares = sum(np.square(a).sum() for name, a in model.arrays().items() if "weight_1" in name)
    found = compute(model)
    assert float(found.loss - found.cost) == pytest.approx(5 * 0.01 * squares, rel=1e-4)


@pytest.mark.parametrize("cell", [NormalisedCell, "GRUCell(kernel_constraint='unit_norm')"])
def test_a_cell_that_changes_its_weights_by_itself_is_refused(cell):
    with pytest.raises(nmt.InputError, match=r"Only `model\.fit`"):
        compute(random_model(SMALL, cell=cell))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": "LSTM_Cell"}, "Did you mean LSTMCell"),
        ({"loss": "focal_los"}, "--user_module"),
        ({"optimizer": "muonn"}, "Did you mean Muon"),
        ({"optimizer": "Adam(use_ema=True)"}, "use --average_decay"),
        ({"best_metric": "blue"}, "Did you mean bleu"),
        ({"cell": "Dense"}, "not a recurrent cell"),
        ({"transition_cell": "Dense"}, "needs a deep transition"),
        ({"cell": "LSTMCell", "precision": "bfloat16"}, "cannot train in mixed_bfloat16"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(train, tmp_path, options, message):
    assert message in train(tmp_path / "run", status=1, **options).err
    assert not (tmp_path / "run").exists()
