import functools
import itertools
import json
import re
import subprocess

import pytest
import sacrebleu

import keras_deepnmt
from keras_deepnmt.formats import nbest
from keras_deepnmt.storage.folder import checkpoints, write_model
from support import COMMAND, word_model, write_lines

pytestmark = pytest.mark.usefixtures("eager")
AWKWARD = ["a ||| b | @@ <unk> </s> UNK eos", "", "one\u2028two\x85three\ffour\tfive", "日本 🐕"]


@pytest.fixture
def translate(deepnmt, lite, tmp_path):
    """Uses the LiteRT export unless told otherwise, since that needs no tracing."""

    def call(lines, *words, model=lite, status=0):
        source = write_lines(tmp_path / "source é.txt", lines)
        words = (f"--model={model}", f"--input={source}", "--max_length=24", *words)
        return deepnmt("translate", *words, status=status)

    return call


def test_a_pipe_is_answered_line_by_line_and_may_close(spawn, trained, corpus):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = spawn([*COMMAND, "translate", f"--model={trained}"], **pipes)
    lines = corpus.lines[:2]
    for line, expected in zip(
        lines, keras_deepnmt.Translator.load(trained).translate(lines), strict=True
    ):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == f"{expected}\n"
    process.stdout.close()
    print(lines[0], file=process.stdin, flush=True)
    assert (process.wait(60), process.stderr.read()) == (0, "")


def test_every_line_gives_one_line_whatever_it_holds(deepnmt, translate, lite, corpus, tmp_path):
    lines = [corpus.lines[0], *AWKWARD, "word " * 600, corpus.lines[1]]
    source = tmp_path / "awkward"
    source.write_bytes("\n".join(lines).encode())
    words = ["translate", f"--model={lite}", f"--input={source}", "--max_length=24"]
    result = deepnmt(*words)
    assert len(result.lines) == len(lines)
    assert [result.lines[0], result.lines[-1]] == translate(corpus.lines[:2]).lines
    assert result.lines[2] == ""
    refused = deepnmt(*words, "--input_type=segment", status=1)
    assert "The source in line 6 is over 512 tokens" in refused.err
    source.write_bytes(b"ok\ncaf\xe9\n")
    refused = deepnmt(*words, status=1)
    assert ("line 2" in refused.err, "--encoding" in refused.err, refused.out) == (True, True, "")


def test_real_text_gives_each_sentence_with_its_place_tags_and_terms(translate, corpus, tmp_path):
    first, second = corpus.lines[:2]
    word = second.split()[1]
    terms = write_lines(tmp_path / "terms.csv", ["de;en", f"Füllwort;{word}"])
    alone = translate([first, second]).lines
    assert translate([f"{first}  {second}", "", "7"], "--input_type=text").lines == [
        "  ".join(alone),
        "",
        "7",
    ]
    words = ["--input_type=markup", f"--glossary={terms}", "--format=jsonl", "--n_best=2"]
    line = second.replace(word, f"<b>{word}</b> {{name}}", 1)
    result = translate([f"<p>{line}</p>", "<i>"], *words, "--glossary_columns=en,de")
    (sentence,) = json.loads(result.lines[0])["sentences"]
    assert (sentence["start"], sentence["source"], len(sentence["alternatives"])) == (3, line, 1)
    assert "<b>Füllwort</b>" in sentence["text"] and sentence["text"].count("{name}") == 1
    assert 0 < sentence["confidence"] < 1
    assert "line 2 is malformed" in result.err and "No term" not in result.err
    assert "No term of" in translate(["Nothing."], f"--glossary={terms}").err
    refused = translate([first], "--input_type=text", "--format=nbest", status=1)
    assert "--format=nbest is for --input_type=segment" in refused.err


def test_a_failure_leaves_the_output_file_as_it_was(translate, trained, tmp_path):
    output = write_lines(tmp_path / "out", ["before"])
    prefixes = write_lines(tmp_path / "prefixes", ["Der", "Die"])
    result = translate(
        [""],
        f"--output={output}",
        f"--prefixes={prefixes}",
        "--max_length=2",
        model=trained,
        status=1,
    )
    assert "more lines than the input's 1" in result.err
    assert output.read_text() == "before\n"
    assert not list(tmp_path.glob(".*"))


def test_reported_scores_equal_forced_ones(deepnmt, translate, trained, corpus, tmp_path):
    rows = translate(corpus.lines[:2], "--format=jsonl", "--n_best=3", "--input_type=segment").lines
    found = [each for row in rows for each in json.loads(row)["hypotheses"]]
    assert list(found[0]) == ["text", "ids", "log_prob", "score", "finished"]
    source = write_lines(tmp_path / "s", [line for line in corpus.lines[:2] for _ in range(3)])
    ids = write_lines(tmp_path / "t", [" ".join(map(str, each["ids"])) for each in found])
    words = [f"--model={trained}", f"--source={source}", f"--target={ids}", "--target_format=ids"]
    scored = [json.loads(row) for row in deepnmt("score", *words, "--format=jsonl").lines]
    assert [s["log_prob"] for s in scored] == pytest.approx([f["log_prob"] for f in found], 1e-4)
    assert [len(s["token_log_probs"]) for s in scored] == [len(f["ids"]) for f in found]
    write_lines(ids, ["3 0", "99999 0", *["0"] * 4])
    assert "line 2: '99999' is not an id" in deepnmt("score", *words, status=1).err


