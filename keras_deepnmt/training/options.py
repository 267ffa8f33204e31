"""A run's options: what its folder remembers, what it chooses, and what has no effect."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.defaults import CHOSEN, CorpusSize, Start, choose
from keras_deepnmt.config.flagfiles import as_text, write_flagfile
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import pick, with_absolute_paths
from keras_deepnmt.config.run import FLAGS_FILE, Request, read_options
from keras_deepnmt.config.run import resolve as preset_options
from keras_deepnmt.config.training import BEST_METRICS, CORPUS_OPTIONS, LIMITS, VOCABULARY_OPTIONS
from keras_deepnmt.formats.opening import display_name, is_regular
from keras_deepnmt.storage.folder import checkpoints
from keras_deepnmt.storage.metadata import CONFIG, Metadata
from keras_deepnmt.training.own_code import OwnCode
from keras_deepnmt.training.update.cluster import Cluster

log = logging.getLogger(__name__)

_AT_THE_START = (
    "init_from",
    "new_vocab",
    "initializer",
    "unigram_bias",
    "corpus_embeddings",
    "valid_pairs",
)
_IN_VALIDATION = (
    "valid_tags",
    "valid_steps",
    "valid_beam_size",
    "bleu_tokenize",
    "best_metric",
    "patience",
)


def recall(folder: Path, request: Request) -> dict[str, Any]:
    """Returns the options that `folder` remembers, as changed by the `request`."""
    # None lifts a limit. For an option that the run has chosen, it keeps the choice.
    kept = CHOSEN.difference(LIMITS)
    given = {n: v for n, v in request.options.items() if v is not None or n not in kept}
    resuming = bool(checkpoints(folder))
    # A run that saved nothing has nothing to keep, so a whole command starts it afresh.
    afresh = not resuming and any(given.get(name) for name in CORPUS_OPTIONS)
    if afresh or not all((folder / name).is_file() for name in (FLAGS_FILE, CONFIG)):
        return given
    remembered = read_options(folder / FLAGS_FILE)
    remembered.pop("profile_steps", None)
    if resuming:  # The folder has its own copies.
        remembered.pop("source_vocab", None)
        remembered.pop("target_vocab", None)
    values = merge(remembered, given)
    if resuming:
        values |= {n: remembered.get(n, getattr(TrainingConfig, n)) for n in _AT_THE_START}
    for name, path in pick(TrainingConfig, values).text_files():
        if name not in given and not is_regular(path):
            raise InputError(
                f"The run in {folder} read --{name} from {display_name(path)}, which is not a file"
                " now. Give that text again."
            )
    return values


def resolve(
    values: Mapping[str, Any], request: Request, size: CorpusSize, start: Start, cluster: Cluster
) -> tuple[ModelConfig, TrainingConfig]:
    """Returns a new run's configuration, in which no option is left open."""
    if {"enc_depth", "dec_depth"} & request.background.keys():
        values = merge(preset_options("shallow"), values)  # The paper's presets build on that.
    values = {**values, **chosen(values, size, start, cluster)}
    return pick(ModelConfig, values), pick(TrainingConfig, values)


def chosen(
    values: Mapping[str, Any], size: CorpusSize, start: Start, cluster: Cluster
) -> dict[str, Any]:
    """Chooses the options that `values` leave open, and says what it chose."""
    found = choose(size, cluster.gpus(), values, start)
    if found:
        plan = _plan({**values, **found})
        log.info("For %s characters on %s, %s", f"{size.characters:,}", cluster.describe(), plan)
    return found


def _plan(options: Mapping[str, Any]) -> str:
    model, config = pick(ModelConfig, options), pick(TrainingConfig, options)
    units = {"update": config.max_steps, "epoch": config.max_epochs, "minute": config.max_minutes}
    limits = (f"{n:,.10g} {unit}{'s' * (n != 1)}" for unit, n in units.items() if n)
    length = " or ".join(limits) or "as long as validation improves"
    batch = (
        f"{config.batch_size} sentences" if config.batch_size else f"{config.batch_tokens} tokens"
    )
    dropout = f"dropout {config.dropout_hidden:g}" if config.dropout_hidden else "no dropout"
    return (
        f"the run takes {length}, with a state of {model.state_size}, batches of {batch} and"
        f" {dropout}. {FLAGS_FILE} has all its options."
    )


def write(folder: Path, metadata: Metadata, config: TrainingConfig) -> None:
    """Records a run's options. Those of a vocabulary count only if it learnt one."""
    values = dataclasses.asdict(metadata.config) | dataclasses.asdict(config)
    if not metadata.origin.get("vocabulary"):
        values |= dict.fromkeys(VOCABULARY_OPTIONS)
    write_flagfile(folder / FLAGS_FILE, with_absolute_paths(values, TrainingConfig))


def check(
    request: Request, config: TrainingConfig, metadata: Metadata, own: OwnCode, validates: bool
) -> None:
    """Refuses options that lack what they need, and names those that cannot take effect."""
    config.check_schedule(validates)
    if (metric := config.best_metric) not in BEST_METRICS and not own.callbacks:
        raise InputError(
            f"--best_metric must be one of {', '.join(BEST_METRICS)}, or what a callback of"
            f" `nmt.train` logs, not {metric!r}.{suggestion(metric, BEST_METRICS)}"
        )
    given = {name: value for name, value in request.typed.items() if value is not None}

    def changed(group: Any, names: tuple[str, ...], usual: Any) -> list[str]:
        return [n for n in names if getattr(group, n) != getattr(usual, n)]

    def warn(names: Iterable[str], reason: str) -> None:
        if names := [name for name in names if name in given]:
            flags = ", ".join(f"--{name}={as_text(given[name])}" for name in names)
            log.warning("No effect %s: %s.", reason, flags)

    asked, held = (with_absolute_paths(each, TrainingConfig) for each in (given, vars(config)))
    warn([n for n in _AT_THE_START if asked.get(n, held[n]) != held[n]], "once a run has begun")
    if not metadata.origin.get("vocabulary"):
        reason = "with --init_from, unless --new_vocab is set"
        if config.source_vocab or not config.init_from:
            reason = "with a vocabulary that is given"
        warn(VOCABULARY_OPTIONS, reason)
    if config.init_from or own.model:
        warn(changed(config, ("initializer",), TrainingConfig), "on a model that has its weights")
    if metadata.origin.get("fine_tunes"):
        warn(filter(vars(config).get, ["unigram_bias", "corpus_embeddings"]), "on a trained model")
    if config.precision == "bfloat16" and not tf.config.get_visible_devices("GPU"):
        log.warning("--precision=bfloat16 is for GPUs. On a CPU it is slower than float32.")
    if config.optimizer:
        warn(["adam_beta2"], "with --optimizer")
    if config.loss:
        warn(["label_smoothing"], "with --loss")
    if config.schedule != "plateau":
        plateau = changed(config, ("plateau_patience", "plateau_factor"), TrainingConfig)
        warn(plateau, "without --schedule=plateau")
    if not validates and metric in BEST_METRICS:
        warn(changed(config, _IN_VALIDATION, TrainingConfig), "without a validation set")
    if len(steps := config.profile_steps) == 2 and steps[0] > (config.max_steps or steps[0]):
        warn(["profile_steps"], "outside the run's updates")
    if metadata.config.dec_depth == 1:
        higher = ("dec_high_cell", "dec_high_transition_depth", "dec_high_context")
        warn(changed(metadata.config, higher, ModelConfig()), "with --dec_depth=1")
