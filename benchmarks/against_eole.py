"""Trains our default model and eole's Transformer-Tiny on one corpus, and gives BLEU by CPU time.

eole needs an environment of its own:  python -m venv eole && eole/bin/pip install eole aiohttp
Each point is a whole run, whose learning rate falls to zero, and its time includes starting. The
peer is converted for CTranslate2, where `against_ctranslate2.py` can time it.
"""

import json
import random
import sys
from pathlib import Path

import sacrebleu
import sentencepiece

import measuring
from measuring import DEEPNMT, lines_of

TRAINING = {
    "batch_type": "tokens",
    "normalization": "tokens",
    "batch_size": 1400,
    "optim": "adamw",
    "adam_beta2": 0.98,
    "weight_decay": 0.1,
    "learning_rate": 0.003,
    "decay_method": "cosine",
    "dropout": [0.1],
    "label_smoothing": 0.1,
    "param_init_method": "xavier_uniform",
    "bucket_size": 16_384,
    "num_workers": 0,
}
# It has no biases: with `add_qkvbias`, converting gives the encoder four that were never set.
MODEL = {
    "architecture": "transformer",
    "layers": 4,
    "hidden_size": 128,
    "transformer_ff": 256,
    "heads": 4,
    "norm_eps": 1e-6,  # Its converter assumes this.
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "embeddings": {"word_vec_size": 128, "position_encoding_type": "SinusoidalInterleaved"},
}
TRANSLATE = """
import ctranslate2, sentencepiece, sys
pieces = sentencepiece.SentencePieceProcessor(sys.argv[1] + "/pieces.model")
sources = pieces.encode_as_pieces(open(sys.argv[2], encoding="utf-8").read().splitlines())
found = ctranslate2.Translator(sys.argv[1]).translate_batch(sources, beam_size=5, max_batch_size=32)
lines = pieces.decode([each.hypotheses[0] for each in found])
open(sys.argv[3], "w", encoding="utf-8").writelines(line + "\\n" for line in lines)
"""


def write_pieces(data: Path, work: Path) -> None:
    """Gives eole its corpus in pieces and in random order, since it shuffles only whole batches."""
    sides = [lines_of(data / f"train.{language}") for language in ("en", "de")]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sides[0] + sides[1]),
        model_prefix=work / "pieces",
        model_type="bpe",
        vocab_size=4000,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(str(work / "pieces.model"))
    for name, lines in zip(("source", "target"), sides, strict=True):
        random.Random(1).shuffle(lines)
        text = "".join(" ".join(each) + "\n" for each in pieces.encode_as_pieces(lines))
        (work / name).write_text(text, "utf-8")
    names = pieces.id_to_piece(list(range(3, len(pieces))))
    (work / "vocabulary").write_text("".join(f"{name}\t1\n" for name in names), "utf-8")


def run_peer(updates: int, flags, work: Path) -> float:
    """Trains and translates, and returns the CPU-minutes of training."""
    run, peer = work / f"run-{updates}", (flags.keep or work) / f"eole-{updates}"
    steps = dict.fromkeys(("train_steps", "save_checkpoint_steps"), updates)
    own = {"warmup_steps": min(400, updates // 5), "compute_dtype": flags.dtype}
    config = {
        "data": {"corpus": {"path_src": f"{work}/source", "path_tgt": f"{work}/target"}},
        "src_vocab": f"{work}/vocabulary",
        "share_vocab": True,
        "seed": 1,
        "model": MODEL,
        "training": TRAINING | steps | own | {"model_path": str(run)},
    }
    (work / "eole.yaml").write_text(json.dumps(config).replace("1e-06", "1.0e-6"))
    trained = measuring.run(flags.eole / "bin/eole", "train", "--config", work / "eole.yaml")
    python, converter = flags.eole / "bin/python", "ctranslate2.converters.eole_ct2"
    measuring.run(
        python,
        "-m",
        converter,
        f"--model_path={run}",
        f"--output_dir={peer}",
        "--quantization=int8",
    )
    (peer / "pieces.model").write_bytes((work / "pieces.model").read_bytes())
    measuring.run(python, "-c", TRANSLATE, peer, f"{flags.data / flags.test}.en", work / "output")
    return trained.cpu_seconds / 60


def run_ours(minutes: float, flags, work: Path) -> float:
    """The same for us. Like the peer, the run does not validate."""
    model, corpus = (
        (flags.keep or work) / f"ours-{minutes:g}",
        measuring.corpus_flags(flags.data / "train"),
    )
    trained = measuring.run(
        *DEEPNMT,
        "train",
        f"--model_dir={model}",
        *corpus,
        f"--max_minutes={minutes}",
        "--valid_pairs=0",
    )
    files = f"--input={flags.data / flags.test}.en", f"--output={work / 'output'}"
    measuring.run(*DEEPNMT, "translate", f"--model={model}", *files)
    return trained.cpu_seconds / 60


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds train.en and train.de")
    parser.add_argument("--test", default="test2016", help="the stem of the files to translate")
    parser.add_argument("--eole", type=Path, required=True, help="its environment")
    parser.add_argument("--updates", type=int, nargs="*", default=[1300, 3600, 10_700])
    parser.add_argument("--minutes", type=float, nargs="*", default=[2, 5, 12])
    parser.add_argument("--dtype", default="fp32", help="eole's; bf16 is faster on some processors")
    parser.add_argument("--keep", type=Path, help="a folder for the trained models")
    parser.add_argument("--plot", type=Path, help="an SVG file for BLEU against CPU time")
    flags = parser.parse_args()

    references, rows = lines_of(Path(f"{flags.data / flags.test}.de")), []
    with measuring.workspace() as work:
        write_pieces(flags.data, work)
        for name, run, budgets in (
            ("keras-deepnmt", run_ours, flags.minutes),
            ("eole", run_peer, flags.updates),
        ):
            for budget in budgets:
                minutes = run(budget, flags, work)
                bleu = sacrebleu.corpus_bleu(lines_of(work / "output"), [references]).score
                rows.append([name, budget, minutes, bleu])
                print(*rows[-1], file=sys.stderr)
    measuring.print_table(["", "Minutes or updates", "CPU-minutes", "BLEU"], rows)
    if flags.plot:
        measuring.plot([(name, "", *point) for name, _, *point in rows], "CPU-minutes", flags.plot)


if __name__ == "__main__":
    main()
