"""Trains and translates with us and with Marian in turn, and prints medians and ratios.

Marian needs an environment of its own:  python -m venv marian && marian/bin/pip install pymarian
Both read the same pieces. Marian gets them ready-made; our times include making them.
"""

import collections
import json
import os
import re
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import sentencepiece

import measuring
from keras_deepnmt.base.machine import cores
from measuring import DEEPNMT, Pipe, lines_of, run

# Preset, embedding size, state size, and the updates to time: ours, Marian's.
WORKLOADS = [("bideep", 256, 512, 70, 10), ("shallow", 128, 256, 300, 25)]
SINGLE_SENTENCES = 100
LINE_BY_LINE = ["--cpu-threads=1", "--mini-batch=1", "--quiet"]
Figures = Iterator[tuple[str, str, float]]  # what, whose, value


def product_rate() -> float:
    """Returns the machine's GFLOP/s on a large float32 product."""
    return float(run(sys.executable, Path(__file__).with_name("product_rate.py")).log[-1][1])


def product_weights(model_dir: Path) -> int:
    """Counts the weights that products use. The target embedding is also the output layer."""
    used = re.compile(r"weights/(.*/kernel|.*/energy|target_embedding/table)")
    with np.load(measuring.newest_checkpoint(model_dir)) as arrays:
        return sum(arrays[name].size for name in arrays.files if used.fullmatch(name))


def architecture_flags(model_dir: Path) -> list[str]:
    """Returns Marian's flags for the architecture of one of our models."""
    model = json.loads((model_dir / "config.json").read_text())["model"]
    names = {
        "dim-emb": "embedding_size",
        "dim-rnn": "state_size",
        "enc-depth": "enc_depth",
        "enc-cell-depth": "enc_transition_depth",
        "dec-depth": "dec_depth",
        "dec-cell-base-depth": "dec_base_transition_depth",
        "dec-cell-high-depth": "dec_high_transition_depth",
    }
    flags = [word for theirs, ours in names.items() for word in (f"--{theirs}", model[ours])]
    flags += ["--tied-embeddings"] * (model["tie_embeddings"] in ("decoder", "all"))
    return flags + ["--layer-normalization"] * model["layer_norm"]


def segmented(vocabulary: Path, text: Path, output: Path) -> list[str]:
    """Writes and returns `text` in pieces."""
    pieces = sentencepiece.SentencePieceProcessor(str(vocabulary))
    lines = [" ".join(pieces.encode_as_pieces(" ".join(line.split()))) for line in lines_of(text)]
    output.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return lines


def training(marian: Path, data: Path, work: Path, workload: tuple) -> Figures:
    preset, embedding, state, our_updates, their_updates = workload
    name, model = f"`{preset}` {embedding}/{state}", work / "model"
    rate = product_rate()
    ours = run(
        *(*DEEPNMT, "train", f"--preset={preset}", *measuring.corpus_flags(data / "train")),
        *(f"--embedding_size={embedding}", f"--state_size={state}", "--vocab_size=8000"),
        *measuring.FIXED,
        *(f"--max_steps={our_updates + 1}", f"--model_dir={model}"),
    )
    rate = (rate + product_rate()) / 2
    yield "Large product, GFLOP/s", "ours", rate

    pieces = sentencepiece.SentencePieceProcessor(str(model / "source.model"))
    vocabulary = work / "vocab.json"
    vocabulary.write_text(
        json.dumps({pieces.id_to_piece(n): n for n in range(len(pieces))}, ensure_ascii=False)
    )
    for language in ("en", "de"):
        segmented(model / "source.model", data / f"train.{language}", work / language)
    theirs = run(
        *(marian, "train", "--type", "s2s", *architecture_flags(model), "--model", work / "m.npz"),
        *(["--enc-type", "alternating", "--skip"] if preset == "bideep" else []),
        *("--train-sets", work / "en", work / "de", "--vocabs", vocabulary, vocabulary),
        *("--cpu-threads", cores(), "--sync-sgd", "--mini-batch", 64, "--max-length", 100),
        *("--dropout-rnn", 0.1, "--label-smoothing", 0.1, "--exponential-smoothing", 0.001),
        *("--after", f"{their_updates + 1}u", "--disp-freq", 1, "--seed", 1),
    )
    (begun, before), *_, (ended, after) = (
        (moment, int(found[1].replace(",", "")))
        for moment, line in theirs.log
        if (found := re.search(r"Up\. \d+ .* after ([\d,]+)", line))
    )
    sides = {
        "ours": (ours, measuring.tokens_per_second(model), measuring.update_times(model)[1]),
        "Marian": (theirs, (after - before) / (ended - begun), begun),
    }
    for who, (process, speed, first) in sides.items():
        yield f"{name}: target tokens/s", who, speed
        yield f"{name}: efficiency, %", who, speed * 6 * product_weights(model) / rate / 1e7
        yield f"{name}: start to first update, s", who, first - process.started
        yield f"{name}: peak memory, GB", who, process.peak_gigabytes


