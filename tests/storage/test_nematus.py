import io
import json
import zipfile

import numpy as np
import pytest

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.storage.loading import load_model
from keras_deepnmt.storage.nematus.reading import read_nematus
from keras_deepnmt.storage.nematus.writing import write_nematus
from support import REFERENCE, assert_same_arrays, needs_shared, word_model


@pytest.fixture
def exported(tmp_path):
    write_nematus(word_model(), tmp_path / "out")
    return tmp_path / "out/model.npz"


@pytest.mark.parametrize(
    ("cell", "tying"), [("rgru", "all"), ("cgru", "none"), ("crgru", "source_target")]
)
def test_export_then_import_changes_nothing(tmp_path, cell, tying):
    stored = word_model(
        enc_depth=2, enc_transition_depth=2, dec_depth=2, dec_high_cell=cell, tie_embeddings=tying
    )
    write_nematus(stored, tmp_path / "out")
    spec, weights = read_nematus(tmp_path / "out/model.npz")
    assert "Wemb_dec" in np.load(tmp_path / "out/model.npz")
    assert spec.config == stored.spec.config
    assert spec.target.digest == stored.spec.target.digest
    assert_same_arrays(weights, stored.model.arrays(), atol=0)


@needs_shared
@pytest.mark.parametrize("case", ["alternating-stacked-crGRU", "shallow-no-layernorm-untied"])
def test_the_authors_arrays_come_back_under_their_names(deepnmt, tmp_path, case):
    original = REFERENCE / case / "model.npz"
    deepnmt("import_nematus", f"--input={original}", f"--model_dir={tmp_path / 'model'}")
    deepnmt("export_nematus", f"--model={tmp_path / 'model'}", f"--output_dir={tmp_path / 'out'}")
    assert_same_arrays(dict(np.load(tmp_path / "out/model.npz")), dict(np.load(original)), atol=0)


def test_a_trained_model_gets_dictionaries_of_its_pieces(trained, tmp_path):
    stored = load_model(trained, "test")
    write_nematus(stored, tmp_path / "out")
    spec, weights = read_nematus(tmp_path / "out/model.npz")
    assert_same_arrays(weights, stored.model.arrays(), atol=0)
    assert spec.target.tokens[12] == "<0x0A>"


def test_a_token_spelt_eos_is_escaped(tmp_path):
    write_nematus(word_model(words=("eos", "\\eos", "</s>")), tmp_path / "out")
    marian = json.loads((tmp_path / "out/vocab.tgt.marian.json").read_text())
    assert marian == {"</s>": 0, "<unk>": 1, "\\\\eos": 2, "\\eos": 3, "\\</s>": 4}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"factors": 2}, "source factors"),
        ({"output_depth": 2}, "output_depth"),
        ({"use_dropout": True, "model_version": 0}, "model_version"),
        ({"dim": 16_000}, "shape"),
        ({"dim": "big"}, "state_size"),
        ({"n_words": 10**12}, "n_words"),
        ({"enc_depth": 2, "enc_depth_bidirectional": 2}, "lacks the array encoder_2_W"),
        ({"layer_normalisation": False}, "do not explain"),
        ({"dictionaries": ["gone.json", "gone.json"]}, "--source_vocab"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(deepnmt, exported, tmp_path, change, named):
    options = exported.with_suffix(".npz.json")
    options.write_text(json.dumps(json.loads(options.read_text()) | change))
    result = deepnmt(
        "import_nematus", f"--input={exported}", f"--model_dir={tmp_path / 'new'}", status=1
    )
    assert named in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_pickles_are_never_read_and_headers_are_not_trusted(exported):
    arrays = dict(np.load(exported))
    np.savez(exported, **arrays, history_errs=np.array([{}]), adam_t=np.ones(3))
    assert read_nematus(exported)[1]
    np.savez(exported, **{**arrays, "Wemb": arrays["Wemb"].astype(object)})
    with pytest.raises(InputError, match="Wemb is object"):
        read_nematus(exported)

    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(exported, "w") as archive:
        archive.writestr("Wemb.npy", header.getvalue())
    with pytest.raises(InputError, match=r"shape \[1000000"):
        read_nematus(exported)
    exported.write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(InputError, match="damaged"):
        read_nematus(exported)
