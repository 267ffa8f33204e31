"""Times `deepnmt prepare` on a corpus that is repeated, with numbers to keep the pairs apart."""

import html
import itertools
import os
import shutil
from pathlib import Path

import measuring
from measuring import DEEPNMT, run

_UNIT = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>\n'


def write_input(data: Path, work: Path, format: str, pairs: int) -> list[str]:
    """Returns the flags that name what it wrote."""
    sides = []
    for language in ("en", "de"):
        lines = measuring.lines_of(data / f"train.{language}")
        cycle = itertools.cycle(map(html.escape, lines) if format == "tmx" else lines)
        sides.append(map("{} {}\n".format, cycle, range(pairs)))
    if format == "tmx":
        with open(work / "input.tmx", "w", encoding="utf-8") as file:
            units = map(_UNIT.format, *sides)
            file.writelines(itertools.chain(["<tmx><body>"], units, ["</body></tmx>"]))
        return [f"--input={work}/input.tmx"]
    for name, lines in zip(("source", "target"), sides, strict=True):
        with open(work / name, "w", encoding="utf-8") as file:
            file.writelines(lines)
    return [f"--source={work}/source", f"--target={work}/target"]


def measure(data: Path, work: Path, format: str, pairs: int) -> list[object]:
    flags = [*write_input(data, work, format, pairs), "--source_lang=en", "--target_lang=de"]
    before = _child_seconds()
    done = run(*DEEPNMT, "prepare", *flags, f"--output_dir={work}/corpus")
    shutil.rmtree(work / "corpus")
    return [format, f"{pairs:,}", done.seconds, _child_seconds() - before, done.peak_gigabytes]


def _child_seconds() -> float:
    return os.times().children_user + os.times().children_system


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds train.en and train.de")
    parser.add_argument("--pairs", type=int, nargs="+", default=[600_000, 6_000_000])
    parser.add_argument("--format", choices=("text", "tmx"), default="text")
    flags = parser.parse_args()
    with measuring.workspace() as work:
        rows = (measure(flags.data, work, flags.format, pairs) for pairs in flags.pairs)
        measuring.print_table(["Input", "Pairs", "Seconds", "CPU seconds", "Peak memory, GB"], rows)


if __name__ == "__main__":
    main()
