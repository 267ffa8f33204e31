"""The table and plots of a comparison."""

import json
import logging
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.evaluation import plots
from keras_deepnmt.evaluation.metrics import p_value
from keras_deepnmt.studies.results import RESULT, Result, read_results

log = logging.getLogger(__name__)

_PLOTS = {
    "quality_by_speed.png": ("tokens_per_second", "Training speed (target tokens a second)"),
    "quality_by_size.png": ("parameters", "Parameters"),
}


def write_report(folder: Path, order: Sequence[str]) -> str:
    """Writes the report on a study, and returns its table. `order` has the baseline first."""
    results = read_results(folder, order)
    _check(folder, results)
    tests = list(results[0].tests)
    runs: dict[str, list[Result]] = {}
    for result in results:
        runs.setdefault(result.architecture, []).append(result)
    baseline = runs[results[0].architecture]
    rows = {name: _row(own, baseline, tests) for name, own in runs.items()}

    for file, (key, label) in _PLOTS.items():
        points = {name: [(row[key]["mean"], row["bleu"]["mean"])] for name, row in rows.items()}
        plots.save(
            plots.series_figure(points, label, "BLEU, average over test sets"), folder / file
        )
    curves = {
        name: [(point["step"], point["cross_entropy_per_sentence"]) for point in own[0].curve]
        for name, own in runs.items()
    }
    label = "Validation cross-entropy per sentence, first seed"
    plots.save(plots.series_figure(curves, "Updates", label), folder / "learning_curves.png")

    table = _table(rows, tests)
    signatures = {
        name: ", ".join(sorted({f"`{t[f'{name}_signature']}`" for t in results[0].tests.values()}))
        for name in ("bleu", "chrf")
    }
    with atomic_file(folder / "report.json", "w") as stream:
        json.dump(rows, stream, indent=2)
    with atomic_file(folder / "report.md", "w") as stream:
        print(
            "# Comparison of architectures",
            table,
            "Means over the seeds; ± is their standard"
            " deviation. Cross-entropy is per validation sentence. p is from sacreBLEU's paired"
            f" bootstrap of BLEU against `{results[0].architecture}` with the same seed, and is the"
            " largest over the seeds.",
            f"BLEU: {signatures['bleu']}. chrF: {signatures['chrf']}.",
            *(f"![]({file})" for file in (*_PLOTS, "learning_curves.png")),
            sep="\n\n",
            file=stream,
        )
    return table


def _check(folder: Path, results: Sequence[Result]) -> None:
    if not results:
        raise InputError(f"{folder} holds no finished run: it has no */seed-*/{RESULT}.")
    first = results[0]
    for result in results:
        run = f"{result.architecture}, seed {result.seed}"
        if result.fingerprint != first.fingerprint:
            raise InputError(
                f"{run} had another budget or other data than {first.architecture}, seed"
                f" {first.seed}. Run compare without --report_only to bring them level."
            )
        for name, test in result.tests.items():
            if count := test.get("unfinished"):
                log.warning("%s: %d translation(s) of %s hit the length limit.", run, count, name)
    if any("references" not in test for test in first.tests.values()):
        log.warning(
            "Results of the first release lack the references that p needs. To add them, run"
            " compare once with --test_source and --test_reference."
        )


def _row(own: list[Result], baseline: list[Result], tests: Sequence[str]) -> dict[str, Any]:
    def spread(value: Callable[[Result], float]) -> dict[str, Any]:
        values = [value(run) for run in own]
        deviation = statistics.stdev(values) if len(values) > 1 else None
        return {"mean": statistics.fmean(values), "deviation": deviation, "values": values}

    def scores(names: Sequence[str]) -> dict[str, Any]:
        def average(metric: str) -> dict[str, Any]:
            return spread(lambda run: statistics.fmean(run.tests[name][metric] for name in names))

        return {"bleu": average("bleu"), "chrf": average("chrf")}

    def p_values(name: str) -> list[float]:
        """Each run is tested against the baseline with its seed, or else with the first seed."""
        rivals = {run.seed: run.tests[name] for run in baseline}
        values = []
        for run in own if own is not baseline else ():
            ours, theirs = run.tests[name], rivals.get(run.seed, baseline[0].tests[name])
            if references := ours.get("references") or theirs.get("references"):
                texts = (theirs["translations"], ours["translations"], references)
                values.append(p_value(*texts, ours["bleu_signature"]))
        return values

    return {
        "parameters": spread(lambda run: run.parameters),
        "tokens_per_second": spread(lambda run: run.tokens_per_second),
        "sentences_per_second": spread(lambda run: run.sentences_per_second),
        "cross_entropy": spread(lambda run: run.cross_entropy),
        **scores(tests),
        "seeds": [run.seed for run in own],
        "tests": {name: {**scores([name]), "p": p_values(name)} for name in tests},
    }


def _table(rows: dict[str, dict[str, Any]], tests: Sequence[str]) -> str:
    def cell(value: dict[str, Any], form: str = ".2f") -> str:
        deviation = f" ± {value['deviation']:{form}}" if value["deviation"] else ""
        return f"{value['mean']:{form}}{deviation}"

    head = [
        "Architecture",
        "Parameters",
        "Training, tokens/s",
        "Translation, sentences/s",
        "Cross-entropy",
    ]
    head += [f"{_escaped(name)} {column}" for name in tests for column in ("BLEU", "chrF", "p")]
    head += ["Average BLEU", "Average chrF", "Seeds"]
    lines = [head, ["---", *["--:"] * (len(head) - 1)]]
    for name, row in rows.items():
        line = [
            f"`{name}`",
            cell(row["parameters"], ",.0f"),
            cell(row["tokens_per_second"], ",.0f"),
        ]
        line += [cell(row["sentences_per_second"], ".1f"), cell(row["cross_entropy"])]
        for test in row["tests"].values():
            line += [
                cell(test["bleu"]),
                cell(test["chrf"]),
                f"{max(test['p']):.3f}" if test["p"] else "",
            ]
        seeds = ", ".join(map(str, row["seeds"]))
        lines.append([*line, cell(row["bleu"]), cell(row["chrf"]), seeds])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    return "".join(f"\\{c}" if c in "\\`*_[]<>|&" else c for c in text)
