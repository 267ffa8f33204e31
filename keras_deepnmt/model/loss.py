"""Cross-entropy with label smoothing, without one-hot labels."""

import tensorflow as tf

from keras_deepnmt.layers.operation import Operation, Tensors, column_sum, matmul, transpose
from keras_deepnmt.model.readout import output_logits


class TokenLosses(Operation):
    """(u [rows, embedding], Oᵀ, b, labels) → the smoothed loss, and −log p(label) with no gradient.

        loss = (1 − ε) · −log p(label) + ε · mean over the vocabulary of −log p

    [rows, vocabulary] is the largest tensor of a step, so every pass over it counts. The output
    layer is linear, which lets the mean and all scaling be done on its small side instead.
    """

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def forward(self, *inputs: tf.Tensor) -> tuple[Tensors, Tensors]:
        hidden, table, bias, labels = inputs
        positions = tf.stack([tf.range(tf.shape(labels)[0]), labels], axis=1)
        logits = output_logits(hidden, table, bias)
        chosen, largest = tf.gather_nd(logits, positions), tf.reduce_max(logits, 1)
        with tf.control_dependencies([chosen, largest]):  # Then the softmax can work in place.
            probabilities = tf.nn.softmax(logits)
        log_sum = largest - tf.math.log(tf.reduce_max(probabilities, 1))
        mean_row = column_sum(tf.cast(table, hidden.dtype)) / table.shape[0]
        mean = tf.reduce_sum(hidden * mean_row, 1) + tf.reduce_mean(bias)
        loss = log_sum - (1 - self.smoothing) * chosen - self.smoothing * mean
        saved = [hidden, table, mean_row, probabilities, positions, log_sum]
        return [loss, log_sum - chosen], saved

    def backward(self, saved: Tensors, *d_outputs: tf.Tensor) -> Tensors:
        hidden, table, mean_row, probabilities, positions, log_sum = saved
        d_loss, share = d_outputs[0][:, None], self.smoothing / table.shape[0]
        # d loss / d logits = excess − share
        on_label = tf.fill(tf.shape(log_sum), 1.0 - self.smoothing)
        with tf.control_dependencies([log_sum]):  # In place again.
            excess = tf.tensor_scatter_nd_sub(probabilities, positions, on_label)
        excess = tf.cast(excess, table.dtype)
        d_hidden = tf.cast(tf.matmul(excess, table), hidden.dtype) - self.smoothing * mean_row
        # The bias is a row of O whose input is always 1.
        scaled = tf.concat([hidden * d_loss, d_loss], 1)
        d_both = matmul(transpose(scaled), excess) - share * column_sum(scaled)[:, None]
        return [d_hidden * d_loss, tf.cast(transpose(d_both[:-1]), table.dtype), d_both[-1], None]
