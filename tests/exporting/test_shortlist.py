import dataclasses
import random
import string
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import keras_deepnmt as nmt
from keras_deepnmt.data.lexicon import learn_lexicon
from keras_deepnmt.exporting import api
from keras_deepnmt.inference.shortlist import Shortlist
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.text.profile import CorpusProfile
from support import TINY, randomise

chance = random.Random(1)
WORDS = {
    "".join(chance.choices(string.ascii_lowercase, k=4)): "".join(chance.choices("bcdfgaeiou", k=5))
    for _ in range(900)
}
SOURCES = [" ".join(chance.sample([*WORDS], 4)) for _ in range(1500)]
TARGETS = [" ".join(WORDS[word] for word in line.split()) for line in SOURCES]


def lexicon_of(metadata, start=0, stop=None):
    lines = zip(SOURCES[start:stop], TARGETS[start:stop], strict=True)
    pairs = [(metadata.source.encode(x), metadata.target.encode(y)) for x, y in lines]
    mixture = SimpleNamespace(mean_length=10, read=lambda *_: pairs)
    return dataclasses.replace(metadata, lexicon=learn_lexicon(mixture, metadata))


def listed(shortlist, metadata, line):
    ids = [*metadata.source.encode(line), 0]
    return np.flatnonzero(shortlist.columns(tf.constant([ids]), [len(ids)]).allowed[0]).tolist()


@pytest.fixture(scope="module")
def model():
    """Each side has a vocabulary of its own, and the target's knows source words too."""
    source = nmt.Vocabulary.learn(SOURCES, 3000)
    target = nmt.Vocabulary.learn(TARGETS + SOURCES[:500] + ["x4 7 Zoë"] * 20, 4010)
    config = nmt.ModelConfig(embedding_size=8, state_size=5, layer_norm=False)
    made = randomise(nmt.TranslationModel(config, source, target))
    profile = dataclasses.replace(CorpusProfile.infer(source), names=(("Zoe", "Zoë"),))
    made.metadata = lexicon_of(dataclasses.replace(made.metadata, profile=profile))
    return made


@pytest.fixture
def few_common(monkeypatch):
    monkeypatch.setattr("keras_deepnmt.inference.shortlist.common_count", lambda _: 40)


@pytest.mark.usefixtures("few_common")
def test_a_sentence_gets_its_translation_its_own_words_digits_bytes_and_stand_ins(model):
    metadata, target = model.metadata, model.target_vocabulary
    shortlist = Shortlist.of([metadata])
    for source, translation in zip(SOURCES[:20], TARGETS, strict=False):
        ids = listed(shortlist, metadata, source)
        assert len(ids) < 0.1 * target.size
        assert {target.eos, *target.encode(f"{translation} Zoë 7 0123456789 犬")} <= set(ids)
        pieces, ends = set(target.pieces([*map(int, ids)])), {0}
        text = "▁" + source.replace(" ", "▁")
        for end in range(len(text) + 1):
            ends |= {end for start in ends if text[start:end] in pieces}
        assert len(text) in ends  # Its pieces can spell the source.


@pytest.mark.usefixtures("few_common")
def test_a_fine_tuned_model_and_an_ensemble_keep_the_translations_of_each_corpus(model):
    blank = dataclasses.replace(model.metadata, lexicon=b"")
    first, second = lexicon_of(blank, 0, 50), lexicon_of(blank, 50, 100)

    def covered(*members):
        shortlist = Shortlist.of(members)
        return [
            {*blank.target.encode(TARGETS[n])} <= {*listed(shortlist, blank, SOURCES[n])}
            for n in (0, 50)
        ]

    assert (covered(first), covered(second)) == ([True, False], [False, True])
    assert covered(first, second) == covered(lexicon_of(first, 50, 100)) == [True, True]


def test_the_sample_is_bounded_and_a_small_vocabulary_needs_none(model):
    asked = []
    huge = SimpleNamespace(mean_length=50, read=lambda *x: asked.append(x) or [([5], [6])])
    small = nmt.Vocabulary.learn(TARGETS, 1000)
    assert not learn_lexicon(huge, Metadata(model.config, small, small))
    assert not asked
    assert learn_lexicon(huge, model.metadata)
    assert asked == [(0, 0, 100_000)]


