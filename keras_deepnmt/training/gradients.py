"""The loss of some rows of a batch, and its gradient."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.corpus.batch import Batch
from keras_deepnmt.layers.run import Run
from keras_deepnmt.model import dropout
from keras_deepnmt.model.loss import TokenLosses
from keras_deepnmt.model.model import TranslationModel


class Gradients(NamedTuple):
    """Sums over target tokens, so that the results for parts of a batch add up."""

    loss: tf.Tensor
    cost: tf.Tensor  # −log p, without smoothing
    by_name: dict[str, tf.Tensor]


def gradients(
    model: TranslationModel, config: TrainingConfig, values: Mapping[str, tf.Tensor], batch: Batch
) -> Gradients:
    """Returns the summed loss of `batch` and its gradient, with `values` as trainable weights."""
    precision = tf.as_dtype(config.precision)
    weights = model.named_weights()
    source_steps, target_steps = tf.shape(batch.source)[1], tf.shape(batch.target)[1]
    masks = dropout.feature_masks(model, config, batch.keys)
    words = dropout.word_masks(config, batch.keys, source_steps, target_steps)
    labels = tf.reshape(tf.transpose(batch.target), [-1])
    real = tf.reshape(tf.range(target_steps)[:, None] < batch.target_lengths, [-1])

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(values)
        cast = {
            id(weights[name]): tf.cast(value, precision) if name.endswith("/kernel") else value
            for name, value in values.items()
        }
        run = Run(cast, masks, differentiable=True)
        encoded = model.encode(batch.source, batch.source_lengths, run, words)
        hidden = model.force(encoded, batch.target, run, words).hidden
        hidden = tf.reshape(hidden, [-1, hidden.shape[-1]])
        if not config.jit_compile:  # Padding skips the output layer, unless shapes must be fixed.
            rows = tf.where(real)[:, 0]
            hidden, labels, real = (tf.gather(x, rows) for x in (hidden, labels, real))
        table, bias = model.output_weights(run)
        losses = TokenLosses(config.label_smoothing)
        loss, cost = run.do(losses, hidden, tf.cast(table, precision), bias, labels)
        counted = tf.cast(real, tf.float32)
        loss = tf.reduce_sum(loss * counted)
    by_name = {name: tf.convert_to_tensor(d) for name, d in tape.gradient(loss, values).items()}
    return Gradients(loss, tf.reduce_sum(cost * counted), by_name)
