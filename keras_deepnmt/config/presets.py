"""Presets: the flagfiles that are installed with the package."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.config.flagfiles import flag_values, read_flagfile, spellings
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.model import ModelConfig
from keras_deepnmt.config.options import assign, declared_options, refuse_unknown
from keras_deepnmt.config.training import TrainingConfig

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


def architecture_names() -> list[str]:
    """Returns the presets that set a depth."""
    files = sorted(FOLDER.glob("*.flags"))
    return [path.stem for path in files if {"enc_depth", "dec_depth"} & read_options(path).keys()]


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


def read_options(path: Path) -> dict[str, Any]:
    """Returns the model and training options that a flagfile sets. It may hold no others."""
    declared = declared_options(ModelConfig, TrainingConfig)
    flags, known = list(read_flagfile(path)), spellings(declared.values())
    for flag in flags:
        if flag.name not in known:
            raise flag.error(f"There is no option --{flag.name}.")
    return flag_values(flags, declared)


def resolve(presets: str | Iterable[str], *layers: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the model and training options that `presets`, then `layers` of options, set."""
    declared = declared_options(ModelConfig, TrainingConfig)
    merged = [read_options(path) for path in preset_files(presets)]
    for layer in layers:
        merged.append({})
        for name, value in layer:
            refuse_unknown([name], declared)
            assign(merged[-1], declared[name], value)
    return merge(*merged)
