"""Flagfiles, and presets: the flagfiles that are installed with the package."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.config.model import ModelConfig
from keras_deepnmt.config.options import assign, declared_options
from keras_deepnmt.config.training import TrainingConfig
from keras_deepnmt.text.reader import read_text

ALIASES = {"wmt17": ("deep_transition", "paper")}
# The paper's four comparisons. Each starts with the baseline.
GROUPS = {
    "encoders": ("shallow", "enc_alternating", "enc_biunidirectional", "enc_deep_transition"),
    "decoders": ("shallow", "dec_gru", "dec_rgru", "dec_cgru", "dec_crgru", "dec_deep_transition"),
    "depth_4": (
        "shallow",
        "alternating_gru",
        "biunidirectional_rgru",
        "alternating_rgru",
        "alternating_cgru",
        "alternating_crgru",
        "deep_transition",
        "bideep",
    ),
    "depth_8": ("shallow", "alternating_rgru_large", "bideep_large"),
}
_INSTALLED = Path(__file__).parents[1] / "flags"
FOLDER = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2] / "flags"


def preset_names() -> list[str]:
    """Returns the name of every preset."""
    return sorted([*(path.stem for path in FOLDER.glob("*.flags")), *ALIASES])


def preset_files(names: str | Iterable[str]) -> list[Path]:
    """Returns the flagfiles of presets given as a list or as "bideep,multi30k"."""
    files = []
    for name in names.split(",") if isinstance(names, str) else names:
        name = name.strip()
        if name and name not in preset_names():
            hint = suggestion(name, preset_names()) or f" There are: {', '.join(preset_names())}."
            raise InputError(f"--preset: there is no preset {name!r}.{hint}")
        files += [FOLDER / f"{each}.flags" for each in ALIASES.get(name, [name]) if each]
    return files


def read_flagfile(path: Path, _open: tuple[Path, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yields each flag of a flagfile, and of those it includes, with its "file:line"."""
    if path.resolve() in _open:
        raise InputError(f"The flagfile {path} includes itself.")
    for number, line in enumerate(read_text(path, limit=2**20).split("\n"), 1):
        line = line.strip()
        if not line or line.startswith(("#", "//")):
            continue
        name, _, value = line.partition("=")
        if name in ("--flagfile", "-flagfile"):
            yield from read_flagfile(Path(value).expanduser(), (*_open, path.resolve()))
        else:
            yield line, f"{path}:{number}"


def resolve(presets: str | Iterable[str], options: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the model and training options that `presets`, then `options`, set."""
    declared = declared_options(ModelConfig, TrainingConfig)
    values: dict[str, Any] = {}
    for path in preset_files(presets):
        for flag, _ in read_flagfile(path):
            name, _, value = flag.removeprefix("--").partition("=")
            assign(values, declared[name], value)
    for name, value in options:
        if name not in declared:
            raise InputError(f"There is no option {name!r}.{suggestion(name, declared)}")
        assign(values, declared[name], value)
    return values
