"""What a new run chooses for itself, and the validation set that it holds out."""

import itertools
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_deepnmt import ModelConfig, TrainingConfig
from keras_deepnmt.config.defaults import CHOSEN, CorpusSize, Gpus, choose
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import pick
from keras_deepnmt.config.run import read_options, resolve
from keras_deepnmt.data.holdout import Remainder, survey
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.studies import grammar
from keras_deepnmt.training.update.cluster import Cluster
from support import write_lines

CAPTIONS, H100 = CorpusSize(4_000_000, 100, 1000), Gpus(80, True)
SMALL = ["--state_size=8", "--embedding_size=8", "--vocab_size=330", "--preset=shallow"]


@pytest.fixture
def pairs():
    return [(s.english, s.german) for s in itertools.islice(grammar.sentences(seed=5), 1200)]


def text_of(folder, pairs):
    sides = zip(("source", "target"), zip(*pairs, strict=True), strict=True)
    return ParallelText(*(write_lines(folder / name, lines) for name, lines in sides))


def corpus_flags(text):
    return [f"--train_source={text.source}", f"--train_target={text.target}"]


@given(
    st.integers(0, 10).flatmap(lambda power: st.integers(10**power, 10 ** (power + 1))),
    st.integers(1, 8000),
    st.sampled_from([None, Gpus(8, False), H100]),
    st.sampled_from(
        [{}, {"max_minutes": 0.01}, {"max_steps": 1}, {"schedule": "cosine"}, {"batch_size": 8}]
    ),
)
def test_any_corpus_gets_a_valid_run_that_ends(characters, alphabet, gpus, options):
    chosen = choose(CorpusSize(characters, alphabet, 50), gpus, options)
    assert set(chosen) <= CHOSEN - set(options)
    pick(ModelConfig, chosen)
    config = pick(TrainingConfig, merge(chosen, options))
    config.check_schedule()
    assert config.ends_at_limit
    assert config.vocab_size > alphabet + 258


def test_more_text_or_a_gpu_gives_a_wider_model_and_less_time_a_narrower_one():
    def state(characters, gpus=None, **options):
        return choose(CorpusSize(characters, 100, 0), gpus, options)["state_size"]

    assert [state(4 * 10**n) for n in (5, 6, 9)] == [128, 256, 256]
    assert [state(4 * 10**n, H100) for n in (5, 6, 9)] == [128, 256, 1024]
    assert state(4_000_000, max_minutes=15) == 128


@pytest.mark.parametrize(
    ("options", "left_alone"),
    [
        ({"dec_depth": 2}, {"enc_transition_depth", "linear_path"}),
        ({"cell": "LSTMCell"}, {"enc_transition_depth", "linear_path"}),
        ({"max_minutes": 5.0}, {"max_epochs"}),
        ({"schedule": "plateau"}, {"max_epochs", "patience"}),
        ({"batch_size": 32}, {"batch_tokens"}),
        ({"valid_tsv": ("valid.tsv",)}, {"valid_pairs"}),
        ({"init_from": "parent"}, {"state_size", "linear_path", "vocab_size", "learning_rate"}),
    ],
)
def test_an_option_decides_those_that_go_with_it(options, left_alone):
    assert left_alone <= set(choose(CAPTIONS, None, {}))
    assert not left_alone & set(choose(CAPTIONS, None, options))


def test_separate_vocabularies_do_not_share_an_embedding():
    assert choose(CAPTIONS, None, {"joint_vocab": False})["tie_embeddings"] == "decoder"


def test_the_papers_recipe_is_left_as_it_is():
    assert choose(CAPTIONS, None, resolve("bideep,paper")) == {"valid_pairs": 1000}


def test_a_gpu_takes_xla_a_batch_for_its_memory_and_bfloat16_where_that_works():
    large = CorpusSize(10**10, 500, 1000)
    chosen = choose(large, H100, {})
    assert (chosen["jit_compile"], chosen["precision"]) == (True, "bfloat16")
    assert chosen["batch_tokens"] == 8000
    assert choose(large, Gpus(24, True), {})["batch_tokens"] == 2400
    for gpus, options in ((Gpus(16, False), {}), (H100, {"cell": "LSTMCell"})):
        assert choose(large, gpus, options)["precision"] == "float32"
    assert Cluster().gpus() is None


def test_the_held_out_pairs_depend_on_neither_order_nor_repeats(pairs, tmp_path):
    once = survey([text_of(tmp_path, pairs)])
    twice = survey([text_of(tmp_path, pairs[::-1] * 2)])
    assert once.sample == twice.sample
    assert (once.size.spare_pairs, twice.size.spare_pairs) == (60, 60)
    assert survey([text_of(tmp_path, pairs[:500])]).size.spare_pairs == 0


def test_no_sentence_of_a_held_out_pair_is_trained_on_however_it_is_written(tmp_path):
    pairs = [("A dog.", "Ein Hund."), ("a DOG", "Köter"), ("Hound", "ein Hund!"), ("Cat", "Katze")]
    assert list(Remainder.of(text_of(tmp_path, pairs), pairs[:1])) == pairs[3:]


def test_a_run_reports_records_and_keeps_what_it_chose(deepnmt, scripted, pairs, tmp_path):
    folder, text = tmp_path / "run", text_of(tmp_path, pairs)
    words = ["train", f"--model_dir={folder}", *corpus_flags(text), *SMALL]
    log = deepnmt(*words, "--max_epochs=1").err
    assert "--valid_pairs=60" in log
    assert "validation BLEU" in log
    held = json.loads((folder / "cache" / "held_out.json").read_text())
    assert sum(scripted.pairs) == len(list(Remainder.of(text, held))) <= 1140
    recorded = read_options(folder / "train.flags")
    assert (recorded["schedule"], recorded["dropout_hidden"]) == ("linear", 0.1)

    shutil.rmtree(folder / "cache")
    log = deepnmt(*words, "--max_epochs=30", "--max_steps=150").err
    assert "Chosen" not in log
    assert read_options(folder / "train.flags") == recorded | {"max_epochs": 30, "max_steps": 150}
    assert json.loads((folder / "cache" / "held_out.json").read_text()) == held


def test_holding_out_most_of_a_corpus_is_refused(deepnmt, pairs, tmp_path):
    words = [f"--model_dir={tmp_path / 'run'}", *corpus_flags(text_of(tmp_path, pairs))]
    assert "at most 600" in deepnmt("train", *words, "--valid_pairs=700", status=1).err
    assert not (tmp_path / "run").exists()
