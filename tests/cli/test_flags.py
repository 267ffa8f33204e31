import json
import re
import subprocess
import sys

import pytest

from keras_deepnmt.cli import flags
from keras_deepnmt.cli.main import COMMANDS, command_options
from keras_deepnmt.config import presets
from keras_deepnmt.config.run import resolve
from support import ROOT, write_lines


def parse(*words, command="train"):
    return flags.parse([str(word) for word in words], command_options(command), lambda _: True)


@pytest.mark.slow
def test_help_lists_a_commands_own_flags_without_tensorflow():
    program = f"""
import sys
from keras_deepnmt.cli.main import run
assert all(run([command, "--help"]) == 0 for command in {COMMANDS})
assert not {{"tensorflow", "keras"}} & sys.modules.keys()
"""
    text = subprocess.check_output([sys.executable, "-c", program], text=True)
    pages = dict(zip(COMMANDS, text.split("usage: ")[1:], strict=True))
    assert "--beam_size" in pages["translate"]
    assert re.search(
        r"(?s)deepnmt train --model_dir.*--max_minutes:.*--learning_rate", pages["train"]
    )
    assert "--learning_rate" not in pages["translate"]


def test_presets_come_first_and_then_what_is_later_wins(tmp_path):
    assert parse("--state_size=7", "--preset=bideep,paper")["state_size"] == 7
    file = write_lines(tmp_path / "a b.flags", ["# Mine.", "--state_size=9", "--beam_size=3"])
    assert parse("--state_size=7", f"--flagfile={file}") == {"state_size": 9}
    assert parse("--flagfile", file, "--state_size", "7") == {"state_size": 7}
    assert parse("--batch_size=3", "--batch_tokens=50") == {"batch_tokens": 50}
    assert parse("--batch_tokens=50", "--batch_size=3") == {"batch_size": 3}
    assert parse("--preset=bideep", "--nodec_high_context")["dec_high_context"] is False
    assert parse("--preset=wmt17") == parse("--preset=deep_transition", "--preset=paper")
    assert parse(f"--flagfile={ROOT}/flags/bideep.flags") == parse("--preset=bideep")


@pytest.mark.parametrize("name", presets.preset_names())
def test_a_preset_means_the_same_in_python_as_on_the_command_line(name):
    assert resolve(name) == parse(f"--preset={name}")


def test_the_authors_flag_names_are_aliases():
    theirs = ["--dim_word=3", "--dim=4", "--enc_recurrence_transition_depth=5"]
    assert parse(*theirs) == {"embedding_size": 3, "state_size": 4, "enc_transition_depth": 5}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trian"], "Did you mean train?"),
        (["translate", "--beamsize=2"], "Did you mean --beam_size?"),
        (["info", "--preset=bidep"], "Did you mean bideep?"),
        (["translate"], "--model is required"),
        (["translate", "--model=m", "--beam_size=many"], "--beam_size must be a whole number"),
        (["translate", "--model=m", "--format=xml"], "--format must be one of"),
        (["translate", "--model=m", "--n_best=2"], "--n_best needs --format"),
        (["translate", "--model=/"], "holds no model"),
        (["info", "--flagfile=absent.flags"], "absent.flags"),
        (["train", "--model_dir", "--seed=2"], "--model_dir needs a value"),
        (["train", "--nofused=1"], "--nofused=1 does not take an argument"),
        (["train", "model"], "Expected a flag"),
        (["train", "--beam_size=2"], "no flag --beam_size"),
        (["train", "--verbosity=loud"], "--verbosity=loud"),
        (["train", "--source_lang=en", "--target_lang=High German", "--model_dir=m"], "a code"),
        (["serve", "--export_dir=absent", "--port=0"], "absent holds no export"),
    ],
)
def test_a_mistake_gets_one_line(deepnmt, words, message):
    result = deepnmt(*words, status=1)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


def test_a_mistake_in_a_flagfile_is_named_with_its_line(deepnmt, tmp_path):
    file = write_lines(tmp_path / "mine.flags", ["--enc_depth=2", "--dec_dept=2"])
    assert "mine.flags:2: " in deepnmt("info", f"--flagfile={file}", status=1).err


def test_flags_in_a_file_that_the_command_cannot_use_are_named(deepnmt, tmp_path):
    file = write_lines(tmp_path / "mine.flags", ["--enc_depth=2", "--seed=2"])
    err = deepnmt("info", f"--flagfile={file}", "--preset=multi30k").err
    assert err == "warning: No effect in this command, from a flagfile: --seed.\n"


def test_help_is_a_command_too_and_is_grouped_by_topic(deepnmt):
    assert deepnmt("help", "translate").out == deepnmt("translate", "--help").out
    topics = {part.partition(":")[0]: part for part in deepnmt("help", "train").out.split("\n\n")}
    assert "--patience" in topics["Validation"]
    assert "--enc_depth" in topics["Architecture"]
    assert max(part.count("\n  --") for part in topics.values()) < 20


def test_absls_own_flags_work(deepnmt, tmp_path):
    assert parse("--undefok=mine,other", "--mine=1", "--noother", "--seed=2") == {"seed": 2}
    short, full = (deepnmt("train", flag).out for flag in ("--help", "--helpfull"))
    for flag in ("--undefok:", "--flagfile:", "--verbosity:", "--dim_word:"):
        assert (flag in short, flag in full) == (False, True)
    file = write_lines(tmp_path / "mine.flags", ["--beam_size=2"])
    words = ("download", f"--flagfile={file}")
    for level in ("error", "-2"):
        err = deepnmt(*words, f"--verbosity={level}", status=1).err
        assert err == "error: --corpus is required.\n"
    assert "warning" in deepnmt(*words, status=1).err


def test_info_counts_the_parameters_of_an_architecture(deepnmt):
    result = deepnmt("info", "--preset=bideep,paper", "--vocab_size=1000", "--format=json")
    assert json.loads(result.out)["parameters"] == 81_194_497 + 1025 * 1000


def test_the_options_page_is_up_to_date():
    page = subprocess.check_output([sys.executable, ROOT / "docs/generate_options.py"], text=True)
    assert page == (ROOT / "docs/options.md").read_text(), "run: make docs"
