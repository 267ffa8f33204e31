"""Prepares and trains on a corpus that is repeated to 0.6 and to 6 million pairs.

Resuming late in an epoch is timed by moving a checkpoint's position there.
"""

import itertools
import json
import shutil
import zipfile
from pathlib import Path

import measuring
from measuring import DEEPNMT, run

WINDOW = 16_384  # A position is a multiple of this.


def move_position(model_dir: Path, pairs: int) -> None:
    path, record = measuring.newest_checkpoint(model_dir), measuring.record(model_dir)
    record["position"] = [0, pairs, 0, pairs]
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"record.json": json.dumps(record)}).items():
            archive.writestr(name, content)


def measure(data: Path, work: Path, pairs: int) -> list[object]:
    for language in ("en", "de"):
        lines = itertools.cycle(measuring.lines_of(data / f"train.{language}"))
        with open(work / f"train.{language}", "w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in itertools.islice(lines, pairs))
    model = work / "model"
    train = [*DEEPNMT, "train", *measuring.SMALL_MODEL, *measuring.corpus_flags(work / "train")]
    train.append(f"--model_dir={model}")
    first = run(*train, "--max_steps=50")
    preparing = measuring.update_times(model)[1] - first.started
    early = run(*train, "--max_steps=51")
    move_position(model, int(pairs * 0.95) // WINDOW * WINDOW)
    late = run(*train, "--max_steps=52")
    shutil.rmtree(model)
    return [f"{pairs:,}", preparing, first.peak_gigabytes, early.seconds, late.seconds]


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds train.en and train.de")
    parser.add_argument("--pairs", type=int, nargs="+", default=[600_000, 6_000_000])
    flags = parser.parse_args()
    with measuring.workspace() as work:
        head = ["Pairs", "To the first update, s", "Peak memory, GB"]
        head += ["Resuming early, s", "Resuming at 95% of the epoch, s"]
        measuring.print_table(head, (measure(flags.data, work, pairs) for pairs in flags.pairs))


if __name__ == "__main__":
    main()
