import keras
import numpy as np
import pytest
import tensorflow as tf

from equations import Equations
from keras_deepnmt.layers import ConditionalGRUCell, ResidualStackedCell, TransitionGRUCell

RANDOM = np.random.default_rng(0)
X, SOURCE = RANDOM.normal(size=(2, 3, 4)), RANDOM.normal(size=(2, 6, 10))
MASK = np.array([[1.0] * 6, [1.0] * 4 + [0.0] * 2])


def plain_step(equations, x, states, _):
    states[0] = equations.plain("", 3, x, states[0])
    return states[0]


def conditional_step(equations, x, states, source):
    states[0] = equations.conditional("", 3, x, states[0], source)[0]
    return states[0]


def stacked_step(equations, x, states, source):
    states[0], context, _ = equations.conditional("low/", 2, x, states[0], source)
    states[1] = equations.plain("high/", 2, np.concatenate([states[0], context]), states[1])
    return states[0] + states[1]


def stacked():
    cells = [ConditionalGRUCell(5, name="low"), TransitionGRUCell(5, 2, name="high")]
    return ResidualStackedCell(cells, feed_context=True)


@pytest.mark.parametrize(
    ("make", "levels", "attends", "step"),
    [
        (lambda: TransitionGRUCell(5, depth=3), 1, False, plain_step),
        (lambda: ConditionalGRUCell(5, depth=3, layer_norm=False), 1, True, conditional_step),
        (stacked, 2, True, stacked_step),
    ],
)
def test_cell_runs_in_keras_rnn_and_survives_a_keras_file(make, levels, attends, step, tmp_path):
    data = [X, *[np.zeros((2, 5))] * levels, *([SOURCE, MASK] if attends else [])]
    inputs = [keras.Input(array.shape[1:]) for array in data]
    cell = make()
    outputs = keras.layers.RNN(cell, return_sequences=True)(inputs[0], initial_state=inputs[1:])
    model = keras.Model(inputs, outputs)
    model.set_weights([RANDOM.normal(size=weight.shape) for weight in model.weights])
    found = model.predict(data, verbose=0)

    equations = Equations({name: weight.numpy() for name, weight in cell.named_weights().items()})
    states = [np.zeros(5)] * levels
    expected = [step(equations, x, states, SOURCE[1, :4]) for x in X[1]]
    np.testing.assert_allclose(found[1], expected, atol=1e-4)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded([tf.constant(x, tf.float32) for x in data]), found, atol=1e-5)


def test_a_stack_learns_with_fit():
    keras.utils.set_random_seed(0)
    cell = ResidualStackedCell([TransitionGRUCell(4, 2), TransitionGRUCell(4)])
    model = keras.Sequential([keras.layers.RNN(cell)])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    losses = model.fit(X, np.tanh(X[:, 0]), epochs=12, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: TransitionGRUCell(0), "units"),
        (lambda: ConditionalGRUCell(4, depth=1), "depth"),
        (lambda: ResidualStackedCell([TransitionGRUCell(4), TransitionGRUCell(5)]), "units"),
        (lambda: ResidualStackedCell([TransitionGRUCell(4)], feed_context=True), "feed_context"),
        (lambda: keras.layers.RNN(ConditionalGRUCell(5))(X), "initial_state"),
    ],
)
def test_misuse_is_named(make, named):
    with pytest.raises(ValueError, match=named):
        make()
