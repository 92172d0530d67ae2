"""Shared code of the figures that have a panel for each dataset.

A panel has a fixed size, and the figure grows around it. So no legend can squeeze the panels, and
no layout engine is needed, which would take as long as the drawing.
"""

import math
import statistics
import textwrap
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gfsbench.config.metrics import get_stored_metric
from gfsbench.reports.layout import Layout

COLOUR_COUNT = 10
_MAX_PANELS_PER_ROW = 5
_MARKERS = "os^DvP"
# Matplotlib omits labels that start with an underscore. `add_legend` removes the prefix.
_LABEL_PREFIX = " "

# In inches.
_LINE_HEIGHT = 0.2
_CHARACTER_WIDTH = 0.08
_Y_TICKS_WIDTH = 0.55
_LEGEND_HANDLE_WIDTH = 0.55


def create_figure(width: float, height: float) -> Figure:
    """Return a figure with its own canvas, which caches text sizes. Sizes are in inches."""
    return FigureCanvasAgg(Figure(figsize=(width, height))).figure


def create_panels(
    titles: list[str],
    x_label: str,
    y_label: str,
    panel_width: float = 1.8,
    x_ticks_height: float = 0.3,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and one panel for each of `titles`. Sizes are in inches."""
    column_count = 3 if len(titles) == 6 else min(len(titles), _MAX_PANELS_PER_ROW)
    row_count = math.ceil(len(titles) / column_count)
    axes_width, axes_height = (
        (2 * panel_width, 1.2 * panel_width)
        if len(titles) == 1
        else (panel_width, 0.9 * panel_width)
    )
    titles = [
        textwrap.fill(title, int((axes_width + _Y_TICKS_WIDTH / 2) / _CHARACTER_WIDTH))
        for title in titles
    ]
    title_height = _LINE_HEIGHT * (1.3 + max(title.count("\n") for title in titles))
    step_x, step_y = _Y_TICKS_WIDTH + axes_width, x_ticks_height + axes_height + title_height
    width, height = column_count * step_x + 2 * _LINE_HEIGHT, row_count * step_y + _LINE_HEIGHT

    figure = create_figure(width, height)
    figure.supxlabel(x_label, y=0, fontsize="medium")
    figure.supylabel(y_label, x=0, fontsize="medium")
    for index, title in enumerate(titles):
        row, column = divmod(index, column_count)
        left = _LINE_HEIGHT + _Y_TICKS_WIDTH + column * step_x
        bottom = _LINE_HEIGHT + x_ticks_height + (row_count - 1 - row) * step_y
        axes = figure.add_axes(
            (left / width, bottom / height, axes_width / width, axes_height / height)
        )
        axes.set_title(title)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            axis.set_label_coords(0, 0)  # skips the slow automatic label placement
    return figure, figure.axes


def create_dataset_panels(
    layout: Layout, x_label: str, y_label: str, **sizes: float
) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure and one panel for each column of `layout`."""
    figure, panels = create_panels(
        list(map(layout.get_column_title, layout.columns)), x_label, y_label, **sizes
    )
    return figure, dict(zip(layout.columns, panels, strict=True))


def format_score_label(layout: Layout) -> str:
    """Return the axis label of test scores, with the metric if all cells share it."""
    names = {cell.metric for cells in layout.cells.values() for cell in cells.values()} - {""}
    metrics = list(map(get_stored_metric, names))
    label = f"Test {metrics[0].title}" if len(metrics) == 1 else "Test score"
    return f"{label}, %" if all(metric.unit == "%" for metric in metrics) else label


def get_series_style(label: str, index: int) -> dict[str, Any]:
    """Return the label, colour and marker of series `index`, the same in every figure."""
    marker = _MARKERS[index // COLOUR_COUNT % len(_MARKERS)]
    return {"label": _LABEL_PREFIX + label, "color": f"C{index}", "marker": marker}


def add_legend(figure: Figure) -> None:
    """Add a legend above `figure`, with as many columns as fit."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        names = [label.removeprefix(_LABEL_PREFIX) for label in labels]
        entries.update(zip(names, handles, strict=True))
    column_width = _LEGEND_HANDLE_WIDTH + _CHARACTER_WIDTH * max(map(len, entries), default=0)
    legend = figure.legend(
        entries.values(),
        [_LABEL_PREFIX + name for name in entries],
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        borderaxespad=0,
        columnspacing=1,
        ncols=max(1, round(figure.get_figwidth() / column_width)),
    )
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set_text(name)


def add_band(axes: Axes, x: list, scores: list[list[float]], **style: Any) -> None:
    """Plot the mean ± standard deviation of each list in `scores` against `x`."""
    mean = np.array([statistics.fmean(item) for item in scores])
    std = np.array([statistics.stdev(item) if len(item) > 1 else 0 for item in scores])
    axes.plot(x, mean, markersize=3, **style)
    axes.fill_between(x, mean - std, mean + std, color=style["color"], alpha=0.18, linewidth=0)
