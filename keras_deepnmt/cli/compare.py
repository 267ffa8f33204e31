"""Train several architectures under one budget, and report which depth pays."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.cli.common import flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import ModelConfig, TrainingConfig, presets
from keras_deepnmt.config.options import REQUIRED, Options, declared_options, option, pick

log = logging.getLogger(__name__)


@flag_group
class Flags(Options):
    architectures: tuple[str, ...] = option(
        REQUIRED,
        "Architecture presets, the baseline first; join two with +, as in enc_alternating+dec_rgru."
        f" These stand for the paper's comparisons: {', '.join(presets.GROUPS)}.",
    )
    seeds: tuple[int, ...] = option((1,), "Each architecture is trained once per seed.", minimum=0)
    test_source: tuple[str, ...] = option(REQUIRED, "The source side of each test set.")
    test_reference: tuple[str, ...] = option(REQUIRED, "Their references.")
    output_dir: str = option(REQUIRED, "Holds the runs and the report. Finished runs are kept.")


OPTIONS = (Flags, TrainingConfig, ModelConfig)
LEFT_OUT = (
    "seed",
    "init_from",
    *(n for n in declared_options(ModelConfig) if n[:4] in ("enc_", "dec_")),
)


def run(values: Mapping[str, Any]) -> None:
    flags, config = pick(Flags, values), pick(TrainingConfig, values)
    names = [name for given in flags.architectures for name in presets.GROUPS.get(given, [given])]
    known = {name for group in presets.GROUPS.values() for name in group}
    for part in {part for name in names for part in name.split("+")} - known:
        hint = suggestion(part, [*known, *presets.GROUPS])
        raise InputError(f"--architectures: {part!r} is no architecture or group.{hint}")
    start_tensorflow()
    from keras_deepnmt.studies import compare, report

    folder = Path(flags.output_dir)
    tests = compare.read_test_sets(flags.test_source, flags.test_reference, config.encoding)
    options = {name: value for name, value in values.items() if name not in declared_options(Flags)}
    seeds = list(dict.fromkeys(flags.seeds)) or [1]
    results = compare.run_study(folder, list(dict.fromkeys(names)), seeds, options, tests)
    print(report.write_report(folder, results, tests, config.bleu_tokenize))
    log.info("The report is %s.", folder / "report.md")
