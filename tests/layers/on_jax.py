"""Trains a stack of every public cell for a few steps, and prints the losses.

`test_cells` runs this on Keras's JAX back end too, with TensorFlow out of reach.
"""

import keras
import numpy as np

from keras_deepnmt.layers import ConditionalGRUCell, ResidualStackedCell, TransitionGRUCell


def losses():
    random = np.random.default_rng(0)
    x, source = random.normal(size=(2, 3, 4)), random.normal(size=(2, 6, 10))
    data = [x, *[np.zeros((2, 5))] * 2, source, np.arange(6) < np.array([[6], [4]])]
    inputs = [keras.Input(array.shape[1:]) for array in data]
    # A rate too small to drop anything, so that the masks are drawn yet the back ends agree.
    cells = [
        ConditionalGRUCell(5, 3, dropout=1e-9),
        TransitionGRUCell(5, 2, recurrent_dropout=1e-9),
    ]
    layer = keras.layers.RNN(ResidualStackedCell(cells, feed_context=True))
    model = keras.Model(inputs, layer(inputs[0], initial_state=inputs[1:]))
    model.set_weights([random.normal(size=weight.shape) for weight in model.weights])
    model.compile(keras.optimizers.SGD(0.02), "mse")
    return [float(model.train_on_batch(data, np.zeros((2, 5)))) for _ in range(3)]


if __name__ == "__main__":
    print(keras.backend.backend(), *losses())
