"""What the benchmarks share: running a command, and reading what a training run recorded."""

import argparse
import contextlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tensorboard.compat.proto.event_pb2 import Event

from keras_deepnmt.base.machine import cores

DEEPNMT = [sys.executable, "-m", "keras_deepnmt"]
# With these, the work in an update does not depend on the corpus or on the run's length.
FIXED = [
    *("--batch_size=64", "--tie_embeddings=decoder", "--nolinear_path", "--schedule=constant"),
    *("--dropout_source=0", "--dropout_target=0", "--weight_decay=0", "--max_train_length=100"),
    *("--undefok=valid_pairs", "--valid_pairs=0"),  # An earlier commit may lack this flag.
]
SMALL_MODEL = ["--preset=shallow", *FIXED, "--embedding_size=32", "--state_size=48"]
SMALL_MODEL += ["--vocab_size=8000"]


def parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser that shows a script's docstring."""
    formatter = argparse.RawDescriptionHelpFormatter
    return argparse.ArgumentParser(description=description, formatter_class=formatter)


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Names the machine, and yields a temporary folder."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, {cores()} cores\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def corpus_flags(stem: Path, split: str = "train") -> list[str]:
    """Returns the flags for the files `stem`.en and `stem`.de."""
    return [f"--{split}_source={stem}.en", f"--{split}_target={stem}.de"]


def lines_of(path: Path) -> list[str]:
    """Returns the lines of a UTF-8 file."""
    return path.read_bytes().decode().removesuffix("\n").split("\n")


class Finished(NamedTuple):
    """A command that ran to its end. Times are by `time.time`."""

    started: float
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    log: list[tuple[float, str]]  # each line of its output, with when it came


def run(*command: object) -> Finished:
    """Runs a command, which must succeed."""
    started = time.time()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    log = [(time.time(), line) for line in process.stdout]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(process.args)} failed:\n{''.join(line for _, line in log[-20:])}")
    seconds = time.time() - started, usage.ru_utime + usage.ru_stime
    return Finished(started, *seconds, usage.ru_maxrss * 1024 / 1e9, log)


def resident_gigabytes(pid: int) -> float:
    """Returns the memory that a process holds now."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e9


class Pipe(contextlib.AbstractContextManager["Pipe"]):
    """A running translator. `start_seconds` is the time to its first answer."""

    def __init__(self, *command: object, first_line: str) -> None:
        started = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(list(map(str, command)), **pipes, encoding="utf-8")
        self.pid = self._process.pid
        self.translate([first_line])
        self.start_seconds = time.perf_counter() - started

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def peak_megabytes(self) -> float:
        """Returns the most memory that it has held so far."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6

    def translate(self, lines: Sequence[str]) -> tuple[list[str], float]:
        """Returns the translations, and the seconds that they took."""
        started = time.perf_counter()
        options = {"file": self._process.stdin, "flush": True}
        threading.Thread(target=print, args=["\n".join(lines)], kwargs=options).start()
        answers = [self._process.stdout.readline() for _ in lines]
        if not answers[-1]:
            sys.exit(f"{' '.join(self._process.args)} ended early.")
        return [answer.removesuffix("\n") for answer in answers], time.perf_counter() - started


def newest_checkpoint(model_dir: Path) -> Path:
    """Returns the last checkpoint of a run."""
    return max(model_dir.glob("checkpoints/step-*.npz"))


def record(model_dir: Path) -> dict[str, Any]:
    """Returns the progress that the last checkpoint holds."""
    with zipfile.ZipFile(newest_checkpoint(model_dir)) as archive:
        return json.loads(archive.read("record.json"))


def update_times(model_dir: Path) -> dict[int, float]:
    """Returns when each update that has a point on the loss curve ended."""
    times = {}
    for path in sorted(model_dir.glob("tensorboard/events.*")):
        with path.open("rb") as stream:
            while header := stream.read(12):  # A length and its checksum; another follows the data.
                event = Event.FromString(stream.read(int.from_bytes(header[:8], "little") + 4)[:-4])
                if any(value.tag == "train/loss" for value in event.summary.value):
                    times[event.step] = event.wall_time
    return times


def tokens_per_second(model_dir: Path) -> float:
    """Returns real target tokens by the wall clock, from the first update's end to the last's."""
    times = update_times(model_dir)
    return record(model_dir)["update_tokens"] / (times[max(times)] - times[1])


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is known."""
    print(f"| {' | '.join(head)} |\n|---|{'--:|' * (len(head) - 1)}")
    for row in rows:
        cells = (f"{x:,.{0 if x >= 100 else 2}f}" if isinstance(x, float) else str(x) for x in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def plot(points: Sequence[tuple[str, str, float, float]], x_name: str, path: Path) -> None:
    """Draws BLEU against a logarithmic axis. A point is its line's name, a label, x and BLEU."""
    from matplotlib.figure import Figure

    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel=x_name, ylabel="BLEU", xscale="log")
    for name in dict.fromkeys(point[0] for point in points):
        axes.plot(*zip(*(x[2:] for x in points if x[0] == name), strict=True), "o-", label=name)
    for _, label, *place in points:
        axes.annotate(label, place, (5, 3), textcoords="offset points", fontsize=7)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:,g}" * (f"{x:e}"[0] in "235"))
    axes.margins(0.12)
    axes.legend(frameon=False, fontsize=8)
    figure.savefig(path, metadata={"Date": None})
