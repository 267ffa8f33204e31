import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt import InputError, ModelConfig, SearchConfig, TranslationModel, Translator
from keras_deepnmt.exporting.saved_model import exportable
from keras_deepnmt.vocab.subwords import learn_pieces
from keras_deepnmt.vocab.vocabulary import SentencePieceVocabulary
from scripted import PROFILE
from support import SMALL, randomise

TAGS = ("<2de>", "<2fr>")


def tagged_model(tags=TAGS):
    vocabulary = SentencePieceVocabulary(learn_pieces(["one two"] * 9, 275, "bpe", tags=TAGS))
    model = randomise(TranslationModel(ModelConfig(**SMALL), vocabulary, vocabulary))
    model.metadata = dataclasses.replace(model.metadata, tags=tags)
    return model


@pytest.mark.usefixtures("eager")
def test_a_model_with_several_target_languages_must_be_told_which():
    translator = Translator.from_model(tagged_model(), max_length=2)
    assert translator.target_languages == ["de", "fr"]
    with pytest.raises(InputError, match="--target_lang to one of de, fr"):
        translator.translate(["one"])
    with pytest.raises(InputError, match="cannot write 'cs'"):
        translator.to("cs")
    de, fr, canadian = (translator.to(x).score(["one"], ["two"]) for x in ("de", "fr", "fr-CA"))
    assert de != fr == canadian
    assert Translator.from_model(tagged_model(TAGS[1:])).score(["one"], ["two"]) == fr

    (alignment,) = translator.to("fr").align(["one"])
    assert "".join(alignment.source_pieces) == "▁one</s>"
    np.testing.assert_allclose(alignment.attention.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("recorded", "tags", "taken", "refused"),
    [
        ("de", (), ["de", "DE", "deu", "de-AT"], ["fr", "en", "German"]),
        ("zh-Hans", (), ["zh", "zh-CN"], ["zh-Hant", "zh-TW"]),
        ("de", ("", "<2fr>"), ["de", "fr-CA"], ["cs"]),
        (None, (), ["fr"], []),
    ],
)
def test_a_target_language_that_contradicts_the_model_is_refused(recorded, tags, taken, refused):
    model = tagged_model(tags)
    model.metadata = dataclasses.replace(model.metadata, languages=recorded and ("en", recorded))
    translator = Translator.from_model(model)
    for code in taken:
        assert translator.to(code).target_lang == code
        assert translator.to(code).runtime.tags[:1] == (("<2fr>" * ("fr" in code),) if tags else ())
    for code in refused:
        with pytest.raises(InputError, match=f"cannot write '{code}'. It writes {recorded}"):
            translator.translate_document("<html>", "html", target_lang=code)


@pytest.mark.slow
def test_each_row_of_a_signature_has_its_own_target_language_and_rules_for_text():
    model, languages = tagged_model(), ["de", "fr", "fr", "de"]
    lines = ["one two", "", "два {x}. One.", "два {x}. One."]
    profiles = {
        "profile": PROFILE,
        "reverse_profile": dataclasses.replace(PROFILE, scripts=("Cyrillic",)),
    }
    model.metadata = dataclasses.replace(model.metadata, languages=("fr", "de"), **profiles)
    root, signatures = exportable([model], SearchConfig(max_length=4))
    inputs = tf.constant(lines), tf.constant(languages)
    default, aligned = (signatures[name](*inputs) for name in ("serving_default", "align"))
    translator = Translator.from_model(model, max_length=4)
    for row, (line, language) in enumerate(zip(lines, languages, strict=True)):
        (expected,) = translator.to(language).translate_detailed([line])
        np.testing.assert_allclose(default["score"][row], expected.score, rtol=1e-4)
        if line:
            weights = translator.to(language).align([line])[0].attention
            found = aligned["attention"][row, : len(weights), : weights.shape[1]]
            np.testing.assert_allclose(found, weights, atol=1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="target_lang must be in"):
        signatures["align"](inputs[0], tf.constant(["de", "de", "de", "cs"]))
    del root  # It owns the tables that the signatures read.
