"""Figures. They are drawn without pyplot, so they need no display."""

import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, atomic_file
from keras_deepnmt.evaluation.contrastive import DISTANCES

_FORMATS = ("png", "svg", "pdf")
_MOST_PIECES = 80
_MARKERS = "osD^vP*Xh<>"
_LEAST_GAINS = (-2, 2)  # BLEU. On a narrower axis, noise would look like a ranking.
_LABEL_BACKGROUND = {"color": "white", "alpha": 0.7, "pad": 0}
# Where a label may go, in points from its marker, the best place first.
_LABEL_PLACES = [(x, y) for y in sorted(range(-66, 67, 11), key=abs) for x in (7, -7)]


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


class Point(NamedTuple):
    """A measurement, with the distances from `y` to the ends of its interval."""

    x: float
    y: float
    below: float = 0.0
    above: float = 0.0


def series_figure(
    series: Mapping[str, Sequence[Sequence[Point]]],
    x_label: str,
    y_label: str,
    y_span: Sequence[float] = (),
) -> Figure:
    """Draws each name's lines in a colour of its own. The y axis includes all of `y_span`."""
    figure = Figure((8, 4.5), layout="constrained")
    axes: Axes = figure.subplots()
    handles = []
    for number, (lines, marker) in enumerate(zip(series.values(), itertools.cycle(_MARKERS))):
        style: dict[str, Any] = {"color": f"C{number}", "marker": marker, "markersize": 5}
        for x, y, *interval in (np.transpose(line) for line in lines if line):
            axes.errorbar(x, y, interval, elinewidth=0.8, **style)
        handles.append(Line2D([], [], **style))
    for y in y_span:
        axes.axhline(y, visible=False)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    for text in figure.legend(handles, list(series), loc="outside right upper").get_texts():
        text.set_parse_math(False)
    return figure


def quality_figure(points: Mapping[str, Point], x_label: str) -> Figure:
    """Draws a labelled point for each system's BLEU. The first system is the baseline."""
    figure = Figure((9, 5.5), layout="constrained")
    axes = figure.subplots()
    x, y, *interval = np.transpose(list(points.values()))
    axes.errorbar(x, y, interval, fmt="o", ecolor="lightsteelblue")
    axes.axhline(y[0], color="grey", linestyle=":", linewidth=0.8)
    axes.plot([x[0]] * 2, y[0] + _LEAST_GAINS, linestyle="")  # The axis must include these.
    axes.set(xlabel=x_label, ylabel="BLEU", xmargin=0.2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    gain = axes.secondary_yaxis("right", (lambda bleu: bleu - y[0], lambda gain: gain + y[0]))
    gain.set_ylabel("Gain over the baseline, with its 95% interval")
    with _missing_glyphs_allowed():
        _label(axes, points)
    return figure


def _label(axes: Any, points: Mapping[str, Point]) -> None:
    """Puts each name in the nearest place where it covers no marker and no other name."""
    axes.figure.draw_without_rendering()
    centres = axes.transData.transform([point[:2] for point in points.values()])
    taken = [Bbox([centre - 5, centre + 5]) for centre in centres]
    for name, (x, y, *_) in points.items():
        text = axes.annotate(name, (x, y), (0, 0), textcoords="offset points", va="center")
        text.set(fontsize=9, parse_math=False, in_layout=False, bbox=_LABEL_BACKGROUND)
        for place in _LABEL_PLACES:
            text.set(position=place, ha="left" if place[0] > 0 else "right")
            box = text.get_window_extent()
            if not box.count_overlaps(taken) and axes.bbox.x0 < box.x0 < box.x1 < axes.bbox.x1:
                break
        taken.append(box)
        line = {"arrowstyle": "-", "color": "grey", "linewidth": 0.6, "shrinkA": 0}
        axes.annotate("", (x, y), place, textcoords="offset points", arrowprops=line)


def distance_figure(summaries: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Draws each model's contrastive accuracy by distance, with Wilson's 95% intervals."""

    def point(x: float, row: Mapping[str, float]) -> Point:
        n, share, z = row["total"], row["accuracy"], 1.96
        centre = (n * share + z**2 / 2) / (n + z**2)
        half = z * math.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
        distances = (max(0, 100 * d) for d in (share - centre + half, centre + half - share))
        return Point(x, 100 * share, *distances)

    series = {}
    for number, (name, summary) in enumerate(summaries.items()):
        aside = 0.5 * ((number + 0.5) / len(summaries) - 0.5)  # So that intervals do not overlap.
        rows = summary["by_distance"].items()
        series[name] = [[point(DISTANCES.index(label) + aside, row) for label, row in rows]]
    figure = series_figure(series, "Distance (words)", "Accuracy (%)", y_span=(90, 100))
    figure.axes[0].set_xticks(range(len(DISTANCES)), DISTANCES)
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
