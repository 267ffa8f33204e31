"""One update, as one `tf.function`."""

import functools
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

    Attributes:
        parts: the number that a batch's rows must divide by.
        groups: the levels, blocks and other parts whose gradient norms are reported.
        function: maps a `Batch` and a learning rate to an `Outcome`.
    """

    def __init__(
        self,
        model: TranslationModel,
        optimizer: Optimizer,
        config: TrainingConfig,
        cluster: Cluster,
    ) -> None:
        self._optimizer, self._config, self._cluster = optimizer, config, cluster
        self._streams = 1 if config.jit_compile or cluster.replicas > 1 else devices.streams()
        self.parts = cluster.replicas * config.accumulation_steps * self._streams
        memberships = [_groups(name) for name in optimizer.trainable]
        self.groups = sorted(set().union(*memberships))
        self._members = [[float(group in each) for each in memberships] for group in self.groups]

        def part(values: dict[str, tf.Tensor], batch: Batch) -> Gradients:
            return gradients(model, config, values, batch)

        # XLA cannot take in the exchange between replicas, so with several it compiles around that.
        whole = config.jit_compile and cluster.replicas == 1
        self._part: Callable[..., Gradients] = part
        if config.jit_compile and not whole:
            self._part = tf.function(part, jit_compile=True, autograph=False)
        elif self._streams > 1:
            self._part = devices.as_stream(part)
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
        values = self._optimizer.values()
        steps, streams = self._config.accumulation_steps, self._streams

        def parts(step: Any) -> list[Gradients]:
            return [
                self._part(values, batch.part(step * streams + stream, steps * streams))
                for stream in range(streams)
            ]

        if steps == 1:
            return _add(*parts(0))
        zero = Gradients(tf.zeros([]), tf.zeros([]), tf.nest.map_structure(tf.zeros_like, values))
        return tf.while_loop(
            lambda step, _: step < steps,
            lambda step, total: (step + 1, _add(total, *parts(step))),
            (0, zero),
            parallel_iterations=1,
        )[1]


def _add(*parts: Gradients) -> Gradients:
    return functools.reduce(functools.partial(tf.nest.map_structure, tf.add), parts)


def _groups(name: str) -> set[str]:
    """A weight of a cell counts for its level and for its block; any other, for its layer."""
    match = re.match(r"(\w+/level_\w+)/\w+", name)
    return {match[0], match[1]} if match else {re.sub(r"(?<!^decoder)/.*", "", name)}
