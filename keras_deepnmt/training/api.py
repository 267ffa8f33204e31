"""`train`: from text files to a model folder."""

import contextlib
import dataclasses
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from absl.flags import FlagValues

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.defaults import CorpusSize, choose
from keras_deepnmt.config.flagfiles import as_text
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import not_default, pick
from keras_deepnmt.config.run import FolderOptions, from_flags, resolve
from keras_deepnmt.data import holdout
from keras_deepnmt.data.intake import rereadable_texts, warn_of_leaks
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.layers.chain import CellClass
from keras_deepnmt.model.custom import Loss, find_cell, find_loss, name_of
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import CACHE
from keras_deepnmt.training.monitoring.callbacks import check_callbacks
from keras_deepnmt.training.monitoring.validation import Pairs, validation_sets
from keras_deepnmt.training.run import take_updates
from keras_deepnmt.training.sentences import Sentences, as_files
from keras_deepnmt.training.state import checkpoints, preparation
from keras_deepnmt.training.state.lock import locked_folder
from keras_deepnmt.training.state.saved_options import run_options
from keras_deepnmt.training.update.cluster import Cluster
from keras_deepnmt.training.update.schedule import Progress

log = logging.getLogger(__name__)

_HELD_OUT = "held_out.json"
_NAMED = ("cell", "transition_cell", "loss")


def train(
    model_dir: PathLike | None = None,
    *configs: ModelConfig | TrainingConfig,
    flags: FlagValues | None = None,
    preset: str | Iterable[str] = (),
    cell: CellClass | str | None = None,
    transition_cell: CellClass | str | None = None,
    loss: Loss | str | None = None,
    data: Sentences | None = None,
    validation_data: Sentences | None = None,
    callbacks: Iterable[keras.callbacks.Callback] = (),
    **options: Any,
) -> TranslationModel:
    """Trains a model in `model_dir`, or resumes the run that is there with the options it had.

        train("model", train_source="train.en", train_target="train.de")
        train("model", preset="bideep", data=(sources, targets))

    A new run chooses the options that it is not given from the corpus's size and the device.
    Progress is shown if the logger "keras_deepnmt" is enabled for INFO.

    Args:
        model_dir: the model folder.
        *configs: a `ModelConfig`, a `TrainingConfig`, or both; each sets all of its options.
        flags: absl's parsed flags, after `define_flags()`. The other arguments override them.
        preset: names of presets, applied first.
        cell: a Keras cell's class, as for `TranslationModel`.
        transition_cell: the same, for the blocks that have no input.
        loss: a function or a `keras.Loss` of labels, [tokens], and logits, [tokens, vocabulary].
        data: a list of sources and a list of targets, in place of the corpus's files.
        validation_data: the same for the validation set.
        callbacks: Keras callbacks. An epoch's logs have `loss` and, with a validation set,
            `val_loss`, `val_bleu` and `val_chrf`. Setting `model.stop_training` ends the run.
        **options: fields of the two config classes, applied last. They are `deepnmt train`'s flags.

    Returns:
        The model, with the best weights if the run validates.

    Raises:
        InputError: a file or option cannot be used.
        KeyboardInterrupt: after SIGINT, SIGTERM or SIGHUP, once a checkpoint is saved.
    """
    own = {"cell": cell, "transition_cell": transition_cell, "loss": loss}
    options |= {option: value for option, value in own.items() if isinstance(value, str)}
    objects = {o: value for o, value in own.items() if value is not None and o not in options}
    options |= {option: name_of(_found(option, value)) for option, value in objects.items()}
    flagged = {} if flags is None else dict(from_flags(flags))
    flagged_folder = flagged.pop("model_dir", None)
    folder = pick(FolderOptions, {"model_dir": model_dir or flagged_folder}).model_dir
    presets = [*flagged.pop("preset", ()), *([preset] if isinstance(preset, str) else preset)]
    layers = flagged, *map(dataclasses.asdict, configs), options
    given = resolve(",".join(presets), *(layer.items() for layer in layers))
    asked = {*flagged, *options, *(name for each in configs for name in not_default(each))}
    if (policy := keras.config.dtype_policy().name) != "float32":
        given = {"precision": policy.replace("mixed_bfloat16", "bfloat16"), **given}
    # From here on they go by name, as on the command line, whether or not they are registered.
    known = keras.saving.custom_object_scope({options[o]: value for o, value in objects.items()})
    with known, as_files(given, data, validation_data) as files:
        return run_training(Path(folder), given | files, asked, list(callbacks))[0]


