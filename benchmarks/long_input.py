"""Translates a file, then that file ten times over, and prints time and memory."""

from pathlib import Path

import measuring


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--input", type=Path, required=True)
    flags = parser.parse_args()
    lines = measuring.lines_of(flags.input)

    with measuring.workspace() as work:

        def measure(times: int) -> list[object]:
            (work / "in").write_text("\n".join(lines * times) + "\n", encoding="utf-8")
            files = [f"--model={flags.model}", f"--input={work / 'in'}", f"--output={work / 'out'}"]
            process = measuring.run(*measuring.DEEPNMT, "translate", *files)
            written = len(measuring.lines_of(work / "out"))
            return [len(lines) * times, written, process.seconds, process.peak_gigabytes]

        head = ["Lines in", "Lines out", "Seconds, with start-up", "Peak memory, GB"]
        measuring.print_table(head, map(measure, (1, 10)))


if __name__ == "__main__":
    main()
