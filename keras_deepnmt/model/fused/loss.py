"""Cross-entropy with label smoothing, without one-hot labels."""

import tensorflow as tf

from keras_deepnmt.layers.base import on_gpu
from keras_deepnmt.model import randomness
from keras_deepnmt.model.fused.operation import (
    Keep,
    Operation,
    Tensors,
    column_sum,
    matmul,
    transpose,
)


class TokenLosses(Operation):
    """(u, Oᵀ, b, labels, w) → the smoothed loss, and −log p(label) with no gradient.

        loss = (1 − ε) · −log p(label) + ε · Σ_j w_j · −log p(j),    where Σ_j w_j = 1

    [rows, vocabulary] is the largest tensor of a step, so every pass over it counts. The output
    layer is linear, which lets the mean and all scaling be done on its small side instead.
    """

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def forward(self, *inputs: tf.Tensor, keep: Keep) -> tuple[Tensors, Tensors]:
        hidden, table, bias, labels, shares = inputs
        positions = tf.stack([tf.range(tf.shape(labels)[0]), labels], axis=1)
        logits = tf.nn.bias_add(matmul(hidden, transpose(table)), bias)
        chosen, largest = tf.gather_nd(logits, positions), tf.reduce_max(logits, 1)
        with tf.control_dependencies([chosen]):  # Then this can work in place.
            odds = tf.exp(logits - largest[:, None])
        total = tf.reduce_sum(odds, 1)
        log_sum = largest + tf.math.log(total)
        mean_row = column_sum(tf.cast(table, hidden.dtype) * shares[:, None])
        mean = tf.reduce_sum(hidden * mean_row, 1) + tf.reduce_sum(bias * shares)
        loss = log_sum - (1 - self.smoothing) * chosen - self.smoothing * mean
        return [loss, log_sum - chosen], [hidden, table, mean_row, odds, total, positions, shares]

    def backward(self, saved: Tensors, *d_outputs: tf.Tensor) -> Tensors:
        hidden, table, mean_row, odds, total, positions, shares = saved
        # d loss / d logits = excess / total − ε w
        wanted = (1 - self.smoothing) * total
        if on_gpu():  # With --deterministic, a scatter would move the logits to the host.
            excess = odds - tf.one_hot(positions[:, 1], tf.shape(table)[0]) * wanted[:, None]
        else:
            excess = tf.tensor_scatter_nd_sub(odds, positions, wanted)
        excess, total = tf.cast(excess, table.dtype), total[:, None]
        d_loss = d_outputs[0][:, None]
        d_hidden = tf.cast(tf.matmul(excess, table), hidden.dtype) / total
        d_hidden -= self.smoothing * mean_row
        scaled = tf.concat([hidden * d_loss, d_loss], 1)  # The bias is a row of O with input 1.
        smoothed = self.smoothing * column_sum(scaled)[:, None] * shares
        d_both = matmul(transpose(scaled / total), excess) - smoothed
        d_table = tf.cast(transpose(d_both[:-1]), table.dtype)
        return [d_hidden * d_loss, d_table, d_both[-1], None, None]


def full_losses(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> Tensors:
    """Returns the `TokenLosses` of the whole vocabulary."""
    shares = tf.fill(table.shape[:1], 1 / table.shape[0])
    return TokenLosses(smoothing).differentiable(hidden, table, bias, labels, shares)


def sampled_losses(
    hidden: tf.Tensor,
    table: tf.Tensor,
    bias: tf.Tensor,
    labels: tf.Tensor,
    smoothing: float,
    samples: int,
    key: tf.Tensor,
) -> Tensors:
    """Estimates `full_losses` from the labels' pieces and about `samples` others.

    A piece that is drawn with the chance q counts 1 / q times, in the softmax (Jean et al., 2015)
    and in smoothing. The bias says roughly how frequent a piece is, so frequent ones always count.
    """
    size = table.shape[0]
    present = tf.math.unsorted_segment_sum(tf.ones_like(labels, tf.float32), labels, size) > 0
    odds = tf.where(present, 0.0, tf.nn.softmax(tf.stop_gradient(bias)) + 0.1 / size)
    chances = tf.where(present, 1.0, tf.minimum(samples * odds / tf.reduce_sum(odds), 1))
    drawn = randomness.uniform(key[None], size, "softmax")[0] < chances
    ids, places = tf.where(drawn)[:, 0], tf.cumsum(tf.cast(drawn, tf.int32), exclusive=True)
    counts = 1 / tf.gather(chances, ids)
    shares, logs = counts / tf.reduce_sum(counts), tf.math.log(counts)
    loss, cost = TokenLosses(smoothing).differentiable(
        hidden,
        tf.gather(table, ids),
        tf.gather(bias, ids) + logs,
        tf.gather(places, labels),
        shares,
    )
    return [loss + smoothing * tf.reduce_sum(shares * logs), cost]
