"""Takes real updates with architectures at the paper's size, and prints their speed and memory."""

import shutil
from pathlib import Path

import numpy as np
import sentencepiece

import measuring
from keras_deepnmt.config.presets import GROUPS

ALL = list(dict.fromkeys(name for group in GROUPS.values() for name in group))


def measure(preset: str, words: list[str], model: Path) -> list[object]:
    command = [*measuring.DEEPNMT, "train", f"--preset={preset},paper", f"--model_dir={model}"]
    process = measuring.run(*command, *words)
    with np.load(measuring.newest_checkpoint(model)) as arrays:
        size = sum(arrays[name].size for name in arrays.files if name.startswith("weights/"))
    pieces = len(sentencepiece.SentencePieceProcessor(str(model / "target.model")))
    speed = measuring.tokens_per_second(model)
    shutil.rmtree(model)
    return [f"`{preset}`", f"{pieces:,}", f"{size:,}", speed, process.peak_gigabytes]


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="CORPUS.en and CORPUS.de")
    parser.add_argument("--presets", nargs="+", default=ALL)
    parser.add_argument("--updates", type=int, default=3, help="timed, after one that is not")
    flags, words = parser.parse_known_args()  # Any other flag goes to `deepnmt train`.
    words = [*measuring.corpus_flags(flags.corpus), f"--max_steps={flags.updates + 1}", *words]
    with measuring.workspace() as work:
        head = ["Preset", "Pieces", "Parameters", "Target tokens/s", "Peak memory, GB"]
        measuring.print_table(head, (measure(name, words, work / "m") for name in flags.presets))


if __name__ == "__main__":
    main()
