"""Cross-entropy with label smoothing, without one-hot labels."""

from collections.abc import Callable

import tensorflow as tf


def token_losses(
    logits: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the smoothed loss and, with no gradient, −log p(label); both are [rows].

    loss = (1 − ε) · −log p(label) + ε · mean over the vocabulary of −log p
    """
    positions = tf.stack([tf.range(tf.shape(labels)[0]), labels], axis=1)

    # [rows, vocabulary] is the largest tensor of a step, so every pass over it counts.
    @tf.custom_gradient
    def losses(logits: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., tf.Tensor]]:
        probabilities = tf.nn.softmax(logits)
        log_sum = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1))
        cost = log_sum - tf.gather_nd(logits, positions)
        loss = cost
        if smoothing:
            loss = (1 - smoothing) * cost + smoothing * (log_sum - tf.reduce_mean(logits, 1))

        def gradient(d_loss: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            excess = probabilities - smoothing / logits.shape[1] if smoothing else probabilities
            return tf.tensor_scatter_nd_sub(
                excess * d_loss[:, None], positions, (1 - smoothing) * d_loss
            )

        return [loss, cost], gradient

    loss, cost = losses(logits)
    return loss, tf.stop_gradient(cost)
