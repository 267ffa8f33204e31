"""Kills a training run at random moments, and compares its end with an unbroken run's.

The run saves at every other update and validates often, so that many kills land in a write. One
kill in five is timed from the process's start; the others, from when it says that it is training.
"""

import itertools
import random
import subprocess
import sys
import time

import numpy as np

import measuring
from keras_deepnmt.studies import grammar
from measuring import DEEPNMT, run


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    generator = random.Random(flags.seed)

    with measuring.workspace() as work:
        sentences = grammar.sentences(seed=1)
        for split, size in (("train", 500), ("valid", 8)):
            pairs = list(itertools.islice(sentences, size))
            for side, language in enumerate(("en", "de")):
                (work / f"{split}.{language}").write_text("".join(f"{p[side]}\n" for p in pairs))
        train = [
            *(*DEEPNMT, "train", *measuring.SMALL_MODEL, "--vocab_size=400", "--batch_size=16"),
            *measuring.corpus_flags(work / "train"),
            *measuring.corpus_flags(work / "valid", "valid"),
            *("--checkpoint_steps=2", "--valid_steps=150", "--log_steps=5", "--patience=0"),
            *("--schedule=inverse_sqrt", "--warmup_steps=50", "--dropout_source=0.1"),
        ]
        broken, unbroken = work / "broken", work / "unbroken"
        first = run(*train, f"--model_dir={unbroken}", "--max_steps=1")
        training = next(moment for moment, line in first.log if " Training " in line)
        start, trace = training - first.started, measuring.update_times(unbroken)[1] - training

        in_a_write = 0
        for number in range(flags.kills):
            command = [*train, f"--model_dir={broken}"]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                if number % 5:
                    any(" parameters on " in line for line in process.stderr)
                    time.sleep(trace + generator.uniform(0, 3))
                else:
                    time.sleep(generator.uniform(0, start + trace))
                if process.poll() is not None:
                    sys.exit(f"The run ended by itself:\n{process.stderr.read()}")
                process.kill()
            in_a_write += any(broken.rglob(".partial-*"))

        steps = measuring.record(broken)["step"] + 10
        unbroken = work / "whole"
        for folder in (broken, unbroken):
            run(*train, f"--model_dir={folder}", f"--max_steps={steps}")
        ours, theirs = (np.load(measuring.newest_checkpoint(f)) for f in (broken, unbroken))
        arrays = [name for name in theirs.files if name != "record.json"]
        difference = max(np.abs(ours[name] - theirs[name]).max() for name in arrays)
        records = [measuring.record(folder) for folder in (broken, unbroken)]
        changed = [k for k in ("position", "best", "stale") if records[0][k] != records[1][k]]
        print(f"{flags.kills} kills in {steps} updates; {in_a_write} left a write unfinished.")
        print(f"Largest difference in weights, optimiser state and average: {difference:g}.")
        if changed or not difference <= 1e-5:
            sys.exit(f"The runs differ{''.join(f', also in {name}' for name in changed)}.")


if __name__ == "__main__":
    main()
