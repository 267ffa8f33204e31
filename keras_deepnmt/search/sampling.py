"""Sampling: each slot draws a translation of its own."""

import tensorflow as tf

from keras_deepnmt.search.loop import IMPOSSIBLE, Beams, Choice, Choose, Task


def sampler(temperature: tf.Tensor, top_k: tf.Tensor) -> Choose:
    """Returns a rule that draws by `task.noise`. `log_prob` stays the model's own, untempered."""

    def choose(
        logits: tf.Tensor, log_sum: tf.Tensor, beams: Beams, task: Task, time: tf.Tensor
    ) -> Choice:
        size = logits.shape[2]
        least = tf.math.top_k(logits, tf.clip_by_value(top_k, 1, size)).values[:, :, -1:]
        excluded = (logits <= IMPOSSIBLE) | ((top_k > 0) & (logits < least))
        shares = tf.nn.softmax(tf.where(excluded, IMPOSSIBLE, logits / temperature))
        cumulative = tf.cumsum(tf.cast(shares, tf.float64), 2)
        drawn = tf.cast(tf.gather(task.noise, time, axis=1), tf.float64)
        point = tf.expand_dims(drawn, 2) * cumulative[:, :, -1:]
        # The first token whose running sum exceeds the point: never one of probability zero.
        tokens = tf.searchsorted(cumulative, point, "right", time.dtype)[:, :, 0]
        tokens = tf.minimum(tokens, size - 1)
        gain = tf.gather(logits, tokens, batch_dims=2) - log_sum
        own = tf.cast(tf.range(tf.shape(tokens)[1]), time.dtype)
        return Choice(own, tokens, beams.log_prob + gain)

    return choose
