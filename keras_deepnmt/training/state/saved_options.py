"""`train.flags`: the options that a run goes on with unless it is given others. No TensorFlow."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.flagfiles import as_text, write_flagfile
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import pick, with_absolute_paths
from keras_deepnmt.config.run import read_options
from keras_deepnmt.config.training import CORPUS_OPTIONS, VOCABULARY_OPTIONS
from keras_deepnmt.formats.opening import display_name, is_regular
from keras_deepnmt.storage.folder import checkpoints
from keras_deepnmt.storage.metadata import CONFIG

log = logging.getLogger(__name__)

FLAGS = "train.flags"
_AT_THE_START = ("init_from", "new_vocab", "initializer", "unigram_bias", "valid_pairs")
_IN_VALIDATION = (
    "valid_tags",
    "valid_steps",
    "valid_beam_size",
    "bleu_tokenize",
    "best_metric",
    "patience",
)


def run_options(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that `folder` remembers, as changed by those `given`."""
    resuming = bool(checkpoints(folder))
    # A run that saved nothing has nothing to keep, so a whole command starts it afresh.
    afresh = not resuming and any(given.get(name) for name in CORPUS_OPTIONS)
    if afresh or not all((folder / name).is_file() for name in (FLAGS, CONFIG)):
        return dict(given)
    remembered = read_options(folder / FLAGS)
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


def write_options(folder: Path, model: ModelConfig, config: TrainingConfig, learnt: bool) -> None:
    """Records a run's options. Those of a vocabulary count only if it was `learnt`."""
    values = dataclasses.asdict(model) | dataclasses.asdict(config)
    if not learnt:
        values |= dict.fromkeys(VOCABULARY_OPTIONS)
    write_flagfile(folder / FLAGS, with_absolute_paths(values, TrainingConfig))


def warn_of_unused(
    given: Mapping[str, Any], config: TrainingConfig, model: ModelConfig, learnt: bool
) -> None:
    """Names the `given` options that cannot take effect in a run with `config` and `model`."""

    def changed(group: Any, names: tuple[str, ...], usual: Any) -> list[str]:
        return [n for n in names if getattr(group, n) != getattr(usual, n)]

    def warn(names: Iterable[str], reason: str) -> None:
        if names := [name for name in names if name in given]:
            flags = ", ".join(f"--{name}={as_text(given[name])}" for name in names)
            log.warning("No effect %s: %s.", reason, flags)

    asked, held = (with_absolute_paths(each, TrainingConfig) for each in (given, vars(config)))
    warn([n for n in _AT_THE_START if asked.get(n, held[n]) != held[n]], "once a run has begun")
    if not learnt:
        inherited = config.init_from and not config.new_vocab
        reason = (
            "with --init_from, unless --new_vocab is set" if inherited else "with --source_vocab"
        )
        warn(VOCABULARY_OPTIONS, reason)
    if config.init_from:
        warn(changed(config, ("initializer", "unigram_bias"), TrainingConfig), "with --init_from")
    if config.loss:
        warn(["label_smoothing"], "with --loss")
    if config.schedule != "plateau":
        plateau = changed(config, ("plateau_patience", "plateau_factor"), TrainingConfig)
        warn(plateau, "without --schedule=plateau")
    if not config.validates:
        warn(changed(config, _IN_VALIDATION, TrainingConfig), "without a validation set")
    if len(steps := config.profile_steps) == 2 and steps[0] > (config.max_steps or steps[0]):
        warn(["profile_steps"], "outside the run's updates")
    if model.dec_depth == 1:
        higher = ("dec_high_cell", "dec_high_transition_depth", "dec_high_context")
        warn(changed(model, higher, ModelConfig()), "with --dec_depth=1")