def test_a_forced_prefix_survives_an_nbest_list_and_rescoring(
    deepnmt, translate, trained, corpus, tmp_path
):
    prefixes = write_lines(tmp_path / "prefixes", ["a ||| b", ""])
    words = ["--format=nbest", "--n_best=3", f"--prefixes={prefixes}"]
    listed = translate(corpus.lines[:2], *words, "--max_length=12", model=trained).lines
    entries = [nbest.parse(line) for line in listed]
    assert [entry.index for entry in entries] == [0, 0, 0, 1, 1, 1]
    assert all(entry.text.startswith("a ||| b") for entry in entries[:3])

    write_model(tmp_path / "backward", *stored(right_to_left=True))
    words = ["rescore", f"--model={checkpoints(trained)[-1]},{tmp_path / 'backward'}"]
    words += [f"--source={write_lines(tmp_path / 's', corpus.lines[:2])}"]
    words += [f"--input={write_lines(tmp_path / 'list', listed)}"]
    rescored = [nbest.parse(line) for line in deepnmt(*words).lines]
    assert sorted(e.text for e in rescored) == sorted(e.text for e in entries)
    assert all({"F0", "F1", "F2"} <= entry.features.keys() for entry in rescored)
    worst = deepnmt(*words, "--weights=-1,0,0", "--format=text").lines
    assert worst == [entries[2].text, entries[5].text]
    write_lines(tmp_path / "list", [listed[0], "0 ||| cut off"])
    assert "list, line 2: expected" in deepnmt(*words, status=1).err


def stored(words=("a", "b", "c"), **options):
    model = word_model(words, **options)
    return model.metadata, model.arrays()


def test_alignments_link_words_and_attention_is_drawn(translate, corpus, tmp_path):
    links, plot = tmp_path / "links", tmp_path / "map.png"
    lines = [corpus.lines[0], ""]
    result = translate(lines, f"--alignments={links}", f"--attention_plot={plot}")
    first, blank = links.read_text().splitlines()
    pairs = [tuple(map(int, link)) for link in re.findall(r"(\d+)-(\d+)", first)]
    assert sorted(target for _, target in pairs) == list(range(len(result.lines[0].split())))
    assert max(source for source, _ in pairs) < len(lines[0].split())
    assert blank == ""
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_samples_depend_on_the_seed_and_not_on_the_batch(translate, corpus):
    def sample(*words, first=corpus.lines[0]):
        words = ("--sample", "--top_k=20", "--max_length=6", *words)
        return translate([first, *corpus.lines[1:3]], *words).lines

    assert sample("--seed=1") == sample("--seed=1", "--batch_size=2") != sample("--seed=2")
    assert sample("--input_type=text", first="One. Two.")[1:] == sample()[1:]


def test_a_long_job_shows_its_total_and_moves_with_each_batch(translate, corpus, monkeypatch):
    monkeypatch.setattr("keras_deepnmt.base.progress._LOG_SECONDS", 0)
    monkeypatch.setattr("tqdm.std.time", functools.partial(next, itertools.count()))
    shown = translate(corpus.lines, "--batch_size=2").err
    counts = list(dict.fromkeys(map(int, re.findall(r" (\d+)/10 \[\S+<\d", shown))))
    assert counts == sorted(counts) and len(counts) == 5 and counts[-1] == 10


def test_subword_codes_segment_the_input_and_joins_are_undone(translate, tmp_path):
    model = tmp_path / "imported"
    write_model(model, *stored(("lo@@", "w", "s@@")))
    codes = write_lines(tmp_path / "codes", ["#version: 0.2", "l o"])
    prefix = f"--prefixes={write_lines(tmp_path / 'prefix', ['slow'])}"
    raw = translate(["low"], f"--bpe_codes={codes}", prefix, "--nojoin_subwords", model=model)
    joined = translate(["low"], f"--bpe_codes={codes}", prefix, model=model)
    write_lines(tmp_path / "prefix", ["s@@ lo@@ w"])
    assert raw.out == translate(["lo@@ w"], prefix, "--nojoin_subwords", model=model).out
    assert raw.out.startswith("s@@ lo@@ w")
    assert joined.out.startswith("slow")
    assert "@@" not in joined.out


def test_evaluate_agrees_with_sacrebleu(deepnmt, lite, corpus, tmp_path):
    source, reference = corpus.files["valid_source"], corpus.files["valid_target"]
    words = [f"--model={lite}", f"--source={source}", f"--reference={reference}"]
    result = deepnmt("evaluate", *words, "--format=json", f"--translations={tmp_path / 'out'}")
    texts = (tmp_path / "out").read_text().splitlines(), [reference.read_text().splitlines()]
    report = json.loads(result.out)
    assert report["bleu"] == pytest.approx(sacrebleu.corpus_bleu(*texts).score)
    assert report["chrf"] == pytest.approx(sacrebleu.corpus_chrf(*texts).score)
    assert "tok:13a" in report["bleu_signature"]
