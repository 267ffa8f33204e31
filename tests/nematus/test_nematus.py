import dataclasses
import io
import json
import zipfile

import numpy as np
import pytest

from equations import Equations
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.nematus.reading import read_nematus
from keras_deepnmt.nematus.writing import write_nematus
from keras_deepnmt.storage.folder import write_model
from support import REFERENCE, assert_same_arrays, needs_shared, word_model


@pytest.fixture
def exported(tmp_path):
    write_nematus(word_model(layer_norm=True), tmp_path / "out")
    return tmp_path / "out/model.npz"


def change_options(model, change, without=()):
    path = model.with_suffix(".npz.json")
    options = json.loads(path.read_text()) | change
    path.write_text(json.dumps({name: options[name] for name in options if name not in without}))


@pytest.mark.parametrize(
    ("cell", "tying"), [("rgru", "all"), ("cgru", "none"), ("crgru", "source_target")]
)
def test_export_then_import_changes_nothing(tmp_path, cell, tying):
    deep = {"enc_depth": 2, "enc_transition_depth": 2, "dec_depth": 2, "layer_norm": True}
    stored = word_model(**deep, dec_high_cell=cell, tie_embeddings=tying)
    write_nematus(stored, tmp_path / "out")
    metadata, weights = read_nematus(tmp_path / "out/model.npz")
    assert "Wemb_dec" in np.load(tmp_path / "out/model.npz")
    assert metadata.config.resolved() == stored.metadata.config.resolved()
    assert metadata.target.digest == stored.metadata.target.digest
    assert_same_arrays(weights, stored.arrays(), atol=0)


@needs_shared
@pytest.mark.parametrize("case", ["alternating-stacked-crGRU", "shallow-no-layernorm-untied"])
def test_the_authors_arrays_come_back_under_their_names(deepnmt, tmp_path, case):
    original = REFERENCE / case / "model.npz"
    deepnmt("import_nematus", f"--input={original}", f"--model_dir={tmp_path / 'model'}")
    deepnmt("export_nematus", f"--model={tmp_path / 'model'}", f"--output_dir={tmp_path / 'out'}")
    assert_same_arrays(dict(np.load(tmp_path / "out/model.npz")), dict(np.load(original)), atol=0)


def test_a_trained_model_gets_dictionaries_of_its_pieces(trained, tmp_path):
    stored = TranslationModel.load(trained)
    write_nematus(stored, tmp_path / "out")
    metadata, weights = read_nematus(tmp_path / "out/model.npz")
    assert_same_arrays(weights, stored.arrays(), atol=0)
    assert metadata.target.tokens[13] == "<0x0A>"


