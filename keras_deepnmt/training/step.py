"""One update, as one `tf.function`."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from keras_deepnmt import devices
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.data.batch import BATCH_SPEC, Batch
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.training.cluster import Cluster
from keras_deepnmt.training.gradients import Gradients, gradients
from keras_deepnmt.training.optimizer import Optimizer

_LONG_BATCH = 1.5  # Times the tokens of an average one.


class Outcome(NamedTuple):
    """What one update found. The first two are sums over the batch's target tokens."""

    loss: Any
    cost: Any
    applied: Any  # False if the loss or the gradient was not finite
    norm: Any  # of the gradient of the mean loss, before clipping
    group_norms: Any  # [groups]: the same for each of `TrainStep.groups`


class TrainStep:
    """Splits a global batch over replicas, accumulation steps and streams, and sums it all up.

    The gradient is clipped after the sum, so the update does not depend on how it was split.

    Args:
        mean_length: the tokens of an average pair, to know a long batch by.

    Attributes:
        groups: the levels, blocks and other parts whose gradient norms are reported.
        function: maps a `Batch` and a learning rate to an `Outcome`.
    """

    def __init__(
        self,
        model: TranslationModel,
        optimizer: Optimizer,
        config: TrainingConfig,
        cluster: Cluster,
        mean_length: float | None = None,
    ) -> None:
        self._optimizer, self._config, self._cluster = optimizer, config, cluster
        self._mean_length = mean_length
        streamed = not config.jit_compile and cluster.replicas == 1
        self._streams = devices.streams() if streamed else 1
        memberships = [_groups(name) for name in optimizer.trainable]
        self.groups = sorted(set().union(*memberships))
        self._members = [[float(group in each) for each in memberships] for group in self.groups]

        def part(values: dict[str, tf.Tensor], batch: Batch) -> Gradients:
            rows = batch if config.jit_compile else batch.trimmed()
            return gradients(model, config, values, rows)

        # XLA cannot take in the exchange between replicas, so with several it compiles around that.
        whole = config.jit_compile and cluster.replicas == 1
        self._part: Callable[..., Gradients] = (
            devices.as_stream(part)
            if streamed
            else tf.function(part, autograph=False, jit_compile=config.jit_compile or None)
        )
        self.function = tf.function(
            self._step, [BATCH_SPEC, tf.TensorSpec([])], autograph=False, jit_compile=whole
        )

    def _step(self, batch: Batch, rate: tf.Tensor) -> Outcome:
        if self._cluster.replicas == 1:
            return self._replica_step(batch, rate)
        strategy = self._cluster.strategy
        replica_step = tf.autograph.experimental.do_not_convert(self._replica_step)
        return strategy.experimental_local_results(strategy.run(replica_step, (batch, rate)))[0]

    def _replica_step(self, batch: Batch, rate: tf.Tensor) -> Outcome:
        if self._cluster.replicas == 1:
            total = self._accumulate(batch)
        else:
            replica = tf.distribute.get_replica_context()
            own = batch.part(replica.replica_id_in_sync_group, self._cluster.replicas)
            total = replica.all_reduce(tf.distribute.ReduceOp.SUM, self._accumulate(own))

        tokens = tf.cast(tf.reduce_sum(batch.target_lengths), tf.float32)
        halves = [tf.nn.l2_loss(total.by_name[name]) for name in self._optimizer.trainable]
        squares = 2 * tf.stack(halves) / tf.square(tokens)
        norm = tf.sqrt(tf.reduce_sum(squares))
        good = tf.math.is_finite(norm) & tf.math.is_finite(total.loss)
        limit = self._config.clip_norm
        scale = (limit / tf.maximum(norm, limit) if limit else 1.0) / tokens
        self._optimizer.apply(total.by_name, scale, rate, good)
        group_norms = tf.sqrt(tf.linalg.matvec(tf.constant(self._members), squares))
        return Outcome(total.loss, total.cost, good, norm, group_norms)

    def _accumulate(self, batch: Batch) -> Gradients:
        values, rounds, streams = self._optimizer.values(), self._rounds(batch), self._streams

        def parts(number: Any) -> list[Gradients]:
            return [
                self._part(values, batch.part(number * streams + stream, rounds * streams))
                for stream in range(streams)
            ]

        first = _add(*parts(tf.constant(0)))
        if isinstance(rounds, int) and rounds == 1:
            return first
        return tf.while_loop(
            lambda number, _: number < rounds,
            lambda number, total: (number + 1, _add(total, *parts(number))),
            (1, first),
            parallel_iterations=1,
        )[1]

    def _rounds(self, batch: Batch) -> int | tf.Tensor:
        """The few longest batches take extra rounds, or they alone would set the peak memory."""
        config = self._config
        # XLA needs fixed shapes, and on a GPU each round takes as long as the whole batch.
        whole = config.jit_compile or tf.config.get_visible_devices("GPU")
        if whole or not (config.batch_size and self._mean_length):
            return config.accumulation_steps
        rows = math.ceil(config.batch_size / self._cluster.replicas)
        most = math.ceil(_LONG_BATCH * self._mean_length * rows)
        size = tf.size(batch.source) + tf.size(batch.target)
        return config.accumulation_steps * ((size + most - 1) // most)


def _add(*parts: Gradients) -> Gradients:
    return functools.reduce(functools.partial(tf.nest.map_structure, tf.add), parts)


def _groups(name: str) -> set[str]:
    """A weight of a cell counts for its level and for its block; any other, for its layer."""
    match = re.match(r"(\w+/level_\w+)/\w+", name)
    return {match[0], match[1]} if match else {re.sub(r"(?<!^decoder)/.*", "", name)}
