"""The table and plots of a comparison."""

import json
import logging
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sacrebleu.significance import PairedTest

from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.evaluation import plots
from keras_deepnmt.evaluation.metrics import metrics
from keras_deepnmt.studies.compare import Result, TestSets
from keras_deepnmt.text.normalise import normalise

_PLOTS = {
    "quality_by_speed.png": ("tokens_per_second", "Training speed (target tokens a second)"),
    "quality_by_size.png": ("parameters", "Parameters"),
}


def write_report(folder: Path, results: Sequence[Result], tests: TestSets, tokenize: str) -> str:
    """Writes the report and its plots, and returns its table. The first run is the baseline."""
    runs: dict[str, list[Result]] = {}
    for result in results:
        runs.setdefault(result.architecture, []).append(result)
    baseline = runs[results[0].architecture]
    rows = {name: _row(own, baseline, tests, tokenize) for name, own in runs.items()}

    for file, (key, label) in _PLOTS.items():
        points = {name: [(row[key]["mean"], row["bleu"]["mean"])] for name, row in rows.items()}
        plots.save(
            plots.series_figure(points, label, "BLEU, average over test sets"), folder / file
        )
    curves = {
        name: [(point["step"], point["cross_entropy_per_sentence"]) for point in own[0].curve]
        for name, own in runs.items()
    }
    label = f"Validation cross-entropy per sentence, seed {results[0].seed}"
    plots.save(plots.series_figure(curves, "Updates", label), folder / "learning_curves.png")

    table = _table(rows, list(tests))
    signatures = next(iter(results[0].tests.values()))
    with atomic_file(folder / "report.json", "w") as stream:
        json.dump(rows, stream, indent=2)
    with atomic_file(folder / "report.md", "w") as stream:
        print(
            "# Comparison of architectures",
            table,
            f"Means over seeds {', '.join(str(run.seed) for run in baseline)}; ± is their standard"
            " deviation. Cross-entropy is per validation sentence. p is from sacreBLEU's paired"
            f" bootstrap of BLEU against `{results[0].architecture}` with the same seed, and is the"
            " largest over the seeds.",
            f"BLEU: `{signatures['bleu_signature']}`. chrF: `{signatures['chrf_signature']}`.",
            *(f"![]({file})" for file in (*_PLOTS, "learning_curves.png")),
            sep="\n\n",
            file=stream,
        )
    return table


def _row(
    own: list[Result], baseline: list[Result], tests: TestSets, tokenize: str
) -> dict[str, Any]:
    def spread(value: Callable[[Result], float]) -> dict[str, Any]:
        values = [value(run) for run in own]
        deviation = statistics.stdev(values) if len(values) > 1 else None
        return {"mean": statistics.fmean(values), "deviation": deviation, "values": values}

    def scores(names: Sequence[str]) -> dict[str, Any]:
        def average(metric: str) -> dict[str, Any]:
            return spread(lambda run: statistics.fmean(run.tests[name][metric] for name in names))

        return {"bleu": average("bleu"), "chrf": average("chrf")}

    def p_values(name: str) -> list[float]:
        pairs = [] if own is baseline else zip(baseline, own, strict=True)
        return [
            _p_value(
                theirs.tests[name]["translations"],
                ours.tests[name]["translations"],
                tests[name][1],
                tokenize,
            )
            for theirs, ours in pairs
        ]

    return {
        "parameters": spread(lambda run: run.parameters),
        "tokens_per_second": spread(lambda run: run.tokens_per_second),
        "sentences_per_second": spread(lambda run: run.sentences_per_second),
        "cross_entropy": spread(lambda run: run.cross_entropy),
        **scores(list(tests)),
        "tests": {name: {**scores([name]), "p": p_values(name)} for name in tests},
    }


def _p_value(baseline: list[str], system: list[str], references: list[str], tokenize: str) -> float:
    if baseline == system:  # sacreBLEU's test would call no difference at all significant.
        return 1.0
    logging.getLogger("sacrebleu").setLevel(logging.WARNING)
    test = PairedTest(
        [("baseline", baseline), ("system", system)],
        {"BLEU": metrics(tokenize)[0]},
        [[normalise(reference) for reference in references]],
        test_type="bs",
    )
    results: Any = test()[1]
    return float(results["BLEU"][1].p_value)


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
    head += ["Average BLEU", "Average chrF"]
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
        lines.append([*line, cell(row["bleu"]), cell(row["chrf"])])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    return "".join(f"\\{c}" if c in "\\`*_[]<>|&" else c for c in text)
