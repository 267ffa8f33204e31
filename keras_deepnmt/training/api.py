"""`train`: from text files to a model folder."""

import contextlib
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import ModelConfig, TrainingConfig, presets
from keras_deepnmt.config.options import as_set, pick
from keras_deepnmt.corpus.grouping import Grouping
from keras_deepnmt.corpus.mixture import Mixture
from keras_deepnmt.corpus.pipeline import Position, training_batches
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import WEIGHTS, StoredModel
from keras_deepnmt.training import checkpoints, preparation
from keras_deepnmt.training.cluster import Cluster
from keras_deepnmt.training.loop import Loop
from keras_deepnmt.training.optimizer import Optimizer
from keras_deepnmt.training.profiling import Profiler
from keras_deepnmt.training.reporter import Reporter
from keras_deepnmt.training.schedule import Progress
from keras_deepnmt.training.step import TrainStep, most_tokens
from keras_deepnmt.training.summaries import LOGS
from keras_deepnmt.training.unigram import unigram_bias
from keras_deepnmt.training.validation import Validator, validation_pairs

log = logging.getLogger(__name__)


def train(
    model_dir: PathLike,
    *configs: ModelConfig | TrainingConfig,
    preset: str | Iterable[str] = (),
    **options: Any,
) -> None:
    """Trains a model in `model_dir`, or resumes the run that is there.

        train("model", preset="bideep,multi30k", train_source="train.en", train_target="train.de")

    Progress is shown if the logger "keras_deepnmt" is enabled for INFO.

    Args:
        model_dir: the model folder.
        *configs: a `ModelConfig`, a `TrainingConfig`, or both; each sets all of its options.
        preset: names of presets, applied first.
        **options: fields of the two config classes, applied last. They are `deepnmt train`'s flags.

    Raises:
        InputError: a file or option cannot be used.
        KeyboardInterrupt: after SIGINT or SIGTERM, once a checkpoint is saved.
    """
    fields = [item for config in configs for item in as_set(config).items()]
    given = presets.resolve(preset, [*fields, *options.items()])
    run_training(Path(model_dir), given)


def run_training(folder: Path, given: Mapping[str, Any]) -> Progress:
    """Trains with the options in `given`, and returns how far the run came."""
    config = pick(TrainingConfig, given)
    cluster = Cluster()
    with contextlib.ExitStack() as stack:
        pairs = None
        try:
            if cluster.is_chief:
                pairs = validation_pairs(config)
                stack.enter_context(preparation.claimed(folder))
                prepared = preparation.prepare(folder, config, given)
        except Exception:
            cluster.highest([True])
            raise
        if cluster.highest([False])[0]:
            raise InputError("The chief could not start the run; its log says why.")
        if not cluster.is_chief:
            prepared = preparation.join(folder, config)
        try:
            return _train(folder, config, cluster, prepared, pairs)
        except (
            tf.errors.UnavailableError,
            tf.errors.AbortedError,
            tf.errors.CancelledError,
        ) as error:
            raise InputError(
                "Lost contact with another worker. Start all of them again to resume from the last"
                f" checkpoint. ({error.message.splitlines()[0]:.150})"
            ) from None


def _train(
    folder: Path,
    config: TrainingConfig,
    cluster: Cluster,
    prepared: preparation.Prepared,
    pairs: tuple[list[str], list[str]] | None,
) -> Progress:
    spec = prepared.spec
    mixture = Mixture(prepared.corpora, config.train_weights, config.seed)
    model = _starting_model(folder, config, prepared, mixture)
    with cluster.strategy.scope():
        optimizer = Optimizer(model, config)
    progress = checkpoints.restore(folder, optimizer)
    highest, negated_lowest = cluster.highest([progress.step, -progress.step])
    if highest != -negated_lowest:
        raise InputError(f"The workers do not see the same checkpoints in {folder}.")

    step = TrainStep(
        model, optimizer, config, cluster, most_tokens(model, config, mixture.mean_length)
    )
    validator = Validator(StoredModel(spec, model), pairs, config) if pairs else None
    _adapt_position(progress, config, mixture.size)
    if cluster.is_chief:
        _adapt_best(progress, validator, folder)
    progress.stale = int(cluster.highest([progress.stale if cluster.is_chief else 0])[0])
    log.info(
        "%s %s parameters on %s, vocabularies of %d and %d%s.",
        "Resuming" if progress.step else "Training",
        f"{model.count_params():,}",
        cluster.describe(),
        spec.source.size,
        spec.target.size,
        f", after step {progress.step}" if progress.step else "",
    )

    batches = training_batches(mixture, Grouping(config), spec, progress.position)
    with contextlib.ExitStack() as stack:
        profiler = Profiler(
            folder / LOGS, config.profile_steps if cluster.is_chief else (), progress.step
        )
        stack.callback(profiler.close)
        reporter = None
        if cluster.is_chief:
            reporter = Reporter(folder, spec, config, optimizer, progress, validator)
            stack.enter_context(reporter)
        reason = Loop(
            config, cluster, step, batches, mixture.size, progress, profiler, reporter
        ).run()
    log.info("Finished at step %d: %s.", progress.step, reason)
    return progress


def _starting_model(
    folder: Path, config: TrainingConfig, prepared: preparation.Prepared, mixture: Mixture
) -> TranslationModel:
    """Returns the model to start from, a blank one for a checkpoint to fill, or a new one."""
    if prepared.initial:
        return prepared.initial.model
    spec = prepared.spec
    if checkpoints.exist(folder):
        return spec.build()
    model = spec.build(config.seed, config.initializer)
    if config.unigram_bias:
        bias = unigram_bias(mixture, spec.target, config.label_smoothing)
        model.output_layer.bias.assign(bias)
    return model


def _adapt_position(progress: Progress, config: TrainingConfig, epoch_size: int) -> None:
    """If batches are now made another way, the window that was under way starts over."""
    names = (
        "seed",
        "batch_size",
        "batch_tokens",
        "max_train_length",
        "train_weights",
        "jit_compile",
    )
    batching = repr([getattr(config, name) for name in names])
    if progress.settings.setdefault("batching", batching) != batching:
        epoch, window, *_ = progress.position
        inside = window < epoch_size
        progress.position = Position(epoch, window, 0, window) if inside else Position(epoch + 1)
        progress.settings["batching"] = batching


def _adapt_best(progress: Progress, validator: Validator | None, folder: Path) -> None:
    """A best score from another validation set or metric cannot be compared, and is forgotten."""
    if validator is None:
        progress.stale = 0
        if (folder / WEIGHTS).exists():
            log.warning("Without validation, %s keeps its earlier best weights.", folder / WEIGHTS)
    elif progress.settings.setdefault("validation", validator.digest) != validator.digest:
        log.info("Validation has changed, so the best score starts anew.")
        progress.best, progress.stale = None, 0
        progress.settings["validation"] = validator.digest
