import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt import TranslationModel
from keras_deepnmt.config import ModelConfig
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.training.preparation import model_arguments
from keras_deepnmt.training.update.cluster import Cluster
from keras_deepnmt.training.update.optimizer import Adam, KerasOptimizer
from keras_deepnmt.training.update.schedule import learning_rate
from keras_deepnmt.training.update.step import Outcome, TrainStep, XlaError, most_tokens
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from support import assert_same_arrays, make_batch, random_model, resolved

MODEL = ModelConfig(embedding_size=6, state_size=8)
DROPOUT = {"dropout_source": 0.2, "dropout_target": 0.2, "dropout_hidden": 0.2}
RATE = tf.constant(0.01)


def batch(seed, steps=5):
    """Twelve rows, of which the last two are fillers, as in an epoch's last batch."""
    generator = np.random.default_rng(seed)

    def side():
        lengths = [steps, *generator.integers(1, steps, 11)]
        return [[*generator.integers(2, 11, length), 0] for length in lengths]

    made = make_batch(side(), side())
    return made._replace(target_lengths=made.target_lengths * ([1] * 10 + [0] * 2))


def trainer(limit=None, **options):
    config = resolved(clip_norm=0.5, **DROPOUT, **options)
    model = random_model(MODEL, **model_arguments(config))
    optimizer = Adam(model, config)
    return TrainStep(model, optimizer, config, Cluster(), limit), optimizer


def seeded(config, *how, **arguments):
    words = DictionaryVocabulary([None] * 11)
    return TranslationModel.from_metadata(Metadata(config, words, words), *how, **arguments)


def three_updates(step, optimizer):
    outcomes = [step(batch(seed), 0.01) for seed in range(3)]
    return np.array([[o.loss, o.norm] for o in outcomes]), dict(optimizer.arrays())


@pytest.fixture(scope="module")
def plain():
    step, optimizer = trainer()
    return step, optimizer, *three_updates(step, optimizer)


@pytest.mark.parametrize(
    "options",
    [
        {"accumulation_steps": 4, "fused": False},
        {"limit": 90},
        {"jit_compile": True, "accumulation_steps": 2},
    ],
    ids=["plain and accumulated", "as a long batch", "XLA"],
)
@pytest.mark.slow
def test_the_update_does_not_depend_on_how_it_is_computed(plain, options):
    *_, expected, weights = plain
    assert expected[:, 1].min() > 0.5  # Every update is clipped.
    found, arrays = three_updates(*trainer(**options))
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert_same_arrays(arrays, weights, atol=1e-4)


def test_a_trial_that_xla_cannot_compile_or_that_is_not_finite_says_why():
    def fail(*_):
        raise tf.errors.InternalError(None, None, "No kernel")

    for function, reason in (
        (fail, "No kernel"),
        (lambda *_: Outcome(0, 0, False, 0, 0), "finite"),
    ):
        step, _ = trainer(jit_compile=True)
        step.function = function
        with pytest.raises(XlaError, match=reason):
            step.try_out(batch(0))


def test_only_a_large_models_long_batches_are_split():
    large = seeded(ModelConfig(enc_depth=4, dec_depth=4, state_size=512), None)
    assert most_tokens(large, resolved(batch_size=100), mean_length=50) == 7000
    assert most_tokens(large, resolved(batch_tokens=1000), mean_length=50) is None
    assert most_tokens(random_model(MODEL), resolved(batch_size=64), mean_length=50) > 64 * 2 * 513


@pytest.mark.slow
def test_bfloat16_stays_close_and_keeps_its_state_in_float32(plain):
    found, arrays = three_updates(*trainer(precision="bfloat16"))
    np.testing.assert_allclose(found[:, 0], plain[2][:, 0], rtol=0.01)
    np.testing.assert_allclose(found[:, 1], plain[2][:, 1], rtol=0.1)
    assert not np.array_equal(found, plain[2])
    assert {array.dtype for array in arrays.values()} == {np.dtype("float32")}


@pytest.mark.slow
def test_batches_of_any_length_share_one_trace_and_a_trial_changes_nothing(plain):
    step = plain[0]
    before = dict(plain[1].arrays())
    step.try_out(batch(0, 12))
    np.testing.assert_equal(dict(plain[1].arrays()), before)
    assert all(step(batch(0, steps), 0.01).finite for steps in (2, 9))
    assert step.function.experimental_get_tracing_count() == 1


@pytest.mark.slow
def test_a_non_finite_update_changes_nothing(plain):
    step, optimizer, *_ = plain
    bias = optimizer.groups["weights"]["output/bias"]
    sound, count = bias.numpy(), int(optimizer.updates)
    bias.assign(np.where(np.arange(len(sound)) == 3, 3e38, -3e38))
    before = dict(optimizer.arrays())
    assert not step(batch(0), 0.01).finite
    assert int(optimizer.updates) == count
    for name, array in optimizer.arrays():
        np.testing.assert_array_equal(array, before[name], err_msg=name)
    bias.assign(sound)


