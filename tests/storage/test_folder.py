import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.config import ModelConfig
from keras_deepnmt.model.loading import load_models
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import checkpoints, write_model
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.vocabulary import Vocabulary
from support import assert_same_arrays, read_checkpoint, word_model


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved")


def averages(path):
    arrays, _ = read_checkpoint(path)
    return {n.removeprefix("average/"): a for n, a in arrays.items() if n.startswith("average/")}


def test_a_folder_in_format_version_1_opens(tmp_path):
    """Spells the format out, so that no change to the writer can move it unnoticed."""
    terms = {
        **{f"encoder/level_1_{d}/block_1/input": (2, 9, True) for d in ("forward", "backward")},
        **{f"encoder/level_1_{d}/block_1/state": (3, 9, False) for d in ("forward", "backward")},
        "decoder/initial_state": (6, 3, True),
        "decoder/level_1/block_1/input": (2, 9, True),
        "decoder/level_1/block_1/state": (3, 9, False),
        "decoder/level_1/attention/keys": (6, 6, True),
        "decoder/level_1/attention/query": (3, 6, False),
        "decoder/level_1/block_2/input": (6, 9, False),
        "decoder/level_1/block_2/state": (3, 9, True),
        "readout/state": (3, 2, True),
        "readout/previous": (2, 2, True),
        "readout/context": (6, 2, True),
    }
    shapes = {
        "source_embedding/table": (3, 2),
        "target_embedding/table": (3, 2),
        "output/bias": (3,),
    }
    shapes |= {
        "decoder/level_1/attention/energy": (6, 1),
        "decoder/level_1/attention/inert_bias": (1,),
    }
    for path, (rows, columns, biased) in terms.items():
        shapes |= {f"{path}/kernel": (rows, columns)} | (
            {f"{path}/bias": (columns,)} if biased else {}
        )
        for n, width in enumerate((6, 3) if columns == 9 else (columns,), 1):
            shapes |= {f"{path}/norm_{n}/gamma": (width,), f"{path}/norm_{n}/beta": (width,)}
    weights = {
        name: np.full(shape, n, np.float32) for n, (name, shape) in enumerate(shapes.items())
    }
    np.savez(tmp_path / "weights.npz", **{f"weights/{name}": w for name, w in weights.items()})
    with zipfile.ZipFile(tmp_path / "weights.npz", "a") as archive:
        archive.writestr("record.json", '{"step": 7}')
    (tmp_path / "source.json").write_bytes(b'[null, null, "a"]')
    vocabulary = {"file": "source.json", "sha256": hashlib.sha256(b'[null, null, "a"]').hexdigest()}
    config = {
        "format_version": 1,
        "model": {"embedding_size": 2, "state_size": 3},
        "vocabularies": {"source": vocabulary, "target": vocabulary},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    stored = TranslationModel.load(tmp_path)
    assert_same_arrays(stored.arrays(), weights, atol=0)
    assert stored.metadata.checkpoint["step"] == 7


def test_what_later_format_versions_added_is_stored_and_is_off_in_earlier_ones(tmp_path):
    joint = Vocabulary.learn(["oui\xa0?"], 300)
    Metadata(ModelConfig(), joint, joint, 7, ("en", "fr")).write(tmp_path)
    found = Metadata.read(tmp_path)
    assert (found.max_length_ratio, found.languages) == (7, ("en", "fr"))
    assert (found.source.clean("a\xa0b"), found.target.clean("a\xa0b")) == ("a b", "a\xa0b")

    content = json.loads((tmp_path / "config.json").read_text())
    old = {"format_version": 1, "model": {}, "vocabularies": content["vocabularies"]}
    (tmp_path / "config.json").write_text(json.dumps(old))
    found = Metadata.read(tmp_path)
    assert (found.max_length_ratio, found.languages, found.config.cell) == (3, None, None)
    assert found.target.clean("a\xa0b") == "a b"

    for module, name, expected in [
        ("keras.layers", "LSTMCell", "keras.layers.LSTMCell(dropout=0.5)"),
        ("__main__", "LSTMCell", "Custom>LSTMCell(dropout=0.5)"),
        ("cells", "mine>Cell", "mine>Cell(dropout=0.5)"),
    ]:
        cell = {"module": module, "registered_name": name, "config": {"dropout": 0.5}}
        (tmp_path / "config.json").write_text(json.dumps(old | {"format_version": 2, "cell": cell}))
        assert Metadata.read(tmp_path).config.cell == expected


@pytest.mark.slow
def test_metadata_is_read_without_tensorflow(tmp_path):
    word_model().metadata.write(tmp_path)
    program = (
        "import pathlib, sys; from keras_deepnmt.storage.metadata import Metadata;"
        "Metadata.read(pathlib.Path(sys.argv[1]));"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


def test_a_folder_stands_for_its_best_weights_or_else_its_newest_sound_average(copy, caplog):
    newest, older, _ = checkpoints(copy)
    best = max(reversed(read_checkpoint(newest)[1]["validations"]), key=lambda v: v["bleu"])
    assert TranslationModel.load(copy).metadata.checkpoint["step"] == best["step"]
    assert_same_arrays(TranslationModel.load(older).arrays(), averages(older), atol=0)
    (copy / "weights.npz").unlink()
    assert TranslationModel.load(copy).metadata.checkpoint["step"] == 120
    newest.write_bytes(newest.read_bytes()[:-100])
    assert TranslationModel.load(copy).metadata.checkpoint["step"] == 80
    assert newest.name in caplog.text


def test_average_is_the_mean_of_checkpoints(deepnmt, trained, tmp_path):
    deepnmt("average", f"--model={trained}", "--last=2", f"--model_dir={tmp_path / 'mean'}")
    first, second = map(averages, checkpoints(trained)[:2])
    expected = {name: (first[name] + second[name]) / 2 for name in first}
    assert_same_arrays(TranslationModel.load(tmp_path / "mean").arrays(), expected)
    again = deepnmt(
        "average", f"--model={trained}", "--last=2", f"--model_dir={tmp_path / 'mean'}", status=1
    )
    assert "already exists" in again.err


def flip_a_bit(content):
    place = content.index(b"\x93NUMPY") + 200
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        ("weights.npz", flip_a_bit, "weights.npz is damaged"),
        ("target.model", lambda content: content + b"\0", "not the vocabulary"),
        ("config.json", lambda content: content[:50], "not valid JSON"),
        ("config.json", lambda c: c.replace(b'_version": ', b'_version": 9'), "Upgrade"),
        ("config.json", lambda c: c.replace(b'"state_size": 16', b'"state_size": 16000'), "shape"),
        ("config.json", lambda c: c.replace(b'dings": "decoder"', b'dings": "all"'), "no use"),
        ("config.json", lambda c: c.replace(b'_ratio": ', b'_ratio": -'), "max_length_ratio"),
        ("config.json", lambda c: c.replace(b'"model"', b'"other"'), "lacks 'model'"),
    ],
)
def test_damage_is_named(copy, file, change, named):
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(InputError, match=named):
        load_models(copy)


def test_an_ensemble_needs_one_vocabulary_and_one_direction(tmp_path):
    models = {"a": word_model(), "b": word_model("abd"), "c": word_model(right_to_left=True)}
    models["d"] = word_model()
    for name, languages in (("a", ("en", "de")), ("d", ("de", "en"))):
        models[name].metadata = dataclasses.replace(models[name].metadata, languages=languages)
    for name, stored in models.items():
        write_model(tmp_path / name, stored.metadata, stored.arrays())
    with pytest.raises(InputError, match="another source vocabulary"):
        load_models(f"{tmp_path}/a,{tmp_path}/b")
    with pytest.raises(InputError, match="direction"):
        load_models([tmp_path / "a", tmp_path / "c"])
    with pytest.raises(InputError, match="d translates de to en, not en to de"):
        load_models([tmp_path / "a", tmp_path / "d"])
    with pytest.raises(InputError, match="holds no model"):
        load_models(tmp_path)


def test_an_empty_working_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = word_model()
    write_model(".", stored.metadata, stored.arrays())
    assert sorted(os.listdir()) == ["config.json", "source.json", "target.json", "weights.npz"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "file", "w") as stream:
        stream.write("new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
