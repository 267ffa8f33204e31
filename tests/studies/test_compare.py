import csv
import json
import shutil
import signal

import pytest
from sacrebleu import BLEU

import support
from keras_deepnmt.config.run import read_options
from keras_deepnmt.evaluation.plots import Point, quality_figure
from keras_deepnmt.studies.results import Result, run_folder
from keras_deepnmt.training.signals import Interrupted
from support import as_words, write_lines

TINY = {name: value for name, value in support.TINY.items() if name != "enc_transition_depth"}
REFERENCES = [f"the {n} dogs run over {n + 1} green hills" for n in range(40)]


def result(folder, architecture, seed, wrong, fingerprint="same"):
    """Writes the result of a run that got the lines in `wrong` wrong."""
    texts = ["a cat" if n in wrong else line for n, line in enumerate(REFERENCES)]
    metric = BLEU()
    test = {"bleu": metric.corpus_score(texts, [REFERENCES]).score, "chrf": 50}
    test |= {"bleu_signature": str(metric.get_signature()), "chrf_signature": "chrF"}
    test |= {"translations": texts, "references": REFERENCES}
    curve = [{"step": 1, "seconds": 5, "bleu": 7, "cross_entropy_per_sentence": 9}]
    agreement = {"accuracy": seed / 4, "total": 8}
    known = {"options": {"state_size": 8 * len(architecture), "beam_size": 5}, "best_step": seed}
    curve.append(curve[0] | {"step": 2, "bleu": 8})
    known |= {
        "hardware": "Z80",
        "software": "v1",
        "contrastive": {**agreement, "by_distance": {"3": agreement}},
    }
    run_folder(folder, architecture, seed).mkdir(parents=True, exist_ok=True)
    Result(architecture, seed, 1, 1, 1, 9, curve, {"a|b": test}, fingerprint, **known).write(folder)
    return test["bleu"]


def test_a_report_needs_only_results_and_tells_a_real_gain_from_chance(deepnmt, tmp_path):
    scores = [result(tmp_path, "shallow", seed, range(19 + seed)) for seed in (1, 2)]
    result(tmp_path, "bideep", 1, range(2))
    result(tmp_path, "dec_gru", 1, range(21, 40))
    result(tmp_path, "=a/b&c.flags", 2, range(21))
    words = ["compare", f"--output_dir={tmp_path}", "--report_only"]
    table = deepnmt(*words).out
    text = (tmp_path / "report.md").read_text()
    for part in (table.strip(), " BLEU, a\\|b |", "quasi-F", "Hardware: Z80.", "--beam_size=5"):
        assert part in text
    assert "shallow (2 seeds)" in (tmp_path / "quality_by_speed.svg").read_text()
    for part in ("shallow: --state_size=56.", "bideep changes: --state_size=48.", "Software: v1."):
        assert part in text
    assert "for the 3 comparison(s)" in text
    plots = {"quality_by_speed", "quality_by_size", "learning_curves", "learning_curves_by_time"}
    for kind in ("svg", "pdf"):
        assert {x.stem for x in tmp_path.glob(f"*.{kind}")} == {*plots, "accuracy_by_distance"}
    latex = " ".join((tmp_path / "report.tex").read_text().split())
    assert all(part in latex for part in ("=a/b\\&c.flags & 1 & ", "a$|$b", "$\\pm$", "{lrrr"))

    report = json.loads((tmp_path / "report.json").read_text())
    assert report["shallow"]["bleu"]["mean"] == pytest.approx(sum(scores) / 2)
    assert report["shallow"]["bleu"]["deviation"] == pytest.approx((scores[0] - scores[1]) / 2**0.5)
    assert report["shallow"]["by_distance"] == {"3": {"total": 8, "accuracy": 0.375}}
    assert report["bideep"]["p"] < 0.01
    assert 0.2 < report["dec_gru"]["p"] < 1
    assert "p" not in report["shallow"]
    assert report["shallow"]["validation_bleu"]["values"] == [7, 8]
    corrected = report["bideep"]["tests"]["a|b"]["corrected_p"]
    assert corrected == pytest.approx(3 * report["bideep"]["p"])
    with (tmp_path / "report.csv").open() as stream:
        rows = {row["Architecture"]: row for row in csv.DictReader(stream)}
    assert float(rows["bideep"]["Gain, a|b (±)"]) == report["bideep"]["margin"]
    assert float(rows["bideep"]["p, a|b"]) == corrected
    assert (rows["shallow"]["Best step"], "'=a/b&c.flags" in rows) == ("1 / 2", True)

    result(tmp_path, "bideep", 2, (), fingerprint="other")
    assert "bideep, seed 2 had another budget" in deepnmt(*words, status=1).err