def test_a_linear_path_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(InputError, match="cannot hold a model with --linear_path"):
        write_nematus(word_model(linear_path=True), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_token_spelt_eos_is_escaped(tmp_path):
    write_nematus(word_model(words=("eos", "\\eos", "</s>")), tmp_path / "out")
    marian = json.loads((tmp_path / "out/vocab.tgt.marian.json").read_text())
    assert marian == {"</s>": 0, "<unk>": 1, "\\\\eos": 2, "\\eos": 3, "\\</s>": 4}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"factors": 2}, "source factors"),
        ({"output_depth": 2}, "output_depth"),
        ({"use_dropout": True, "model_version": 0, "dropout_hidden": 1}, "dropout_hidden"),
        ({"model_version": "new"}, "model_version"),
        ({"dim": 16_000}, "shape"),
        ({"dim": "big"}, "state_size"),
        ({"n_words": 10**12}, "n_words"),
        ({"enc_depth": 2, "enc_depth_bidirectional": 2}, "lacks the array encoder_2_W"),
        ({"layer_normalisation": False}, "do not explain"),
        ({"dictionaries": ["gone.json", "gone.json"]}, "--source_vocab"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(deepnmt, exported, tmp_path, change, named):
    change_options(exported, change)
    result = deepnmt(
        "import_nematus", f"--input={exported}", f"--model_dir={tmp_path / 'new'}", status=1
    )
    assert named in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


class EarlyNematus(Equations):
    """Decodes as Nematus did before version 0.1: each mask is the constant 1 − p."""

    def __init__(self, weights, rates):
        super().__init__(weights)
        self.kept = {kind: 1 - rate for kind, rate in rates.items()}
        source = self.w["source_embedding/table"]
        target = self.w.get("target_embedding/table", source)
        self.w |= {
            "source_embedding/table": source * self.kept["source"],
            "target_embedding/table": target * self.kept["target"],
            "output/table": self.w.get("output/table", target) * self.kept["hidden"],
        }
        self.w["decoder/level_1/attention/energy"] *= self.kept["hidden"]

    def term(self, path, x, cuts=()):
        if path in ("decoder/level_2/attention/keys", "decoder/level_2/block_2/input"):
            return super().term(path, x, cuts)
        is_embedding = len(x) == self.w["source_embedding/table"].shape[1]
        return super().term(path, x * self.kept["embedding" if is_embedding else "hidden"], cuts)


@pytest.mark.parametrize("tying", ["none", "decoder", "source_target", "all"])
def test_the_dropout_of_the_wmt16_models_is_made_up_for(tmp_path, tying):
    deep = {"enc_depth": 2, "dec_depth": 2, "dec_high_cell": "cgru", "layer_norm": True}
    stored = word_model(**deep, tie_embeddings=tying)
    write_nematus(stored, tmp_path / "out")
    model, original = tmp_path / "out/model.npz", stored.arrays()
    rates = {"embedding": 0.2, "hidden": 0.3, "source": 0.1, "target": 0.15}
    change_options(model, {"use_dropout": True, **{f"dropout_{k}": p for k, p in rates.items()}})
    assert_same_arrays(read_nematus(model)[1], original, atol=0)

    change_options(model, {}, without=["model_version"])
    metadata, weights = read_nematus(model)
    untied, pair = (
        dataclasses.replace(metadata.config, tie_embeddings="none"),
        ([2, 4, 0], [3, 2, 0]),
    )
    expected, _ = EarlyNematus(original, rates).score(untied, *pair)
    np.testing.assert_allclose(
        Equations(weights).score(metadata.config, *pair)[0], expected, atol=1e-5
    )


def test_the_earlier_name_of_deep_context_is_read(tmp_path):
    write_nematus(word_model(dec_depth=2, dec_high_cell="rgru"), tmp_path / "out")
    change_options(tmp_path / "out/model.npz", {"deep_include_ctx": True}, ["dec_deep_context"])
    assert read_nematus(tmp_path / "out/model.npz")[0].config.dec_high_cell == "rgru"


def test_a_dictionary_of_tensorflow_nematus_keeps_its_ids_through_a_folder(exported, tmp_path):
    words = tmp_path / "words.json"
    words.write_text(json.dumps({"<EOS>": 0, "<GO>": 1, "<UNK>": 2, "a": 3, "b": 4, "rare": 5}))
    write_model(tmp_path / "model", *read_nematus(exported, words, words))
    stored = TranslationModel.load(tmp_path / "model")
    assert stored.metadata.source.encode("a rare <GO> b") == [3, 2, 2, 4]
    assert (stored.metadata.target.decode([3, 2]), stored.metadata.target.forbidden()) == (
        "a <UNK>",
        [1],
    )

    write_nematus(stored, tmp_path / "again")  # Theano's ids, with the rows moved to match.
    metadata, weights = read_nematus(tmp_path / "again/model.npz")
    table = stored.arrays()["source_embedding/table"]
    found = weights["source_embedding/table"][metadata.source.encode("a rare b")]
    np.testing.assert_array_equal(found, table[[3, 2, 4]])


def test_a_model_with_its_own_cell_is_not_exported(tmp_path):
    with pytest.raises(InputError, match="cell"):
        write_nematus(word_model(cell="LSTMCell"), tmp_path / "out")


def test_pickles_are_never_read_and_headers_are_not_trusted(exported):
    arrays = dict(np.load(exported))
    np.savez(exported, **arrays, history_errs=np.array([{}]), adam_t=np.ones(3))
    assert read_nematus(exported)[1]
    np.savez(exported, **{**arrays, "Wemb": arrays["Wemb"].astype(object)})
    with pytest.raises(InputError, match="allow_pickle=False"):
        read_nematus(exported)

    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(exported, "w") as archive:
        archive.writestr("Wemb.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        read_nematus(exported)
    exported.write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(InputError, match="damaged"):
        read_nematus(exported)
