"""A `.keras` file keeps all of a model, and works wherever a model folder does."""

import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_deepnmt as nmt
from keras_deepnmt.storage import exports
from support import as_words, word_model, write_lines

PAIRS = ["a b", "c"], ["b", "c a"]


def own_loss(labels, logits):
    """Not registered: a command must open a file that was compiled with it."""
    return keras.ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)


def compiled(model):
    model.compile(keras.optimizers.Adam(0.01), own_loss, run_eagerly=True)
    return model


@pytest.fixture(scope="module")
def model():
    words = word_model()
    vocabulary = words.source_vocabulary
    own = {"cell": "LSTMCell", "languages": ("en", "pt-BR"), "dropout": (0.3, 0.2)}
    return compiled(nmt.TranslationModel(words.config, vocabulary, vocabulary, **own))


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def test_frozen_layers_and_the_optimisers_state_come_back(tmp_path):
    model = word_model(layer_norm=True)
    model.encoder.trainable = model.decoder.cells[0].attention.trainable = False
    model.output_layer.bias.trainable = False
    compiled(model).fit(model.batches(*PAIRS), verbose=0, shuffle=False)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"own_loss": own_loss})

    def trainable(model):
        return [name for name, weight in model.named_weights().items() if weight.trainable]

    assert trainable(loaded) == trainable(model)
    assert len(loaded.trainable_weights) == len(model.trainable_weights) < len(model.weights) - 20
    assert (loaded.encoder.trainable, loaded.decoder.trainable) == (False, True)
    assert loaded.optimizer.iterations == 1
    for ours, theirs in zip(loaded.optimizer.variables, model.optimizer.variables, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_info_shows_its_languages_and_counts_its_cells_weights(deepnmt, model, path):
    found = json.loads(deepnmt("info", f"--model={path}", "--format=json").out)
    assert (found["source_lang"], found["target_lang"]) == ("en", "pt-BR")
    assert found["config"]["cell"] == "keras.layers.LSTMCell"
    assert found["parameters"] == model.count_params() != word_model().count_params()


def test_it_can_be_averaged_and_trained_from(deepnmt, model, path, tmp_path, eager):
    deepnmt("average", f"--model={path},{path}", f"--model_dir={tmp_path / 'mean'}")
    corpus = write_lines(tmp_path / "pairs.tsv", ["a b\tb"])
    options = {"init_from": path, "train_tsv": corpus, "max_steps": 1, "learning_rate": 0}
    deepnmt("train", f"--model_dir={tmp_path / 'tuned'}", *as_words(options))
    for folder in ("mean", "tuned"):
        found = nmt.TranslationModel.load(tmp_path / folder)
        np.testing.assert_equal(found.arrays(), model.arrays())
        assert found.metadata.languages == ("en", "pt-BR")


def test_its_dropout_comes_back_unless_another_is_given(path):
    assert nmt.TranslationModel.load(path).dropout == (0.3, 0.2)
    assert nmt.TranslationModel.load(path, dropout=0.5).readout.state_term.dropout == 0.5


@pytest.mark.slow
def test_keras_own_export_writes_a_saved_model_with_the_search_inside(model, tmp_path):
    model.export(tmp_path / "saved", beam_size=2, max_length=4)
    served = tf.saved_model.load(str(tmp_path / "saved")).signatures["serving_default"]
    expected = nmt.Translator.from_model(model).translate(["a b"], beam_size=2, max_length=4)
    assert [text.decode() for text in served(text=["a b"])["translation"].numpy()] == expected
    assert exports.read_record(tmp_path / "saved").target_lang == "pt-BR"
    with pytest.raises(nmt.InputError, match="already exists"):
        model.export(tmp_path / "saved")


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        (
            "config.json",
            lambda c: c.replace(b'"format_version": ', b'"format_version": 9'),
            "Upgr",
        ),
        ("config.json", lambda c: c.replace(b"keras.layers.LSTM", b"my>"), "--user_module"),
        ("config.json", lambda c: c.replace(b"keras_deepnmt>Tr", b"Tr"), "not a TranslationModel"),
        ("config.json", lambda c: c.replace(b'"state_size": 5', b'"state_size": 6'), "damaged"),
        ("config.json", lambda c: c[:99], "damaged"),
        ("model.weights.h5", lambda c: c[:999], "damaged"),
    ],
)
def test_a_file_that_cannot_be_opened_says_why(path, member, change, message):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name == member else content)
    with pytest.raises(nmt.InputError, match=f"model.keras.*{message}"):
        nmt.Translator.load(path)