@pytest.mark.slow
@pytest.mark.usefixtures("few_common")
def test_search_is_over_each_sentences_own_shortlist_and_scores_stay_exact(model, tmp_path):
    ours = nmt.Translator.load(nmt.export(model, tmp_path, format="litert", max_length=3))
    shortlist, lines = Shortlist.of([model.metadata]), [*SOURCES[:8], " ".join(SOURCES[:120])]
    together, alone = (ours.search(lines, n_best=5, batch_size=n) for n in (32, 1))
    assert [[h.ids for h in row] for row in together] == [[h.ids for h in row] for row in alone]
    runtime = TensorFlowRuntime([model], shortlist=True)
    same, whole = (
        runtime.search(lines, nmt.SearchConfig(n_best=5, max_length=3, exact=x))
        for x in (False, True)
    )
    assert [[h.ids for h in row] for row in together] == [[h.ids for h in row] for row in same]
    assert [[h.ids for h in row] for row in whole] != [[h.ids for h in row] for row in same]
    with pytest.raises(nmt.InputError, match="export again with --exact"):
        ours.search(lines, exact=True)
    own, bias = set(), model.output_layer.bias.numpy()
    for line, found in zip(lines[::4], together[::4], strict=True):
        ids, source = listed(shortlist, model.metadata, line), model.source_vocabulary.encode(line)
        encoded = model.encode(tf.constant([[*source, 0]]), tf.constant([len(source) + 1]))
        best = found[0]
        logits = model.logits(model.decode(encoded, tf.constant([best.ids])).hidden[:, 0]).numpy()
        chosen = logits[range(len(best.ids)), best.ids]
        products = np.delete(logits - bias, shortlist.common, 1)
        rest = products.mean(1) + np.log(np.exp(np.delete(bias, shortlist.common)).sum())
        among, exact = (
            chosen - np.log(np.exp(x).sum(1)) for x in (np.c_[logits[:, ids], rest], logits)
        )
        assert best.log_prob == pytest.approx(among.sum(), abs=1e-4)
        np.testing.assert_allclose(ours.score_tokens([line], [[best.ids]])[0][0], exact, atol=1e-4)
        written = {index for each in found for index in each.ids}
        assert written <= set(ids) - set(model.target_vocabulary.forbidden())
        own |= written - set(shortlist.common)
    assert own


@pytest.mark.slow
def test_training_stores_a_lexicon_without_which_there_is_no_shortlist(
    tmp_path, monkeypatch, eager
):
    monkeypatch.setattr(api, "write_litert", lambda folder, *_: (folder / "model.tflite").touch())

    def has_shortlist(model, **options):
        folder = nmt.export(model, tmp_path / "exports", format="litert", **options)
        assert not exports.read_metadata(folder).lexicon
        return exports.read_record(folder).shortlist

    folder = tmp_path / "model"
    options = {"data": (SOURCES, TARGETS), "max_steps": 1, "valid_pairs": 0}
    trained = nmt.train(folder, **TINY | {"vocab_size": 4000}, **options)
    assert has_shortlist(trained)
    assert not has_shortlist(folder, shortlist=False) and not has_shortlist(folder, exact=True)
    monkeypatch.setattr(api, "write_saved_model", lambda *_: None)
    for wanted in True, False:
        saved = nmt.export(trained, tmp_path / "saved", shortlist=wanted)
        assert bool(exports.read_metadata(saved).lexicon) == wanted
    assert Metadata.read(folder).lexicon == trained.metadata.lexicon

    (folder / "lexicon.npz").write_bytes(trained.metadata.lexicon[:1000])
    trained.compile("adam")
    trained.fit(trained.batches(["new"], ["neu"]), verbose=0)
    assert not has_shortlist(trained)
    with pytest.raises(nmt.InputError, match=r"lexicon\.npz is damaged"):
        has_shortlist(folder)
    (folder / "lexicon.npz").unlink()
    assert not has_shortlist(folder)
