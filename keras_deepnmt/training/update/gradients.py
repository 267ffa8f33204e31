"""The loss of some rows of a batch, and its gradient."""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.model.batch import Batch
from keras_deepnmt.model.custom import Loss
from keras_deepnmt.model.fused.loss import TokenLosses
from keras_deepnmt.model.model import TranslationModel


class Gradients(NamedTuple):
    """Sums over target tokens, so that the results for parts of a batch add up."""

    loss: tf.Tensor
    cost: tf.Tensor  # −log p, without smoothing
    by_name: dict[str, tf.Tensor]  # for each trainable weight


def gradients(
    model: TranslationModel,
    config: TrainingConfig,
    values: Mapping[str, tf.Tensor],
    batch: Batch,
    own_loss: Loss | None = None,
) -> Gradients:
    """Returns the summed loss of `batch` and its gradient, with `values` as the model's weights."""
    weights = model.named_weights()
    trainable = {name: value for name, value in values.items() if weights[name].trainable}
    labels = tf.reshape(tf.transpose(batch.target), [-1])
    real = tf.reshape(tf.range(tf.shape(batch.target)[1])[:, None] < batch.target_lengths, [-1])
    given = [(weights[name], value) for name, value in values.items()]

    with (
        tf.GradientTape(watch_accessed_variables=False) as tape,
        keras.StatelessScope(given + _seeds(model, batch)) as scope,
    ):
        tape.watch(trainable)
        hidden = model.hidden(batch, training=True, compiled=config.jit_compile)
        hidden = tf.reshape(hidden, [-1, hidden.shape[-1]])
        if not config.jit_compile:  # Padding skips the output layer, unless shapes must be fixed.
            rows = tf.where(real)[:, 0]
            hidden, labels, real = (tf.gather(x, rows) for x in (hidden, labels, real))
        losses, costs = _token_losses(model, config, own_loss, hidden, labels)
        if model.losses:  # The regularisers of a user's cell, which `fit` adds to the mean too.
            losses += tf.add_n(model.losses)
        counted = tf.cast(real, tf.float32)
        loss = tf.reduce_sum(losses * counted)
    for weight, value in given:
        if weight.constraint or scope.get_current_value(weight) is not value:
            raise InputError(
                f"The cell changes its weight {weight.name} other than by a gradient, as batch"
                " normalisation and constraints do. Only `model.fit` can train such a cell."
            )
    found = tape.gradient(loss, trainable, unconnected_gradients="zero")
    by_name = {name: tf.convert_to_tensor(gradient) for name, gradient in found.items()}
    return Gradients(loss, tf.reduce_sum(costs * counted), by_name)


def _token_losses(
    model: TranslationModel,
    config: TrainingConfig,
    own_loss: Loss | None,
    hidden: tf.Tensor,
    labels: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the loss, by default (1 − ε) · cost + ε · mean(−log p), and cost = −log p(label)."""
    smoothing = config.label_smoothing
    if model.fused and not own_loss:
        output = model.output_weights(training=True)
        loss, cost = TokenLosses(smoothing).differentiable(hidden, *output, labels)
        return loss, cost
    logits = model.logits(hidden, training=True)
    log_probs = tf.nn.log_softmax(logits)
    cost = -tf.gather(log_probs, labels, batch_dims=1)
    if not own_loss:
        return (1 - smoothing) * cost - smoothing * tf.reduce_mean(log_probs, 1), cost
    loss = tf.cast(own_loss(labels, logits), tf.float32)
    if loss.shape.rank == 0 and config.jit_compile:
        raise InputError(
            "With --jit_compile the loss must give a value for each token, not a mean."
        )
    if (loss.shape.rank or 0) > 1:  # Keras takes the mean of whatever a loss returns.
        loss = tf.reduce_mean(loss, list(range(1, loss.shape.rank)))
    return loss, cost


def _seeds(model: TranslationModel, batch: Batch) -> list[tuple[keras.Variable, tf.Tensor]]:
    """A user's cell may draw random numbers. No state outlives the step, so the batch seeds it."""
    states = [each for each in model.variables if each.name == "seed_generator_state"]
    return [
        (state, tf.cast(tf.stack([batch.keys[0], number << 16]), state.dtype))
        for number, state in enumerate(states)
    ]