def test_crowded_rows_get_labels_that_cover_nothing():
    points = {f"row_{n}+linear_path": Point(5000 + 90 * n, 38 + n % 3 / 10) for n in range(14)}
    figure = quality_figure(points, "Speed")
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 14


@pytest.fixture
def compare(deepnmt, tmp_path, monkeypatch):
    monkeypatch.setattr("keras_deepnmt.evaluation.plots.save", lambda *_: None)

    def call(status=0, **options):
        return deepnmt(
            "compare", f"--output_dir={tmp_path / 's'}", *as_words(options), status=status
        )

    return call


@pytest.fixture
def recipe(corpus):
    tests = {"test_source": corpus.files["valid_source"]}
    tests |= {"test_reference": corpus.files["valid_target"]}
    return {**TINY, **corpus.files, **tests, "max_steps": 2, "architectures": "shallow"}


@pytest.fixture
def measured(monkeypatch):
    """Notes the options of each run that a study asks for, and makes up its figures."""
    runs = []

    def measure(place, request, tests, search, contrastive):
        runs.append(request.options | {"search": search})
        place.mkdir(parents=True, exist_ok=True)
        test = {"bleu": 1, "chrf": 1, "bleu_signature": "tok:13a", "chrf_signature": ""}
        tests = {n: {**test, "translations": t, "references": t} for n, (_, t) in tests.items()}
        curve = [{"step": 1, "seconds": 1, "bleu": 1, "cross_entropy_per_sentence": 1}]
        speeds = {"tokens_per_second": 1, "sentences_per_second": 1}
        return {"parameters": 1, **speeds, "cross_entropy": 1, "curve": curve, "tests": tests}

    monkeypatch.setattr("keras_deepnmt.studies.compare._measure", measure)
    return runs


def test_a_study_takes_an_architecture_or_a_seed_later_and_repeats_no_run(
    compare, recipe, measured
):
    compare(**recipe)
    compare(architectures="bideep")
    compare(architectures="bideep", seeds=2)
    rows = [[cell.strip() for cell in line.split("|")] for line in compare().lines[2:]]
    assert [(row[1], row[-2]) for row in rows] == [("shallow", "1"), ("bideep", "1 / 2")]
    assert [(run["enc_depth"], run["seed"]) for run in measured] == [(1, 1), (2, 1), (2, 2)]
    assert all(TINY.items() <= run.items() for run in measured)
    assert "--learning_rate was 0.01, now 0.5" in compare(1, learning_rate=0.5).err


def test_a_new_row_of_an_earlier_releases_study_gets_none_of_the_newer_defaults(
    compare, recipe, measured, tmp_path
):
    compare(**recipe)
    newer = ["corpus_embeddings", "softmax_samples", "subword_sampling"]
    content = json.loads((path := tmp_path / "s/study.json").read_text())
    content["options"] = {k: v for k, v in content["options"].items() if k not in newer}
    path.write_text(json.dumps(content))
    compare(architectures="bideep")
    assert [measured[-1][name] for name in newer] == [False, 0, 0]


def test_a_row_is_any_variant_and_its_name_says_all_that_it_changes(
    compare, recipe, measured, tmp_path
):
    mine = write_lines(tmp_path / "mine.flags", ["--enc_depth=3", "--learning_rate=0.5"])
    names = (
        f"shallow,bideep+state_size=24+linear_path,enc_alternating+dec_rgru,{mine}+cell=LSTMCell"
    )
    compare(**recipe | {"architectures": names, "preset": "linear_transition"})
    keys = ("enc_depth", "dec_depth", "linear_path", "state_size", "learning_rate", "cell")
    size = TINY["state_size"]
    assert [[run.get(key) for key in keys] for run in measured] == [
        [1, 1, False, size, 0.01, None],
        [2, 2, True, 24, 0.01, None],
        [4, 4, False, size, 0.01, None],
        [3, 1, False, size, 0.5, "LSTMCell"],
    ]
    write_lines(mine, ["--enc_depth=2"])
    assert "sets other options than it did" in compare(1, architectures=names).err
    mine.unlink()
    compare(seeds=2)
    assert measured[-1]["enc_depth"] == 3
    assert "Did you mean state_size?" in compare(1, architectures="shallow+state_sise=3").err
    assert "all rows must share" in compare(1, architectures="shallow+seed=3").err


