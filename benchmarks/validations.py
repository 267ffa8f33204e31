"""Shows a training run's memory over 50 validations."""

import subprocess
from pathlib import Path

import measuring


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Multi30k")
    flags = parser.parse_args()
    with measuring.workspace() as work:
        for language in ("en", "de"):
            lines = measuring.lines_of(flags.data / f"valid.{language}")[:100]
            (work / f"valid.{language}").write_text("\n".join(lines), encoding="utf-8")
        command = [
            *(*measuring.DEEPNMT, "train", *measuring.SMALL_MODEL, "--vocab_size=1000"),
            *measuring.corpus_flags(flags.data / "train"),
            *measuring.corpus_flags(work / "valid", "valid"),
            *("--valid_steps=3", "--max_steps=151", "--patience=0", f"--model_dir={work / 'm'}"),
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            memory = [
                measuring.resident_gigabytes(process.pid)
                for line in process.stderr
                if "validation BLEU" in line
            ]
        rows = [(number, memory[number - 1]) for number in (1, 10, 20, 30, 40, 50)]
        measuring.print_table(["After validation", "Memory, GB"], rows)


if __name__ == "__main__":
    main()
