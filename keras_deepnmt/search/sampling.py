"""Sampling: each slot draws a translation of its own."""

import tensorflow as tf

from keras_deepnmt.search.loop import IMPOSSIBLE, Beams, Choice, Choose, Task


def sampler(temperature: tf.Tensor, top_k: tf.Tensor) -> Choose:
    """Returns a rule that draws by `task.noise`. `log_prob` stays the model's own, untempered."""

    def choose(
        logits: tf.Tensor,
        log_sum: tf.Tensor,
        beams: Beams,
        task: Task,
        time: tf.Tensor,
        slots: tf.Tensor,
    ) -> Choice:
        assert task.noise is not None
        sentences, width = tf.unstack(tf.shape(beams.log_prob))
        parents = tf.broadcast_to(tf.minimum(tf.range(slots), width - 1), [sentences, slots])
        rows = tf.reshape(parents + tf.range(sentences)[:, None] * width, [-1])
        logits = tf.gather(logits, rows)

        least = tf.math.top_k(logits, tf.clip_by_value(top_k, 1, logits.shape[1])).values[:, -1:]
        candidates = tf.where((top_k > 0) & (logits < least), IMPOSSIBLE, logits)
        cumulative = tf.cumsum(tf.cast(tf.nn.softmax(candidates / temperature), tf.float64), 1)
        point = tf.cast(tf.reshape(task.noise[:, time], [-1, 1]), tf.float64) * cumulative[:, -1:]
        # The first token whose running sum exceeds the point: never one of probability zero.
        tokens = tf.minimum(tf.searchsorted(cumulative, point, "right")[:, 0], logits.shape[1] - 1)

        gain = tf.gather(logits, tokens, batch_dims=1) - tf.gather(log_sum, rows)
        finished = tf.gather(tf.reshape(beams.finished, [-1]), rows)
        log_prob = tf.gather(tf.reshape(beams.log_prob, [-1]), rows) + tf.where(finished, 0.0, gain)
        return Choice(parents, *(tf.reshape(x, [sentences, slots]) for x in (tokens, log_prob)))

    return choose