def run_training(
    folder: Path,
    given: Mapping[str, Any],
    asked: Collection[str] = (),
    callbacks: Sequence[keras.callbacks.Callback] = (),
    beside: Sequence[str] = (),
) -> tuple[TranslationModel, Progress]:
    """Trains with the options in `given`, and returns the model and how far the run came.

    `asked` names those that the user chose one by one, which get a warning if they have no effect.
    `beside` names the caller's own files in `folder`.
    """
    given = {**given, **{o: name_of(_found(o, given[o])) for o in _NAMED if given.get(o)}}
    values = run_options(folder, given)
    config = pick(TrainingConfig, values)
    if config.loss:
        find_loss(config.loss)
    check_callbacks(callbacks)
    if config.deterministic:
        tf.config.experimental.enable_op_determinism()
    cluster = Cluster()
    with contextlib.ExitStack() as stack:
        sets: list[Pairs] = []
        try:
            if cluster.is_chief:
                stack.enter_context(locked_folder(folder, beside))
                with rereadable_texts(preparation.training_texts(config)) as texts:
                    config, prepared, sets = _start(folder, texts, values, given, asked, cluster)
        except Exception:
            cluster.highest([True])
            raise
        if cluster.highest([False])[0]:
            raise InputError("The chief could not start the run; its log says why.")
        if not cluster.is_chief:
            config, prepared = preparation.join(folder, values)
        try:
            return take_updates(folder, config, cluster, prepared, sets, callbacks)
        except (
            tf.errors.UnavailableError,
            tf.errors.AbortedError,
            tf.errors.CancelledError,
        ) as error:
            raise InputError(
                "Lost contact with another worker. Start all of them again to resume from the last"
                f" checkpoint. ({error.message.splitlines()[0]:.150})"
            ) from None


def with_defaults(values: Mapping[str, Any], size: CorpusSize, cluster: Cluster) -> dict[str, Any]:
    """Returns `values` with the defaults that suit the corpus and the devices, and logs those."""
    if chosen := choose(size, cluster.gpus(), values):
        flags = " ".join(f"--{name}={as_text(value)}" for name, value in sorted(chosen.items()))
        log.info(
            "Chosen for %s characters on %s: %s", f"{size.characters:,}", cluster.describe(), flags
        )
    return merge(chosen, values)


def _start(
    folder: Path,
    texts: list[ParallelText],
    values: Mapping[str, Any],
    given: Mapping[str, Any],
    asked: Collection[str],
    cluster: Cluster,
) -> tuple[TrainingConfig, preparation.Prepared, list[Pairs]]:
    """Does the chief's work before the first update. Only a new run chooses defaults."""
    sets = validation_sets(pick(TrainingConfig, values))
    survey = None if checkpoints.exist(folder) else holdout.survey(texts)
    if survey:
        values = with_defaults(values, survey.size, cluster)
    config, held = pick(TrainingConfig, values), []
    if config.valid_pairs:
        held = holdout.held_out(texts, config.valid_pairs, folder / CACHE / _HELD_OUT, survey)
        texts = [holdout.Remainder.of(text, held) for text in texts]
    prepared = preparation.prepare(folder, texts, values, given, asked)
    if survey and sets:
        warn_of_leaks(texts, *sets[0])
    if held and not sets:
        sets = [([source for source, _ in held], [target for _, target in held])]
    return config, prepared, sets


def _found(option: str, value: Any) -> Any:
    return find_loss(value) if option == "loss" else find_cell(value, option)
