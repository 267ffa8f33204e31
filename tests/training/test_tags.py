"""Reserved tags for the corpora, and several validation sets."""

import dataclasses

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import keras_deepnmt as nmt
from keras_deepnmt.model.loading import load_models
from keras_deepnmt.storage.metadata import Metadata
from support import TINY, as_words, write_lines

WORDS = ["dog", "cat", "bird", "fish"]


@pytest.fixture
def files(tmp_path):
    """Two corpora with the same sources, so that only the tag tells what to write."""
    return [
        write_lines(tmp_path / f"{target}.tsv", [f"{word}\t{target}" for word in WORDS])
        for target in ("ja", "oui oui")
    ]


@pytest.mark.slow
def test_the_tag_decides_the_translation_and_each_set_has_its_curves(deepnmt, files, tmp_path):
    long = write_lines(tmp_path / "long.tsv", ["dog\tja", "dog " * 600 + "\tja"])
    options = {**TINY, "dropout_source": 0, "learning_rate": 0.03, "max_steps": 60}
    options |= {
        "train_tsv": f"{files[0]},{files[1]}",
        "train_tags": "<2de>,<2fr>",
        "average_decay": 0,
    }
    options |= {"valid_tsv": f"{long},{files[1]},{files[1]}", "valid_tags": "<2de>,<2fr>,<2de>"}
    log = deepnmt("train", f"--model_dir={tmp_path / 'run'}", *as_words(options)).err
    assert Metadata.read(tmp_path / "run").tags == ("<2de>", "<2fr>")
    assert "leaves out 1 pair(s)" in log

    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()

    def last(tag):
        return np.frombuffer(events.Tensors(tag)[-1].tensor_proto.tensor_content, "f4")[0]

    assert last("valid/chrf") == last("valid_2/chrf") == 100
    assert (last("valid_3/chrf"), last("valid_3/length_ratio")) == (0, 0.5)
    assert (last("valid/cut_off"), last("train/epoch")) == (0, 60)


def test_a_tag_is_one_piece_that_no_text_gives_and_stays_with_the_run(scripted, files, tmp_path):
    options = {**TINY, "train_tsv": files, "max_steps": 1}
    model = nmt.train(tmp_path / "run", **options, train_tags="none,<bt>")
    source = model.source_vocabulary
    assert model.metadata.tags == ("", "<bt>")
    assert source.with_tag("<bt>").segment("dog") == ["<bt>", *source.segment("dog")]
    assert source.with_tag("<bt>").encode(" ") == []
    assert source.tag_id("<bt>") not in source.encode("<bt> dog<bt>")
    assert source.tag_id("<bt>") in model.target_vocabulary.forbidden()
    assert type(model).from_config(model.get_config()).metadata.tags == ("", "<bt>")

    with pytest.raises(nmt.InputError, match="--train_tags was none,<bt>"):
        nmt.train(tmp_path / "run", train_tags="<bt>,none")
    options["init_from"] = tmp_path / "run"
    with pytest.raises(
        nmt.InputError, match=r"no piece reserved for the tag <new>\. Add --new_vocab"
    ):
        nmt.train(tmp_path / "child", **options, train_tags="<bt>,<new>")
    child = nmt.train(tmp_path / "child", **options, train_tags="<bt>,<new>", new_vocab=True)
    assert child.metadata.tags == ("<bt>", "<new>")
    with pytest.raises(nmt.InputError, match="give --train_tags, of <bt>, <new>"):
        nmt.train(tmp_path / "third", **{**options, "init_from": tmp_path / "child"})


def test_a_child_of_both_directions_keeps_its_parents_length_limit_and_lack_of_a_lexicon(
    scripted, files, tmp_path, monkeypatch
):
    options = {**TINY, "train_tsv": files[0], "max_steps": 1, "both_directions": True}
    options |= {"source_lang": "en", "target_lang": "de"}
    parent = nmt.train(tmp_path / "parent", **options).metadata
    dataclasses.replace(parent, max_length_ratio=9).write(tmp_path / "parent")
    monkeypatch.setattr("keras_deepnmt.training.preparation.learn_lexicon", lambda *_: b"new")
    child = nmt.train(tmp_path / "child", **options, init_from=tmp_path / "parent").metadata
    assert (child.max_length_ratio, child.lexicon) == (9, b"")
    assert child.reverse_profile == parent.reverse_profile


def test_a_vocabulary_has_the_tag_for_back_translations_before_it_is_needed(
    scripted, files, tmp_path
):
    first = nmt.train(tmp_path / "first", **TINY, train_tsv=files[0], max_steps=1)
    pieces = {f"{side}_vocab": tmp_path / f"first/{side}.model" for side in ("source", "target")}
    options = {**TINY, "train_tsv": files, "train_tags": "none,<bt>", "max_steps": 1}
    second = nmt.train(tmp_path / "second", **options, **pieces)
    assert len(load_models([first, second])[0]) == 2


@pytest.mark.slow
def test_both_directions_are_learnt_from_one_corpus_and_known_by_name(deepnmt, tmp_path):
    pairs = {"dog": "собака", "cat": "кошка", "fish": "рыба"}
    table = write_lines(tmp_path / "pairs.tsv", map("\t".join, pairs.items()))
    options = {**TINY, "dropout_source": 0, "learning_rate": 0.03, "average_decay": 0}
    options |= {"train_tsv": table, "valid_tsv": table, "max_steps": 120, "both_directions": True}
    with pytest.raises(nmt.InputError, match="needs --source_lang and --target_lang"):
        nmt.train(tmp_path / "run", **options)
    nmt.train(tmp_path / "run", **options, source_lang="en", target_lang="ru")

    there = nmt.Translator.load(tmp_path / "run", target_lang="ru")
    assert there.translate(pairs) == [*pairs.values()]
    back = there.to("en")  # English's rules for text would copy the Cyrillic words.
    assert back.translate(pairs.values()) == [*pairs]
    assert (there.languages, back.languages) == (("en", "ru"), ("ru", "en"))
    assert Metadata.read(tmp_path / "run").reverse_profile.scripts == ("Cyrillic",)
    with pytest.raises(nmt.InputError, match="--both_directions was true"):
        nmt.train(tmp_path / "run", both_directions=False, max_steps=81)
