import json

import pytest

from support import TINY, as_words


@pytest.mark.usefixtures("eager")
def test_a_study_reports_every_run_and_repeats_none(deepnmt, corpus, tmp_path):
    options = {**TINY, **corpus.files, "max_steps": 2, "output_dir": tmp_path}
    options |= {"test_source": corpus.files["valid_source"]}
    options |= {"test_reference": corpus.files["valid_target"]}
    words = ["compare", "--architectures=shallow,enc_deep_transition", *as_words(options)]
    first = deepnmt(*words)
    assert [line.split("|")[1].strip() for line in first.lines[2:]] == [
        "`shallow`",
        "`enc_deep_transition`",
    ]
    baseline, deep = json.loads((tmp_path / "report.json").read_text()).values()
    # Three more blocks in each direction, each with a kernel, a bias, γ and β.
    assert deep["parameters"]["mean"] - baseline["parameters"]["mean"] == 6 * (16 + 3) * 48
    assert 0 < deep["tests"]["valid"]["p"][0] <= 1
    assert len(list(tmp_path.glob("*.png"))) == 3

    again = deepnmt(*words)
    assert again.out == first.out
    assert "Training" not in again.err
    assert (
        "--learning_rate was 0.01, now 0.5" in deepnmt(*words, "--learning_rate=.5", status=1).err
    )

    retuned = ["--unigram_bias", "--embedding_rate_factor=4", "--batch_tokens=1600"]
    assert "--unigram_bias was False, now True" in deepnmt(*words, *retuned, status=1).err

    # A study that predates those options goes on as it began, whatever the preset now sets.
    recipe = json.loads((tmp_path / "study.json").read_text())
    del recipe["unigram_bias"], recipe["embedding_rate_factor"]
    (tmp_path / "study.json").write_text(json.dumps(recipe))
    for _ in range(2):
        again = deepnmt(*words, *retuned)
        assert again.out == first.out
        assert "keeps the values that it began with" in again.err
    refused = deepnmt(*words, "--embedding_rate_factor=2", status=1)
    assert "--embedding_rate_factor was 1.0, now 2.0" in refused.err
