"""What a new run chooses for itself, and the validation set that it holds out."""

import itertools
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_deepnmt as nmt
from keras_deepnmt import ModelConfig, TrainingConfig
from keras_deepnmt.config.defaults import CHOSEN, CorpusSize, Start, choose
from keras_deepnmt.config.gpus import Gpus
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import pick
from keras_deepnmt.config.run import read_options, resolve
from keras_deepnmt.data import survey
from keras_deepnmt.data.survey import Survey
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.studies import grammar
from keras_deepnmt.training.update.cluster import Cluster
from support import write_lines

CAPTIONS, H100 = CorpusSize(4_000_000, 9000, 100, 1000), Gpus(80, True)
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
    st.sampled_from(Start),
)
def test_any_corpus_gets_a_valid_run_that_ends(characters, alphabet, gpus, options, start):
    chosen = choose(CorpusSize(characters, 9000, alphabet, 50), gpus, options, start)
    assert set(chosen) <= CHOSEN - set(options)
    pick(ModelConfig, chosen)
    config = pick(TrainingConfig, merge(chosen, options, {"init_from": "parent"}))
    config.check_schedule(validates=True)
    assert config.ends_at_limit
    open_ended = {"batch_tokens", "max_epochs"}
    assert not [name for name in CHOSEN - open_ended if getattr(config, name, 0) is None]
    assert config.vocab_size > alphabet + 258


def test_more_text_or_a_gpu_gives_a_wider_model_and_less_time_a_narrower_one():
    def state(characters, gpus=None, **options):
        return choose(CorpusSize(characters, 9000, 100, 0), gpus, options)["state_size"]

    assert [state(4 * 10**n) for n in (5, 6, 9)] == [128, 256, 256]
    assert [state(4 * 10**n, H100) for n in (5, 6, 9)] == [128, 256, 1024]
    assert state(4_000_000, max_minutes=15) == 128
    assert state(2_000_000) == state(2_000_000, max_minutes=600) == 128


def test_a_new_model_repeats_a_small_corpus_more_often_than_a_trained_one():
    def epochs(characters, start=Start.NEW):
        return choose(CorpusSize(characters, 9000, 100, 450), None, {}, start)["max_epochs"]

    assert [epochs(10**n) for n in (5, 6, 7, 8)] == [60, 60, 18, 3]
    assert epochs(10**6, Start.NEW_TASK) == 30


@pytest.mark.parametrize(
    ("options", "left_alone"),
    [
        ({"max_minutes": 5.0}, {"max_epochs"}),
        ({"schedule": "plateau"}, {"max_epochs"}),
        ({"batch_size": 32}, {"batch_tokens"}),
    ],
)
def test_an_option_decides_those_that_go_with_it(options, left_alone):
    assert left_alone <= set(choose(CAPTIONS, None, {}))
    assert not left_alone & set(choose(CAPTIONS, None, options))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"dec_depth": 2}, (1, True, 2)), ({"preset": "dec_rgru"}, (1, False, 4))],
    ids=["a flag", "a preset"],
)
def test_a_flag_changes_only_what_it_names_and_a_preset_is_the_papers(
    scripted, corpus, tmp_path, options, expected
):
    small = {"state_size": 4, "embedding_size": 4, "max_steps": 1}
    config = nmt.train(tmp_path, **corpus.train, **small, **options).config
    assert (config.enc_transition_depth, config.linear_path, config.dec_depth) == expected


def test_a_config_object_leaves_the_rest_to_be_chosen_so_that_the_run_ends(
    scripted, corpus, tmp_path
):
    nmt.train(tmp_path, TrainingConfig(**corpus.train), ModelConfig(state_size=4, embedding_size=4))
    assert sum(scripted.pairs) == 60 * 100


def test_a_given_model_keeps_its_embeddings(scripted, corpus, tmp_path):
    pieces = nmt.Vocabulary.learn(corpus.lines, 300)
    model = nmt.TranslationModel(ModelConfig(state_size=4, embedding_size=4), pieces, pieces)
    before = model.source_embedding.table.numpy()
    nmt.train(tmp_path, model=model, **corpus.train, max_steps=1)
    assert (model.source_embedding.table.numpy() == before).all()


def test_dropout_grows_with_the_epochs_but_corrections_get_none():
    def dropout(corpus=CAPTIONS, start=Start.NEW, **options):
        return choose(corpus, None, options, start)["dropout_hidden"]

    assert [dropout(max_epochs=epochs) for epochs in (5, 6, 12, 24)] == [0, 0.05, 0.1, 0.2]
    few = CorpusSize(14_000, 200, 60, 0)
    assert (dropout(few, Start.REHEARSED), dropout(few, Start.NEW_TASK)) == (0, 0.2)


def test_a_small_new_model_that_repeats_its_corpus_samples_subwords_in_place_of_word_dropout():
    def chosen(start=Start.NEW, **options):
        found = choose(CorpusSize(1_900_000, 12_000, 200, 600), None, options, start)
        return [found[name] for name in ("subword_sampling", "dropout_hidden", "dropout_source")]

    assert chosen() == [0.1, 0.1, 0]
    assert chosen(max_epochs=20) == [0, 0.1, 0]
    assert chosen(state_size=256) == [0.1, 0.2, 0]
    assert chosen(state_size=512) == chosen(Start.NEW_TASK) == [0, 0.2, 0.1]


def test_separate_vocabularies_do_not_share_an_embedding():
    assert choose(CAPTIONS, None, {"joint_vocab": False})["tie_embeddings"] == "decoder"


