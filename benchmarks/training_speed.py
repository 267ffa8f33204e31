"""Times `deepnmt train` on its fused path, on its plain path and in bfloat16, in turn.

With --baseline, a checkout of another commit takes its turn too. Figures are medians.
"""

import collections
import shutil
import statistics
import sys
from pathlib import Path

import measuring
from measuring import DEEPNMT

# Preset, embedding size, state size, and the updates to time.
WORKLOADS = {"bideep": (256, 512, 15), "shallow": (128, 256, 60)}
PATHS = {"fused": [], "plain": ["--nofused"], "bfloat16": ["--precision=bfloat16"]}


def measure(command: list[str], preset: str, data: Path, model: Path) -> list[float]:
    """Returns target tokens a second, seconds to the first update, and peak memory."""
    embedding, state, updates = WORKLOADS[preset]
    process = measuring.run(
        *(*command, f"--preset={preset}", *measuring.corpus_flags(data / "train")),
        *(f"--embedding_size={embedding}", f"--state_size={state}", "--vocab_size=8000"),
        *measuring.FIXED,
        *(f"--max_steps={updates + 1}", f"--model_dir={model}"),
    )
    first = measuring.update_times(model)[1] - process.started
    figures = [measuring.tokens_per_second(model), first, process.peak_gigabytes]
    shutil.rmtree(model)
    return figures


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds train.en and train.de")
    parser.add_argument("--baseline", type=Path, help="a checkout of the commit to compare with")
    parser.add_argument("--paths", nargs="+", choices=PATHS, default=list(PATHS))
    parser.add_argument("--presets", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    commands = {name: [*DEEPNMT, "train", *PATHS[name]] for name in flags.paths}
    if flags.baseline:  # `python -m` looks in the working directory first.
        baseline = ["env", "-C", flags.baseline, sys.executable, "-m", "keras_deepnmt", "train"]
        commands = {"baseline": baseline, **commands}

    with measuring.workspace() as work:
        for preset in flags.presets:
            runs = collections.defaultdict(list)
            for _ in range(flags.repeats):
                for name, command in commands.items():
                    runs[name].append(measure(command, preset, flags.data.resolve(), work / "m"))
            head = [f"`{preset}`", "Target tokens/s", "To the first update, s", "Peak memory, GB"]
            columns = {name: zip(*each, strict=True) for name, each in runs.items()}
            rows = ([name, *map(statistics.median, each)] for name, each in columns.items())
            measuring.print_table(head, rows)


if __name__ == "__main__":
    main()
