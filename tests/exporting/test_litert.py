import dataclasses
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

import keras_deepnmt as nmt
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.model.loading import load_models
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from manual import TwoHeads
from support import SMALL, randomise, write_lines


def dictionary_model(seed, cell=None, attention=None, **options):
    words = DictionaryVocabulary([None, None, "a", "b@@", "c"])
    config = nmt.ModelConfig(**SMALL | options)
    return randomise(
        nmt.TranslationModel(config, words, words, cell=cell, attention=attention), seed
    )


def assert_same_results(ours, theirs, lines, **options):
    config = nmt.SearchConfig(**options)
    found, expected = ours.search(lines, config), theirs.search(lines, config)
    for first, second in zip(found, expected, strict=True):
        assert [(h.text, h.ids, h.finished) for h in first] == [
            (h.text, h.ids, h.finished) for h in second
        ]
        scores = [h.score for h in second]
        assert [h.score for h in first] == pytest.approx(scores, abs=1e-4, rel=1e-6)
    return found


def assert_same_scores(ours, theirs, lines, found):
    ids = [[each.ids for each in group] for group in found]
    scored = (runtime.score(lines, ids, attention=True) for runtime in (ours, theirs))
    for groups in zip(*scored, strict=True):
        for first, second in zip(*groups, strict=True):
            np.testing.assert_allclose(first.token_log_probs, second.token_log_probs, atol=1e-4)
            np.testing.assert_allclose(first.attention, second.attention, atol=1e-4)


def test_lists_scores_and_attention_equal_tensorflows(lite, trained, corpus):
    ours, theirs = (nmt.Translator.load(path).runtime for path in (lite, trained))
    lines = [*corpus.lines, "", "Ünseen 日本 🐕", " ".join(corpus.lines), corpus.lines[0]]
    assert_same_scores(
        ours, theirs, lines, assert_same_results(ours, theirs, lines, beam_size=4, n_best=4)
    )
    assert_same_results(ours, theirs, lines, beam_size=2, n_best=2, length_penalty=0.0)
    assert_same_results(ours, theirs, lines, beam_size=3, min_length=20, max_length=22)
    assert_same_results(ours, theirs, lines, beam_size=7, loop_penalty=5.0)


def test_samples_equal_tensorflows(lite, trained, corpus):
    ours, theirs = (nmt.Translator.load(path).runtime for path in (lite, trained))
    assert_same_results(ours, theirs, corpus.lines, sample=True, n_best=2)
    assert_same_results(ours, theirs, corpus.lines, sample=True, top_k=3, temperature=2.0)


def test_each_sentence_of_each_line_has_its_own_sample_whatever_the_other_lines_hold(lite):
    translator = nmt.Translator.load(lite, sample=True, temperature=3.0)
    first, second = translator.translate_detailed(["The dog runs. The dog runs.", "The dog runs."])
    assert len({each.text for each in first.sentences + second.sentences}) == 3
    assert translator.translate(["", "The dog runs."])[1] == second.text


def test_lines_that_share_a_batch_end_at_their_own_times(lite, corpus):
    runtime = nmt.Translator.load(lite).runtime
    lines = corpus.train["train_source"].read_text().splitlines()
    together, alone = (
        [best.ids for (best,) in runtime.search(lines, nmt.SearchConfig(beam_size=4, batch_size=n))]
        for n in (32, 1)
    )
    assert together == alone
    sizes = [len(runtime.source.encode(line)) for line in lines]
    assert len(set(zip(sizes, map(len, alone), strict=True))) > len(set(sizes))


def test_lines_of_any_length_from_many_threads_keep_their_answers(lite, expected):
    translator = nmt.Translator.load(lite)
    lines = [*expected, "word " * 600] * 2
    with ThreadPoolExecutor(5) as pool:
        found = [text for (text,) in pool.map(lambda line: translator.translate([line]), lines)]
    assert found == translator.translate(lines)
    assert found[: len(expected)] == [*expected.values()]