@pytest.mark.parametrize("initializer", ["glorot", "original"])
@pytest.mark.usefixtures("eager")
def test_a_new_deep_model_learns_from_sentences_whose_first_words_are_dropped(initializer):
    deep = ModelConfig(
        embedding_size=16, state_size=24, enc_transition_depth=4, dec_base_transition_depth=4
    )
    model = seeded(deep, 1, initializer, word_dropout=0.6)
    config = resolved()
    step = TrainStep(model, Adam(model, config), config, Cluster())
    assert step(batch(0), 0.01).norm < 1e5


@pytest.mark.slow
def test_gradient_norms_are_given_for_each_level_and_block(plain):
    step = plain[0]
    outcome = step(batch(0), 0.01)
    norms = dict(zip(step.groups, outcome.group_norms.numpy(), strict=True))
    inside = [norms[f"decoder/level_1/{part}"] for part in ("block_1", "block_2", "attention")]
    assert np.linalg.norm(inside) == pytest.approx(norms["decoder/level_1"], rel=1e-5)
    outermost = [norm for name, norm in norms.items() if name.count("/") < 2]
    assert np.linalg.norm(outermost) == pytest.approx(float(outcome.norm), rel=1e-5)


def test_adam_and_the_average_follow_their_equations():
    optimizer = Adam(random_model(MODEL), resolved(average_decay=0.2))
    name = "output/bias"
    weight = average = optimizer.groups["weights"][name].numpy()
    m = v = 0
    for time, gradient in enumerate(np.random.default_rng(0).normal(size=(3, 11)), 1):
        given = {name: tf.constant(2 * gradient, tf.float32)}
        optimizer.apply(given, tf.constant(0.5), RATE, tf.constant(True))
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        weight = weight - 0.01 * (1 - 0.999**time) ** 0.5 / (1 - 0.9**time) * m / (v**0.5 + 1e-8)
        decay = min(0.2, (1 + time) / (10 + time))
        average = decay * average + (1 - decay) * weight
    np.testing.assert_allclose(optimizer.groups["weights"][name], weight, atol=1e-6)
    np.testing.assert_allclose(optimizer.best_estimate()[name], average, atol=1e-6)


def test_a_keras_optimiser_follows_its_own_rule_at_our_rate_and_skips_a_bad_update():
    model = random_model(MODEL)
    optimizer = KerasOptimizer(model, resolved(), given_rule := keras.optimizers.Muon(7.0))
    weights = {
        name: keras.Variable(optimizer.values()[name].numpy(), name=name.replace("/", "."))
        for name in ("source_embedding/table", "decoder/level_1/attention/query/kernel")
    }
    theirs = keras.optimizers.Muon(0.01)
    for seed in range(2):
        given = {name: tf.random.normal(each.shape, seed=seed) for name, each in weights.items()}
        optimizer.apply(given, tf.constant(1.0), RATE, tf.constant(True))
        theirs.apply(list(given.values()), list(weights.values()))
        before = dict(optimizer.arrays())
        bad = {name: each * np.nan for name, each in given.items()}
        optimizer.apply(bad, tf.constant(np.nan), RATE, tf.constant(False))
        np.testing.assert_equal(dict(optimizer.arrays()), before)
    assert float(given_rule.learning_rate) == 7
    for name, expected in weights.items():
        np.testing.assert_allclose(optimizer.values()[name], expected, atol=1e-6)
        assert not np.allclose(optimizer.best_estimate()[name], expected, atol=1e-4)


@pytest.mark.parametrize(
    "make",
    [Adam, lambda *given: KerasOptimizer(*given, keras.optimizers.Lion())],
    ids=["ours", "Keras's"],
)
def test_only_the_tables_learn_faster_and_they_decay_no_faster(make):
    model = random_model(ModelConfig(embedding_size=6, state_size=8, tie_embeddings="none"))
    optimizer = make(model, resolved(embedding_rate_factor=4, weight_decay=2))
    before = {name: optimizer.values()[name] for name in optimizer.trainable}
    ones = {name: tf.ones_like(value) for name, value in before.items()}
    optimizer.apply(ones, tf.constant(1.0), RATE, tf.constant(True))
    tables = {"source_embedding/table", "target_embedding/table", "output/table"}
    assert tables < before.keys()
    for name in before:
        after = optimizer.values()[name]
        kept = 0.98 if after.shape.rank == 2 else 1
        expected = kept * before[name] - (0.04 if name in tables else 0.01)
        np.testing.assert_allclose(after, expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("schedule", "step", "share", "rate"),
    [
        ("constant", 25, 0.0, 0.25),
        ("constant", 400, 0.4, 1.0),
        ("inverse_sqrt", 400, 0.4, 0.5),
        ("linear", 400, 0.4, 0.6),
        ("cosine", 500, 0.5, 0.5),
    ],
)
def test_schedules_warm_up_and_decay(schedule, step, share, rate):
    config = resolved(learning_rate=1, warmup_steps=100, schedule=schedule, max_steps=1000)
    assert learning_rate(config, step, share) == pytest.approx(rate)