def test_the_papers_recipe_is_left_as_it_is():
    assert choose(CAPTIONS, None, resolve("bideep,paper")) == {
        "valid_pairs": 1000,
        "parent_pairs": 0,
        "jit_compile": False,
        "precision": "float32",
    }


def test_a_gpu_takes_xla_a_batch_for_its_memory_and_bfloat16_where_that_works():
    large = CorpusSize(10**10, 9000, 500, 1000)
    chosen = choose(large, H100, {})
    assert (chosen["jit_compile"], chosen["precision"]) == (True, "bfloat16")
    for gigabytes, expected in ((80, (1024, 16_000)), (5.7, (1024, 2300)), (4, (512, 4600))):
        chosen = choose(large, Gpus(gigabytes, True), {})
        assert (chosen["state_size"], chosen["batch_tokens"]) == expected
    for gpus, options in ((Gpus(16, False), {}), (H100, {"cell": "LSTMCell"})):
        assert choose(large, gpus, options)["precision"] == "float32"
    assert Cluster().gpus() is None


def test_the_held_out_pairs_depend_on_neither_order_nor_repeats(pairs, tmp_path):
    once = Survey.of([text_of(tmp_path, pairs)])
    twice = Survey.of([text_of(tmp_path, pairs[::-1] * 2)])
    assert once.hold_out(60) == twice.hold_out(60)
    assert (once.size.spare_pairs, twice.size.spare_pairs) == (60, 60)
    assert Survey.of([text_of(tmp_path, pairs[:500])]).size.spare_pairs == 0


def test_the_sample_is_bounded_and_spans_all_the_corpora(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_PAIRS", 200)
    texts = [
        ParallelText(write_lines(tmp_path / str(numbers[0]), [f"{n}\tx" for n in numbers]))
        for numbers in (range(500), range(500, 2000))
    ]
    numbers = [int(source) for source, _ in Survey.of(texts).sample]
    assert (len(numbers), sum(numbers) / 200) == (200, pytest.approx(1000, abs=120))


@pytest.mark.parametrize("kind", ["few targets", "a frequent source"])
def test_holding_out_costs_its_share_and_is_counted(deepnmt, scripted, pairs, tmp_path, kind):
    if kind == "few targets":
        pairs = [(source, f"Klasse {n % 40}") for n, (source, _) in enumerate(pairs)]
    else:
        first, _ = Survey.of([text_of(tmp_path, pairs)]).hold_out(1)[0]
        pairs += [(first.upper(), f"Anders {n}") for n in range(300)]
    words = [f"--model_dir={tmp_path / 'run'}", *corpus_flags(text_of(tmp_path, pairs)), *SMALL]
    assert (
        "dropped 60 that have a held-out sentence" in deepnmt("train", *words, "--max_epochs=1").err
    )
    assert sum(scripted.pairs) == len(pairs) - 60


@pytest.mark.parametrize("line", ["Der Leucht@@ turm", "▁Der ▁Leucht turm"])
def test_text_that_is_split_into_subwords_is_refused(deepnmt, tmp_path, line):
    words = corpus_flags(text_of(tmp_path, [("The lighthouse", line), ("a@@b", "Hund")]))
    err = deepnmt("train", f"--model_dir={tmp_path / 'run'}", *words, *SMALL, status=1).err
    assert "target is already split into subwords" in err


def test_a_run_reports_records_and_keeps_what_it_chose(deepnmt, scripted, pairs, tmp_path):
    folder, text = tmp_path / "run", text_of(tmp_path, pairs)
    words = ["train", f"--model_dir={folder}", *corpus_flags(text), *SMALL]
    log = deepnmt(*words, "--max_epochs=1").err
    assert "the run takes 1 epoch, with a state of 8, batches of 800 tokens and no dropout" in log
    assert "validation BLEU" in log
    held = json.loads((folder / "cache" / "held_out.json").read_text())
    assert sum(scripted.pairs) == 1200 - len(held) == 1140
    recorded = read_options(folder / "train.flags")
    assert (recorded["schedule"], recorded["dropout_hidden"]) == ("linear", 0.0)

    shutil.rmtree(folder / "cache")
    log = deepnmt(*words, "--max_epochs=30", "--max_steps=150").err
    assert "the run takes" not in log
    assert read_options(folder / "train.flags") == recorded | {"max_epochs": 30, "max_steps": 150}
    assert json.loads((folder / "cache" / "held_out.json").read_text()) == held


def test_a_run_of_format_3_goes_on_without_the_targets_that_it_held_out(
    deepnmt, scripted, pairs, tmp_path
):
    folder, (_, target) = tmp_path / "run", Survey.of([text_of(tmp_path, pairs)]).hold_out(1)[0]
    words = ["train", f"--model_dir={folder}", *corpus_flags(text_of(tmp_path, pairs)), *SMALL]
    deepnmt(*words, "--max_steps=1")
    stored = Metadata.read(folder)
    del stored.origin["held_out"]
    stored.write(folder)
    text_of(tmp_path, [*pairs, ("Another source.", target)])  # Such a run never saw this pair.
    assert "1,140 pairs; dropped 61" in deepnmt(*words, "--max_steps=2").err


def test_holding_out_most_of_a_corpus_is_refused(deepnmt, pairs, tmp_path):
    words = [f"--model_dir={tmp_path / 'run'}", *corpus_flags(text_of(tmp_path, pairs))]
    assert "at most 600" in deepnmt("train", *words, "--valid_pairs=700", status=1).err
    assert not (tmp_path / "run").exists()
