import json

import pytest

import keras_deepnmt
from keras_deepnmt.storage.folder import checkpoints

pytestmark = pytest.mark.usefixtures("eager")


def test_pairs_are_judged_counted_and_written_in_order(deepnmt, trained, corpus, tmp_path):
    source, good = (path.read_text().splitlines()[0] for path in corpus.train.values())
    bad = "qq zz xx " * 5
    errors = [
        {"type": "noise", "contrastive": bad, "distance": 2, "frequency": "0"},
        {"type": "tie", "contrastive": good, "distance": 40, "frequency": 20_000},
    ]
    entries = [
        {"source": source, "reference": good, "origin": "a", "errors": errors},
        {"source": source, "reference": bad, "errors": [{"type": "noise", "contrastive": good}]},
    ]
    (tmp_path / "set.json").write_text(json.dumps(entries))
    files = {name: tmp_path / name for name in ("scores", "failures")}
    result = deepnmt(
        *("contrastive", f"--model={trained}", f"--test_set={tmp_path / 'set.json'}"),
        *(f"--{name}={path}" for name, path in files.items()),
        *(f"--compare_with={checkpoints(trained)[0]}", f"--plot={tmp_path / 'plot.svg'}"),
        *("--length_penalty=0", "--format=json"),
    )
    report = json.loads(result.out)

    def counts(kind):
        return {label: (row["correct"], row["total"]) for label, row in report[kind].items()}

    assert (report["correct"], report["total"]) == (1, 3)
    assert counts("by_type") == {"noise": (1, 2), "tie": (0, 1)}
    assert counts("by_distance") == {"2": (1, 1), ">15": (0, 1)}
    assert counts("by_frequency") == {"0": (1, 1), ">10k": (0, 1)}
    assert len(report["compared_with"]) == 1
    forced = keras_deepnmt.Translator.load(trained).score(
        [source] * 5, [good, bad, good, bad, good]
    )
    costs = [-float(line) for line in files["scores"].read_text().split()]
    assert costs == pytest.approx(forced, rel=1e-4)
    failures = map(json.loads, files["failures"].read_text().splitlines())
    assert [failure["type"] for failure in failures] == ["tie", "noise"]
    assert "Distance" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"source": "a",\n', "line 2: not valid JSON"),
        ("{}", "must hold a JSON list"),
        ("[]", "no contrastive pairs"),
        (
            '[{"source": "a", "reference": "b", "errors": [{"type": "t"}]}]',
            "entry 1: 'contrastive'",
        ),
        ("[" * 100_000, "too deep"),
    ],
    ids=range(5),
)
def test_a_damaged_test_set_gets_a_message(deepnmt, tmp_path, content, message):
    (tmp_path / "set.json").write_text(content)
    words = ["contrastive", "--model=unread", f"--test_set={tmp_path / 'set.json'}"]
    assert message in deepnmt(*words, status=1).err
