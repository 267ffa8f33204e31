"""A run from start to end: locks its folder, has it prepared, and puts the loop together."""

import contextlib
import dataclasses
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.config.options import pick
from keras_deepnmt.config.run import Request
from keras_deepnmt.data.pipeline import Position, training_batches
from keras_deepnmt.model.batch import Batcher
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import read_weights
from keras_deepnmt.training import options
from keras_deepnmt.training.loop import Loop
from keras_deepnmt.training.monitoring.callbacks import Callbacks
from keras_deepnmt.training.monitoring.profiling import Profiler
from keras_deepnmt.training.monitoring.reporter import Reporter
from keras_deepnmt.training.monitoring.summaries import LOGS
from keras_deepnmt.training.monitoring.validation import Validator
from keras_deepnmt.training.own_code import OwnCode
from keras_deepnmt.training.preparation import Run, join, prepare
from keras_deepnmt.training.state import checkpoints
from keras_deepnmt.training.state.lock import locked_folder
from keras_deepnmt.training.update.cluster import Cluster
from keras_deepnmt.training.update.optimizer import Adam, KerasOptimizer, Optimizer
from keras_deepnmt.training.update.schedule import Progress
from keras_deepnmt.training.update.step import TrainStep, XlaError, most_tokens

_BATCHING = "seed", "batch_size", "batch_tokens", "max_train_length", "train_weights", "jit_compile"
_LOST_CONTACT = tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError

log = logging.getLogger(__name__)


def run_training(
    folder: Path, request: Request, own: OwnCode | None = None, own_files: Sequence[str] = ()
) -> tuple[TranslationModel, Progress]:
    """Trains from the newest checkpoint, or from the start, until the run ends.

    `own_files` are the caller's, in `folder`. Returns the model with the weights that the folder
    then stands for, and how far the run came.
    """
    cluster, own = Cluster(), own or OwnCode()
    request = own.complete(request)
    if pick(TrainingConfig, options.recall(folder, request)).deterministic:
        tf.config.experimental.enable_op_determinism()
    with contextlib.ExitStack() as stack:
        try:
            if cluster.is_chief:
                stack.enter_context(locked_folder(folder, own_files))
                run = prepare(folder, request, own, cluster)
        except Exception:
            cluster.highest([True])
            raise
        if cluster.highest([False])[0]:
            raise InputError("The chief could not start the run; its log says why.")
        try:
            return _train(run if cluster.is_chief else join(folder, request, own), own, cluster)
        except _LOST_CONTACT as error:
            raise InputError(
                "Lost contact with another worker. Start all of them again to resume from the last"
                f" checkpoint. ({error.message.splitlines()[0]:.150})"
            ) from None


def _train(run: Run, own: OwnCode, cluster: Cluster) -> tuple[TranslationModel, Progress]:
    folder, config, model = run.folder, run.config, run.model
    rule = own.find("optimizer", config.optimizer)
    with cluster.strategy.scope():
        optimizer = KerasOptimizer(model, config, rule) if rule else Adam(model, config)
    progress = checkpoints.restore(folder, optimizer)
    highest, negated_lowest = cluster.highest([start := progress.step, -start])
    if highest != -negated_lowest:
        raise InputError(f"The workers do not see the same checkpoints in {folder}.")
    validator = Validator(model, run.validation, config) if run.validation else None
    log.info(
        "%s %s parameters on %s, vocabularies of %d and %d%s%s.",
        "Resuming" if start else "Training",
        f"{model.count_params():,}",
        cluster.describe(),
        model.source_vocabulary.size,
        model.target_vocabulary.size,
        f", after step {start}" if start else "",
        "" if model.fused else ", with automatic gradients",
    )

    with contextlib.ExitStack() as stack:
        profiler = Profiler(folder / LOGS, config.profile_steps * cluster.is_chief, start)
        stack.callback(profiler.close)
        reporter = hooks = None
        if cluster.is_chief:
            reporter = stack.enter_context(Reporter(folder, config, optimizer, progress, validator))
            reporter.begin()
        progress.stale = int(cluster.highest([progress.stale if reporter else 0])[0])
        if own.callbacks:
            epoch = int(progress.epochs(run.mixture.size))
            hooks = Callbacks(own.callbacks, optimizer, reporter, epoch, config.max_epochs)
        loop = Loop(config, cluster, run.mixture.size, progress, profiler, reporter, hooks)
        if not loop.reason_to_stop():
            if reporter:  # Options that take no update are not recorded.
                options.write(folder, model.metadata, config)
                reporter.describe_options(model.config)
            try:
                loop.run(*_step_and_batches(run, config, optimizer, cluster, progress))
            except XlaError as error:
                log.warning("%s Going on without XLA, which is slower.", error)
                plain = dataclasses.replace(config, jit_compile=False)
                loop.run(*_step_and_batches(run, plain, optimizer, cluster, progress))
        if hooks:
            hooks.end()
        if reporter and progress.step > start:
            reporter.best.back_off(optimizer.best_estimate())

    if progress.step == start:
        log.warning(
            "Nothing was trained: the run in %s had ended before. Raise its limit to train on, or"
            " use a new --model_dir.",
            folder,
        )
    reason, outcome = loop.reason_to_stop(), reporter.best.outcome() if reporter else ""
    command = shlex.join(["deepnmt", "translate", f"--model={folder}"])
    log.info("Finished at step %d: %s.%s Next: %s", progress.step, reason, outcome, command)
    optimizer.update_model()
    if cluster.is_chief:  # Its files may not show on the others yet.
        weights, checkpoint = read_weights(folder, model.shapes())
        model.assign(weights).metadata = dataclasses.replace(model.metadata, checkpoint=checkpoint)
    return model, progress


def _step_and_batches(
    run: Run, config: TrainingConfig, optimizer: Optimizer, cluster: Cluster, progress: Progress
) -> tuple[TrainStep, tf.data.Dataset]:
    model, mixture = run.model, run.mixture
    tokens = most_tokens(model, config, mixture.mean_length)
    step = TrainStep(model, optimizer, config, cluster, tokens)
    longest = (
        config.max_train_length + 1 + any(config.tags("train")) if config.jit_compile else None
    )
    batcher = Batcher(model.metadata, config.batch_size, config.batch_tokens, longest)
    if config.jit_compile or cluster.has_gpu:  # A run that cannot fit should say so now.
        step.try_out(batcher.full_batch(mixture.longest))

    # If batches are now made another way, the window that was under way starts over.
    more = filter(None, [config.parent_pairs and mixture.size, config.subword_sampling])
    batching = repr([*(getattr(config, name) for name in _BATCHING), *more])
    if progress.settings.setdefault("batching", batching) != batching:
        epoch, window, *_ = progress.position
        inside = window < mixture.size
        progress.position = Position(epoch, window, 0, window) if inside else Position(epoch + 1)
        progress.settings["batching"] = batching
    return step, training_batches(mixture, batcher, progress.position)
