"""The commands that train: one model, a comparison of several, or the demo."""

import contextlib
import logging
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.cli.common import Values, command, flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import ModelConfig, SearchConfig, TrainingConfig, presets
from keras_deepnmt.config.export import SAMPLING_AND_LISTS
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import REQUIRED, Options, declared_options, option, pick
from keras_deepnmt.config.run import FolderOptions, resolve
from keras_deepnmt.storage.folder import checkpoints
from keras_deepnmt.studies.study import PER_RUN, Study
from keras_deepnmt.training.signals import Interrupted

log = logging.getLogger(__name__)


_EXAMPLES = """
To train for a quarter of an hour, with all else chosen from the corpus:
  deepnmt train --model_dir=model --train_source=train.en --train_target=train.de --max_minutes=15
To fine-tune that model on a table of your own pairs:
  deepnmt train --model_dir=tuned --init_from=model --train_tsv=corrections.tsv
"""
_USUAL = (
    *("model_dir", "train_source", "train_target", "train_tsv", "valid_source", "valid_target"),
    *("source_lang", "target_lang", "both_directions", "max_minutes", "max_epochs", "init_from"),
)


@command(
    FolderOptions,
    TrainingConfig,
    ModelConfig,
    trains=True,
    resumes=True,
    examples=_EXAMPLES,
    usual=_USUAL,
)
def run_train(values: Values) -> None:
    """Train a model on parallel text, or resume its run."""
    folder = pick(FolderOptions, values).model_dir
    resolve(values["preset"])  # A mistake should not wait for TensorFlow.
    start_tensorflow(training=True)
    from keras_deepnmt import train

    with _resumable(
        ["train", f"--model_dir={folder}"], values, lambda: bool(checkpoints(Path(folder)))
    ):
        train(**{name: value for name, value in values.items() if name != "user_module"})


@contextlib.contextmanager
def _resumable(words: list[str], values: Values, has_begun: Callable[[], bool]) -> Iterator[None]:
    """Says how to go on if a signal stops the work inside."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as signal:
        modules = (f"--user_module={name}" for name in values.get("user_module", ()))
        again = shlex.join(["deepnmt", *words, *modules])
        if isinstance(signal, Interrupted):
            log.info("Saved a checkpoint and stopped on %s. To go on: %s", signal, again)
        elif has_begun():
            log.info("Stopped. To go on from what is saved: %s", again)
        raise


@flag_group
class CompareFlags(Options):
    output_dir: str = option(
        REQUIRED,
        "Holds the runs and the report. A study that is there remembers all other flags.",
        path=True,
        topic="Study",
    )
    architectures: tuple[str, ...] = option(
        (),
        "The rows, the baseline first. Each joins presets, flagfiles and options with +, as in"
        " bideep+state_size=384, and may end in +parameters_of=ROW to be as large as that row."
        f" These stand for the paper's comparisons: {', '.join(presets.GROUPS)}.",
    )
    seeds: tuple[int, ...] = option(
        (), "Each architecture is trained once per seed; by default the study's, or 1.", minimum=0
    )
    test_source: tuple[str, ...] = option((), "The source side of each test set.", path=True)
    test_reference: tuple[str, ...] = option((), "Their references.", path=True)
    contrastive_set: str | None = option(
        None,
        "Also measure each run on this contrastive set, in LingEval97's format.",
        path=True,
    )
    report_only: bool = option(False, "Train nothing, and report on the result.json files there.")


_RECIPE = declared_options(TrainingConfig, ModelConfig)
_SEARCH = declared_options(SearchConfig).keys() - _RECIPE.keys()


# Of the two options named batch_size, the later one counts, which is training's.
@command(
    CompareFlags,
    SearchConfig,
    TrainingConfig,
    ModelConfig,
    left_out=(*PER_RUN, *SAMPLING_AND_LISTS),
    trains=True,
    resumes=True,
)
def run_compare(values: Values) -> None:
    """Train several architectures under one budget, and compare their quality and speed."""
    flags = pick(CompareFlags, values)
    folder = Path(flags.output_dir)
    study = Study.read(folder)
    names = [name for given in flags.architectures for name in presets.GROUPS.get(given, [given])]
    if flags.report_only:
        given = {name for name, value in values.items() if value != ()}
        for name in sorted(given - {"output_dir", "architectures", "report_only"}):
            raise InputError(f"--report_only takes --output_dir and --architectures, not --{name}.")
        order = [*names, *study.architectures]
    else:
        recipe, is_new = _recipe(values), not study.options
        study = study.with_options(recipe).with_runs(names, flags.seeds)
        search = {name: value for name, value in values.items() if name in _SEARCH}
        files = flags.test_source, flags.test_reference, flags.contrastive_set
        study = study.with_variants(names).with_tests(*files, search)
        start_tensorflow(training=True)
        from keras_deepnmt.studies.compare import run_study

        words = ["compare", f"--output_dir={folder}"]
        with _resumable(words, values, lambda: bool(Study.read(folder).options)):
            run_study(folder, study, recipe if is_new else None)
        order = [*study.architectures]
    from keras_deepnmt.studies.report import write_report

    print(write_report(folder, order))
    log.info("The report is %s.", folder / "report.md")


def _recipe(values: Values) -> dict[str, Any]:
    """Returns the options for all rows. A row's architecture is its own, whatever --preset is."""
    own = {*PER_RUN, *resolve("shallow")}
    preset = {name: value for name, value in resolve(values["preset"]).items() if name not in own}
    return merge(preset, {name: value for name, value in values.items() if name in _RECIPE})


@flag_group
class DemoFlags(Options):
    model_dir: str = option(
        "demo-model", "Where the corpus, the model and the export go.", path=True
    )
    max_steps: int | None = option(None, "Updates to take, in place of the recipe's.", minimum=1)


@command(DemoFlags, opens_models=False, trains=True)
def run_demo(values: Values) -> None:
    """Train, evaluate and export a tiny model on a synthetic corpus, with no network."""
    flags = pick(DemoFlags, values)
    start_tensorflow(training=True)
    from keras_deepnmt.studies import demo

    demo.run_demo(Path(flags.model_dir), {"max_steps": flags.max_steps} if flags.max_steps else {})