def test_a_flag_for_the_whole_study_holds_for_every_architecture(compare, recipe, measured):
    compare(**recipe | {"linear_path": True})
    compare(architectures="bideep")
    assert [run["linear_path"] for run in measured] == [True, True]


def test_a_baseline_is_as_wide_as_another_rows_parameters_allow(compare, recipe, measured, deepnmt):
    compare(**recipe | {"architectures": "shallow+parameters_of=bideep+state_size=40"})

    def count(preset, size):
        words = as_words({"embedding_size": TINY["embedding_size"], "state_size": size})
        facts = deepnmt("info", f"--preset={preset}", *words, "--format=json").out
        return json.loads(facts)["parameters"]

    size = measured[0]["state_size"]
    assert count("shallow", size) <= count("bideep", 40) < count("shallow", size + 1)


def test_another_search_measures_all_runs_anew(compare, recipe, measured):
    compare(**recipe)
    compare(beam_size=2, architectures="bideep")
    compare()
    assert [run["search"].width for run in measured] == [5, 2, 2]


def test_a_budget_grows_for_all_runs_or_for_none(compare, recipe, measured, tmp_path):
    compare(**recipe)
    compare(max_steps=3, architectures="bideep")
    assert [(run["enc_depth"], run["max_steps"]) for run in measured] == [(1, 2), (1, 3), (2, 3)]
    assert "--max_steps was 3, now 2" in compare(1, max_steps=2).err

    shutil.rmtree(tmp_path / "s")
    compare(**recipe | {"schedule": "linear"})
    assert "would have another schedule" in compare(1, max_steps=3).err


def test_a_study_refuses_another_corpus(compare, recipe, measured, tmp_path):
    compare(**recipe)
    other = write_lines(tmp_path / "other.tsv", ["a\tb"])
    assert "another corpus" in compare(1, train_tsv=other, seeds=2).err


@pytest.mark.slow
def test_a_run_is_scored_as_evaluate_scores_it_and_a_first_release_study_goes_on(
    compare, deepnmt, tmp_path
):
    """The model memorises its one target, in the pieces of a Nematus dictionary."""
    source = write_lines(tmp_path / "source", ["a"] * 4)
    target = write_lines(tmp_path / "target", ["b@@ c d e f"] * 4)
    words = tmp_path / "words.json"
    words.write_text(json.dumps({w: n for n, w in enumerate(["a", "b@@", *"cdef"], 2)}))
    options = {"source_vocab": words, "target_vocab": words, "learning_rate": 0.05}
    options |= {f"{split}_source": source for split in ("train", "valid", "test")}
    options |= dict.fromkeys(("train_target", "valid_target", "test_reference"), target)
    options |= {"embedding_size": 8, "state_size": 8, "max_steps": 60, "architectures": "shallow"}
    first = compare(**options)
    folder = tmp_path / "s"
    (row,) = json.loads((folder / "report.json").read_text()).values()
    assert row["bleu"]["mean"] == pytest.approx(100)
    run = folder / "shallow/seed-1"
    facts = json.loads(deepnmt("info", f"--model={run}", "--format=json").out)
    assert row["parameters"]["mean"] == facts["parameters"]
    assert facts["weights"]["metrics"]["bleu"] == pytest.approx(100)

    # That release recorded the bare recipe, and no references.
    recipe = read_options(run / "train.flags")
    bare = {
        name: value for name, value in recipe.items() if value not in (str(source), str(target))
    }
    del bare["train_source"], bare["train_target"]
    (folder / "study.json").write_text(json.dumps(bare))
    content = json.loads((run / "result.json").read_text())
    del content["tests"]["source"]["references"]
    (run / "result.json").write_text(json.dumps(content))
    again = compare(**options)
    assert (again.out, "Training" in again.err) == (first.out, False)
    assert "references" in json.loads((run / "result.json").read_text())["tests"]["source"]


def test_a_study_that_is_stopped_says_how_to_go_on(deepnmt, recipe, tmp_path, monkeypatch):
    def stop(*_, **__):
        raise Interrupted(signal.SIGTERM)

    monkeypatch.setattr("keras_deepnmt.studies.compare.run_training", stop)
    words = ["compare", f"--output_dir={tmp_path}", "--user_module=json"]
    err = deepnmt(*words, *as_words(recipe), status=128 + signal.SIGTERM).err
    assert err.endswith(f"stopped on SIGTERM. To go on: deepnmt {' '.join(words)}\n")