def decoder(marian: Path, model: Path, theirs: Path) -> list[object]:
    """Returns the command with which Marian decodes `theirs`, the Nematus export of `model`."""
    sizes = json.loads((theirs / "model.npz.json").read_text())
    return [
        *(marian, "decode", "--type", "nematus", "--ignore-model-config"),
        *("--enc-cell", "gru-nematus", "--dec-cell", "gru-nematus", *architecture_flags(model)),
        *("--models", theirs / "model.npz", "--beam-size", 5, "--normalize", 1),
        *("--dim-vocabs", sizes["n_words_src"], sizes["n_words"]),
        *("--vocabs", theirs / "vocab.src.marian.json", theirs / "vocab.tgt.marian.json"),
    ]


def translation(marian: Path, model: Path, theirs: Path, text: Path, work: Path) -> Figures:
    raw, pieces = lines_of(text), segmented(model / "source.model", text, work / "source")
    decode = decoder(marian, model, theirs)
    alone = {
        "ours": ([*DEEPNMT, "translate", f"--model={model}", "--input_type=segment"], raw),
        "Marian": ([*decode, *LINE_BY_LINE], pieces),
    }
    for who, (command, lines) in alone.items():
        with Pipe(*command, first_line=lines[-1]) as pipe:
            yield "Start to first translation, s", who, pipe.start_seconds
            seconds = [pipe.translate([line])[1] for line in lines[:SINGLE_SENTENCES]]
            yield "One sentence, median ms", who, 1000 * statistics.median(seconds)
            if who == "ours":
                ours, total = pipe.translate(lines)
                yield "Batched, sentences/s", who, len(lines) / total

    batched = run(
        *(*decode, "--cpu-threads", cores(), "--mini-batch", 32, "--maxi-batch", 100),
        *("--maxi-batch-sort", "src", "--quiet-translation"),
        *("--input", work / "source", "--output", work / "target"),
    )
    total = float(re.search(r"Total time: ([\d.]+)s", "".join(x for _, x in batched.log))[1])
    yield "Batched, sentences/s", "Marian", len(raw) / total
    target = sentencepiece.SentencePieceProcessor(str(model / "target.model"))
    texts = [target.decode(line.split()) if line else "" for line in lines_of(work / "target")]
    yield "Translations equal to Marian's, %", "ours", 100 * np.mean(np.equal(texts, ours))


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--marian", type=Path, required=True, help="the pymarian program")
    parser.add_argument("--data", type=Path, required=True, help="a folder with Multi30k")
    parser.add_argument("--model", type=Path, help="a shallow or deep-transition model to decode")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no_training", action="store_true")
    flags = parser.parse_args()

    figures = collections.defaultdict(lambda: collections.defaultdict(list))
    with measuring.workspace() as folder:
        work, theirs = folder / "work", folder / "nematus"
        if flags.model:
            run(*DEEPNMT, "export_nematus", f"--model={flags.model}", f"--output_dir={theirs}")
        for _ in range(flags.repeats):
            workloads = [] if flags.no_training else WORKLOADS
            parts = [training(flags.marian, flags.data, work, each) for each in workloads]
            if flags.model:
                text = flags.data / "test2016.en"
                parts.append(translation(flags.marian, flags.model, theirs, text, work))
            for part in parts:
                os.mkdir(work)
                for what, who, value in part:
                    print(f"{what}, {who}: {value:.2f}", file=sys.stderr)
                    figures[what][who].append(value)
                shutil.rmtree(work)

    def row(what: str, sides: dict[str, list[float]]) -> list[object]:
        ours, *other = (float(statistics.median(values)) for values in sides.values())
        return [what, ours, *([other[0], ours / other[0]] if other else ["", ""])]

    measuring.print_table(
        ["", "Ours", "Marian", "Ours ÷ Marian"], map(row, figures, figures.values())
    )


if __name__ == "__main__":
    main()
