"""Figures. They are drawn without pyplot, so they need no display."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, atomic_file

_FORMATS = ("png", "svg", "pdf")
_MOST_PIECES = 80
_MARKERS = "osD^vP*Xh<>"


def attention_figure(source: Sequence[str], target: Sequence[str], weights: np.ndarray) -> Figure:
    """Draws [target, source] attention weights with their pieces, or the first 80 of each."""
    source, target = source[:_MOST_PIECES], target[:_MOST_PIECES]
    figure = Figure((1.8 + 0.24 * len(source), 1.6 + 0.24 * len(target)), layout="constrained")
    axes = figure.subplots()
    if len(target):
        axes.imshow(weights[: len(target), : len(source)], cmap="Blues", vmin=0, vmax=1)
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(source)), source, rotation=90, parse_math=False)
    axes.set_yticks(range(len(target)), target, parse_math=False)
    return figure


def series_figure(
    series: Mapping[str, Sequence[tuple[float, float]]],
    x_label: str,
    y_label: str,
    x_ticks: Sequence[str] = (),
) -> Figure:
    """Draws each named run of (x, y) points as a line, or a single point as a marker."""
    figure = Figure((8, 4.5), layout="constrained")
    axes: Axes = figure.subplots()
    lines = []
    for points, marker in zip(series.values(), itertools.cycle(_MARKERS)):
        lines += axes.plot([x for x, _ in points], [y for _, y in points], marker=marker)
    if x_ticks:
        axes.set_xticks(range(len(x_ticks)), x_ticks)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    for text in figure.legend(lines, list(series), loc="outside right upper").get_texts():
        text.set_parse_math(False)
    return figure


def figure_format(path: PathLike) -> str:
    """Returns the format that the name of a figure's file asks for."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"Cannot write a plot to {path}: the name must end in .png, .svg or .pdf.")
    return kind


def save(figure: Figure, path: PathLike) -> None:
    """Writes a figure in the format of its file's name."""
    kind = figure_format(path)
    with atomic_file(path) as stream, _missing_glyphs_allowed():
        figure.savefig(stream, format=kind, dpi=110)


def pixels(figure: Figure) -> np.ndarray:
    """Returns a figure as [height, width, 3] bytes."""
    canvas = FigureCanvasAgg(figure)
    with _missing_glyphs_allowed():
        canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def _missing_glyphs_allowed() -> warnings.catch_warnings:
    return warnings.catch_warnings(action="ignore", category=UserWarning)