@pytest.mark.slow
@pytest.mark.usefixtures("eager")
def test_an_ensemble_of_every_kind_of_level_equals_tensorflows(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_deepnmt.storage.exports.MOST_WEIGHTS_TO_SAMPLE", 100)
    deep = {"dec_depth": 2, "right_to_left": True}
    linear = {"dec_base_transition_depth": 3, "linear_path": True, "layer_norm": True}
    models = [
        dictionary_model(1, dec_high_cell="crgru", enc_depth=3, enc_bidirectional_depth=2, **deep),
        dictionary_model(2, None, TwoHeads, dec_high_cell="rgru", **linear, **deep),
        dictionary_model(3, keras.layers.LSTMCell, dec_high_cell="cgru", **deep),
    ]
    tf.config.run_functions_eagerly(False)
    ours = nmt.Translator.load(nmt.export(models, tmp_path, format="litert")).runtime
    tf.config.run_functions_eagerly(True)
    theirs, lines = TensorFlowRuntime(load_models(models)[0]), ["a zebra b@@ c"]
    found = assert_same_results(ours, theirs, lines, n_best=5, max_length=3)
    assert_same_scores(ours, theirs, lines, found)
    known = ours.search(lines, nmt.SearchConfig(n_best=5, max_length=3, suppress_unk=True))
    assert any("UNK" in h.text for h in found[0])
    assert not any("UNK" in h.text for h in known[0])
    with pytest.raises(nmt.InputError, match=r"cannot --sample.* over 100 parameters"):
        ours.search(lines, nmt.SearchConfig(sample=True))


def test_int8_is_smaller_and_nearly_the_same_in_built_in_operations(trained, expected, tmp_path):
    plain = nmt.TranslationModel.load(trained)
    default = dataclasses.replace(plain.config, layer_norm=True, linear_path=True)
    model = randomise(nmt.TranslationModel(default, *[plain.source_vocabulary] * 2))
    folder, lite = (
        nmt.export(model, tmp_path, format="litert", **more) for more in ({"quantize": "int8"}, {})
    )
    small, large = ((each / "model.tflite").read_bytes() for each in (folder, lite))
    assert len(small) < len(large) - 2 * 330 * 12  # The graph outweighs so few weights.
    codes = schema.ModelT.InitFromPackedBuf(small).operatorCodes
    # With DEQUANTIZE, a whole table would be expanded in memory.
    unwanted = {schema.BuiltinOperator.CUSTOM, schema.BuiltinOperator.DEQUANTIZE}
    assert not unwanted & {code.builtinCode for code in codes}
    rough, exact = (
        nmt.Translator.load(each).score(expected, expected.values()) for each in (folder, lite)
    )
    assert rough != exact
    assert rough == pytest.approx(exact, rel=0.05, abs=0.1)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--prefixes={text}"], "prefix"),
        (["--model={lite},{lite}"], "only by itself"),
    ],
)
def test_what_an_export_cannot_do_is_refused_by_name(deepnmt, lite, tmp_path, flags, named):
    text = write_lines(tmp_path / "text", ["A dog."])
    flags = [flag.format(text=text, lite=lite) for flag in flags]
    assert named in deepnmt("translate", f"--model={lite}", f"--input={text}", *flags, status=1).err


@pytest.mark.parametrize("kept", [0, 0.5, None])
def test_a_half_copied_file_is_named(lite, tmp_path, kept):
    graph = shutil.copytree(lite, tmp_path / "1") / "model.tflite"
    graph.unlink() if kept is None else os.truncate(graph, int(kept * graph.stat().st_size))
    with pytest.raises(nmt.InputError, match=r"model\.tflite"):
        nmt.Translator.load(tmp_path)


@pytest.mark.slow
def test_a_cell_that_litert_cannot_run_is_refused_and_leaves_nothing(tmp_path):
    class ProbitCell(keras.layers.SimpleRNNCell):
        def call(self, inputs, states, training=False):
            output, _ = super().call(inputs, states)
            return tf.math.erfinv(output), [output]

    with pytest.raises(nmt.InputError, match=r"no operation for tf\.Erfinv"):
        nmt.export(dictionary_model(1, ProbitCell), tmp_path, format="litert")
    assert not os.listdir(tmp_path)


def test_weights_that_have_diverged_are_not_rounded_into_an_export(tmp_path):
    model = dictionary_model(1)
    model.output_layer.bias.assign(np.full(5, np.nan))
    with pytest.raises(nmt.InputError, match="not numbers"):
        nmt.export(model, tmp_path, format="litert", quantize="int8")


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--quantize=int8"], "--format=litert"),
        (["--source_lang=en"], "--target_lang"),
        (["--source_lang=en", "--target_lang=High German"], "--target_lang must be a code"),
    ],
)
def test_options_that_cannot_take_effect_are_refused(deepnmt, tmp_path, flags, named):
    assert named in deepnmt("export", "--model=m", f"--export_dir={tmp_path}", *flags, status=1).err
