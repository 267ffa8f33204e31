import json
import math
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

from keras_deepnmt import ModelConfig, SearchConfig, TranslationModel, Translator, Vocabulary
from keras_deepnmt.exporting.saved_model import exportable
from keras_deepnmt.inference.signatures import SIGNATURES
from keras_deepnmt.storage.folder import write_model
from support import ROOT, SMALL, randomise, word_model

# The operations of tensorflow-text that the stock server links, and that an export needs.
TEXT_OPS = {"NormalizeUTF8", "SentencepieceOp", "SentencepieceTokenizeOp"}
TEXT_OPS |= {"SentencepieceDetokenizeOp", "SentencepieceIdToStringOp"}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def meta_graph(exported):
    content = (exported / "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(content).meta_graphs[0]


@pytest.fixture(scope="module")
def call(exported):
    loaded = tf.saved_model.load(str(exported))

    def run(signature, **inputs):
        tensors = {
            name: tf.constant(value, tf.int32 if name == "beam_size" else tf.string)
            for name, value in inputs.items()
        }
        return {name: x.numpy() for name, x in loaded.signatures[signature](**tensors).items()}

    return run


@pytest.fixture(scope="module")
def translator(exported):
    """Runs the export's weights in our own code, and not in the export's graph."""
    return Translator.load(exported.parent)


def test_a_process_without_our_code_translates_the_same(exported, expected):
    client = ROOT / "export/clients/in_process.py"
    assert output_of(sys.executable, client, exported, *expected).splitlines() == [
        *expected.values()
    ]


def test_the_session_loader_translates_the_same(exported, expected):
    script = ROOT / "export/run_in_session.py"
    found = output_of(sys.executable, script, exported, input="\n".join(expected))
    assert found.splitlines() == [*expected.values()]


@pytest.mark.skipif(sys.platform != "linux", reason="names the Linux libraries")
def test_the_c_api_translates_the_same(exported, expected, meta_graph):
    signature = meta_graph.signature_def["serving_default"]
    tensors = signature.inputs["text"].name, signature.outputs["translation"].name
    script = Path(__file__).with_name("c_api.py")
    found = output_of(sys.executable, script, exported, *tensors, *expected)
    assert found.splitlines() == [*expected.values()]


def test_saved_model_cli_translates_the_same(exported, expected, tmp_path):
    words = ["run", "--dir", exported, "--tag_set", "serve", "--signature_def", "serving_default"]
    words += ["--input_exprs", f"text={[*expected]!r}"]
    script = ROOT / "export/clients/saved_model_cli.sh"
    found = output_of(script, *words, env={**os.environ, "PYTHON": sys.executable})
    assert all(repr(translation.encode()) in found for translation in expected.values())


def test_the_graph_suits_the_stock_server_and_its_batching(meta_graph):
    functions = meta_graph.graph_def.library.function
    nodes = [*meta_graph.graph_def.node, *(node for f in functions for node in f.node_def)]
    ops = {node.op for node in nodes}
    assert ops - vars(tf.raw_ops).keys() == TEXT_OPS
    assert not [op for op in ops if "PyFunc" in op or "Xla" in op]
    for each in (*functions, *nodes):
        assert not ("_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b)
        assert "_noinline" not in each.attr
    for name, stated in SIGNATURES.items():
        signature = meta_graph.signature_def[name]
        for tensors, table in zip((signature.inputs, signature.outputs), stated, strict=True):
            assert all(x.tensor_shape.dim[0].size == -1 for x in tensors.values())
            assert table == {
                key: (tf.as_dtype(x.dtype).name, len(x.tensor_shape.dim))
                for key, x in tensors.items()
            }


def test_each_weight_is_stored_once_beside_a_record(exported, trained):
    stored = tf.train.list_variables(str(exported / "variables/variables"))
    scalars = sum(math.prod(shape) for name, shape in stored if not name.startswith("_CHECK"))
    assert scalars == TranslationModel.load(trained).count_params()
    record = json.loads((exported / "assets.extra/export.json").read_text())
    assert record["search"]["beam_size"] == 4
    assert sum(record["parameters"][0].values()) == scalars


@pytest.mark.grappler
def test_each_signature_has_a_warm_up_request_that_it_answers(exported, call):
    records = tf.data.TFRecordDataset(str(exported / "assets.extra/tf_serving_warmup_requests"))
    requests = [
        prediction_log_pb2.PredictionLog.FromString(each).predict_log.request
        for each in records.as_numpy_iterator()
    ]
    assert [each.model_spec.signature_name for each in requests] == [*SIGNATURES]
    for name, request in zip(SIGNATURES, requests, strict=True):
        outputs = call(name, **{key: tf.make_ndarray(x) for key, x in request.inputs.items()})
        assert {len(array) for array in outputs.values()} == {2}


def test_an_export_is_a_model_with_its_own_defaults(translator, expected):
    assert translator.defaults.beam_size == 4
    assert translator.translate(expected) == [*expected.values()]


@pytest.mark.grappler
def test_an_export_translates_text_as_the_translator_does(call, translator, corpus):
    first, second, third = corpus.lines[:3]
    texts = [f" {first}  {second}\n\n{third}\n", "", "7.", second.upper(), f"-5 {{x}} {third}"]
    expected = translator.translate_detailed(texts)
    for name in ("translate_text", "serving_default"):
        found = call(name, text=texts)
        assert [x.decode() for x in found["translation"]] == [x.text for x in expected]
    np.testing.assert_allclose(found["score"], [x.score for x in expected], rtol=1e-4)


def test_each_row_has_its_own_beam(call, corpus):
    lists = call("n_best", text=corpus.lines[:1] * 4, beam_size=[2, 0, -5, 10**6])
    assert lists["count"].tolist() == [2, 4, 4, 32]
    alone = call("n_best", text=corpus.lines[:1], beam_size=[2])
    assert lists["translations"][0].tolist() == [*alone["translations"][0], *[b""] * 30]


def test_scores_and_attention_belong_to_the_translation(call, corpus, translator):
    lines = corpus.lines[:3]
    aligned = call("align", text=lines)
    for row, line in enumerate(lines):
        source, target = aligned["source_length"][row], aligned["target_length"][row]
        pieces = b"".join(aligned["source_pieces"][row, : source - 1]).decode()
        assert pieces.replace("▁", " ").strip() == line
        sums = aligned["attention"][row, :, :source].sum(1)
        np.testing.assert_allclose(sums, np.arange(len(sums)) < target, atol=1e-5)
    targets = [text.decode() for text in aligned["translation"]]
    scored = call("score", source=lines, target=targets)
    forced = translator.score(lines, targets)
    np.testing.assert_allclose(scored["log_prob"], forced, rtol=1e-4)


def test_odd_rows_get_an_answer_and_spare_their_neighbours(call, expected):
    line, translation = next(iter(expected.items()))
    rows = [b"", b" \t\n", b"\xff\xfe caf\xe9", b"word " * 200_000, line.encode()]
    for signature in ("translate_segment", "align"):
        found = call(signature, text=rows)
        assert found["translation"][[0, 1, 4]].tolist() == [b"", b"", translation.encode()]
        assert found["score"][:2].tolist() == [0, 0]
    assert found["truncated"].tolist() == [False, False, False, True, False]
    assert np.isfinite(call("score", source=rows, target=rows)["log_prob"]).all()


def test_a_batch_whose_padding_would_fill_the_memory_is_refused(call):
    rows = ["word " * 600, *[""] * 20_000]
    for signature, inputs in (("align", ["text"]), ("score", ["source", "target"])):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"over [\d,]+ values"):
            call(signature, **dict.fromkeys(inputs, rows * 2))


def test_an_empty_batch_gives_empty_outputs_and_unequal_inputs_an_error(call):
    for signature, (inputs, _) in SIGNATURES.items():
        outputs = call(signature, **{name: [] for name in inputs})
        assert {len(array) for array in outputs.values()} == {0}
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be equally long"):
        call("score", source=["a"], target=["a", "b"])


@pytest.mark.slow
def test_a_model_of_pre_split_pieces_takes_segments_by_default_and_cuts_none():
    model, lines = word_model(), ["a b\nc {x}"]
    _root, signatures = exportable([model], SearchConfig(max_length=3))
    found = signatures["serving_default"](tf.constant(lines))["translation"].numpy()
    expected = Translator.from_model(model, max_length=3).translate(lines, input_type="segment")
    assert [text.decode() for text in found] == expected
    with pytest.raises(tf.errors.InvalidArgumentError, match="over 512 tokens"):
        signatures["serving_default"](tf.constant(["a " * 513]))


def test_an_ensemble_with_an_lstm_and_two_vocabularies_loads_beside_another_export(
    deepnmt, call, expected, tmp_path
):
    vocabularies = (
        Vocabulary.learn(["one two three"] * 9, 280),
        Vocabulary.learn(["un deux"] * 9, 275),
    )
    for seed, (depth, cell) in enumerate([(2, None), (3, keras.layers.LSTMCell)]):
        config = ModelConfig(**SMALL | {"layer_norm": not cell}, dec_base_transition_depth=depth)
        model = randomise(TranslationModel(config, *vocabularies, cell=cell), seed)
        write_model(tmp_path / str(depth), model.metadata, model.arrays())
    models, exports = f"{tmp_path / '2'},{tmp_path / '3'}", tmp_path / "exports"
    (exports / "7").mkdir(parents=True)
    result = deepnmt("export", f"--model={models}", f"--export_dir={exports}", "--max_length=6")
    assert result.lines == [str(exports / "8")]
    assert sorted(os.listdir(exports)) == ["7", "8"]

    lines, other = ["one two", "three"], tf.saved_model.load(str(exports / "8"))
    found = other.signatures["translate_segment"](text=tf.constant(lines))
    best = [each for (each,) in Translator.load(models).search(lines, max_length=6)]
    assert [text.decode() for text in found["translation"].numpy()] == [b.text for b in best]
    np.testing.assert_allclose(found["score"], [b.score for b in best], rtol=1e-4)
    first = call("serving_default", text=[*expected])["translation"]
    assert [text.decode() for text in first] == [*expected.values()]
