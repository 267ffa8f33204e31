"""Starting from a parent model: new vocabularies, their fit, and frozen parts."""

import lzma
import os

import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt import InputError, SearchConfig, Translator
from keras_deepnmt.data.vocabularies import warn_of_poor_fit
from keras_deepnmt.exporting.saved_model import exportable
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.folder import checkpoints
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.training.state import transfer
from keras_deepnmt.training.update import freezing
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from keras_deepnmt.vocab.vocabulary import Vocabulary
from support import as_words, read_checkpoint, word_model, write_lines

HINDI = {"The dog sleeps.": "कुत्ता सो रहा है।", "The children play.": "बच्चे खेल रहे हैं।"}


def words(*tokens):
    return DictionaryVocabulary([None, None, *tokens])


def write_pairs(path, pairs):
    return write_lines(path, [f"{source}\t{target}" for source, target in pairs.items()])


def test_a_piece_is_spelt_by_itself_or_by_its_parts_or_bytes():
    old, new = Vocabulary.learn(["the dog house"], 300), Vocabulary.learn(["the doghouse é"], 300)
    found = zip(new.pieces(range(new.size)), transfer.spellings(new, old), strict=True)
    spelt = {piece: old.pieces(ids) for piece, ids in found}
    for shared in ("▁the", "</s>", "<unk>", "<0x65>", "e"):
        assert spelt[shared] == [shared]
    assert spelt["▁doghouse"][0] == "▁dog"
    assert "".join(spelt["▁doghouse"]) == "▁doghouse"
    assert spelt["é"] == ["<0xC3>", "<0xA9>"]


def test_an_imported_models_words_spell_sentencepiece_pieces():
    old, new = words("house", "dog@@", "the"), Vocabulary.learn(["the doghouse é"], 300)
    spelt = dict(zip(new.pieces(range(new.size)), transfer.spellings(new, old), strict=True))
    assert [spelt[piece] for piece in ("▁the", "▁doghouse", "é", "</s>")] == [[4], [3, 2], [1], [0]]


@pytest.mark.parametrize("tying", ["none", "all"])
def test_rows_follow_their_pieces_and_all_other_weights_stay(tying):
    parent = word_model(("a@@", "b", "c"), tie_embeddings=tying)
    target = words("c", "ab")
    source = target if tying == "all" else words("b")
    child = transfer.inherit(parent, Metadata(parent.metadata.config, source, target))
    old, new = parent.arrays(), child
    assert old.keys() == new.keys()
    for name, weight in old.items():
        expected = weight
        if name.startswith("source") and tying == "none":
            expected = weight[[0, 1, 3]]
        elif name.endswith(("/table", "output/bias")):
            expected = [weight[0], weight[1], weight[4], (weight[2] + weight[3]) / 2]
        np.testing.assert_array_equal(new[name], expected, err_msg=name)


@pytest.mark.parametrize(
    ("target", "warning"),
    [
        ("three children watched something", None),
        ("कुत्ता सो रहा है।", "of the tokens are single bytes or unknown"),
        ("mes chiens ont soigne sa tante", "words fall into tokens of 1."),
    ],
)
def test_a_vocabulary_that_fits_a_side_badly_gets_a_warning(tmp_path, caplog, target, warning):
    parent = Vocabulary.learn(["three children watched something"], 400)
    corpus = ParallelText(write_pairs(tmp_path / "pairs.tsv", {"children watched": target}))
    warn_of_poor_fit(corpus, parent, parent)
    found = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert len(found) == bool(warning)
    assert all(warning in each and "the target" in each and "--new_vocab" in each for each in found)


@pytest.mark.parametrize(
    ("tying", "name", "paths"),
    [
        ("none", "embeddings", {"source_embedding", "target_embedding"}),
        ("none", "output", {"output"}),
        ("decoder", "output", {"output", "target_embedding"}),
        ("all", "target_embedding", {"source_embedding"}),
        ("none", "attention", {"decoder/level_1/attention", "decoder/level_2/attention"}),
        ("none", "decoder/level_2", {"decoder/level_2"}),
    ],
)
def test_a_name_to_freeze_stands_for_layers_and_the_tables_tied_to_them(tying, name, paths):
    model = word_model(dec_depth=2, dec_high_cell="cgru", tie_embeddings=tying, layer_norm=True)
    freezing.freeze(model, [name])
    for path, weight in model.named_weights().items():
        frozen = "inert" in path or path.startswith(tuple(f"{each}/" for each in paths))
        assert weight.trainable != frozen, path


def test_freezing_a_missing_part_or_everything_is_refused():
    model = word_model()
    with pytest.raises(InputError, match=r"no part 'encodr'.*encoder"):
        freezing.freeze(model, ["encodr"])
    with pytest.raises(InputError, match="nothing to train"):
        freezing.freeze(model, ["embeddings", "encoder", "decoder", "readout", "output"])


def test_a_new_language_is_learnt_whole_with_its_spaces_and_frozen_parts_stay(
    deepnmt, trained, tmp_path
):
    pairs = {**HINDI, "Ready?": "Prêt\u202f? «\xa0Oui\xa0»", "One": "第一章\u3000出発"}
    child = tmp_path / "child"
    options = {"model_dir": child, "train_tsv": write_pairs(tmp_path / "new.tsv", pairs)}
    options |= {"init_from": trained, "freeze": "encoder,attention", "vocab_size": 330}
    options |= {"max_steps": 150, "learning_rate": 0.03, "batch_size": 4}
    options |= {f"dropout_{kind}": 0 for kind in ("embedding", "hidden", "source", "target")}
    result = deepnmt("train", "--preset=transfer", "--new_vocab", *as_words(options))
    assert "badly" not in result.err

    _root, signatures = exportable([TranslationModel.load(child)], SearchConfig())
    served = signatures["serving_default"]
    exported = served(tf.constant(list(pairs)))["translation"].numpy()
    assert [text.decode() for text in exported] == list(pairs.values())
    assert Translator.load(child).translate(pairs) == list(pairs.values())

    parent, (arrays, _) = TranslationModel.load(trained), read_checkpoint(checkpoints(child)[0])
    for name, weight in parent.arrays().items():
        frozen = name.startswith(("encoder/", "decoder/level_1/attention/"))
        assert np.array_equal(arrays[f"weights/{name}"], weight) == frozen, name


def test_a_new_script_from_a_pipe_gets_warnings_and_room_with_the_parents_vocabulary(
    deepnmt, trained, tmp_path
):
    pairs = write_pairs(tmp_path / "new.tsv", HINDI)
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(lzma.compress(pairs.read_bytes()))
    options = {"train_tsv": f"/dev/fd/{reading}", "valid_tsv": pairs, "init_from": trained}
    result = deepnmt("train", *as_words(options), "--max_steps=1", f"--model_dir={tmp_path / 'm'}")
    os.close(reading)
    assert f"fits the target of /dev/fd/{reading} badly" in result.err
    assert "2 of the 2 validation pairs" in result.err
    metadata = Metadata.read(tmp_path / "m")
    sources, targets = (
        sum(len(metadata.source.encode(line)) for line in side) for side in (HINDI, HINDI.values())
    )
    assert metadata.max_length_ratio == round(3 * targets / sources) > 6
    assert Metadata.read(trained).max_length_ratio < 6
