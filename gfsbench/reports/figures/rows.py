"""Figures that compare a table's rows: scores, average ranks and t-SNE embeddings."""

import math

from matplotlib import colormaps
from matplotlib.figure import Figure

from gfsbench.reports.figures.panels import (
    COLOUR_COUNT,
    add_legend,
    create_dataset_panels,
    create_figure,
    create_panels,
    format_score_label,
    get_series_style,
)
from gfsbench.reports.layout import Layout
from gfsbench.reports.ranks import compute_critical_difference
from gfsbench.reports.report import Report


def plot_row_scores(layout: Layout) -> Figure:
    """Plot each row's mean ± standard deviation on each dataset."""
    figure, panels = create_dataset_panels(layout, "", format_score_label(layout))
    for column, axes in panels.items():
        for index, row in enumerate(layout.rows):
            cell = layout.get_cell(row, column)
            if cell and cell.scores:
                style = get_series_style(layout.get_row_name(row), index)
                axes.errorbar(index, cell.mean, cell.std, capsize=3, linestyle="", **style)
        axes.set(xticks=[], xlim=(-0.6, len(layout.rows) - 0.4))
    add_legend(figure)
    return figure


def plot_critical_difference(report: Report) -> Figure:
    """Plot the average ranks. A bar joins rows that do not differ significantly."""
    rows = sorted(report.average_ranks, key=report.average_ranks.__getitem__)
    ranks = [report.average_ranks[row] for row in rows]
    row_count, dataset_count = len(rows), len(report.ranks)
    difference = compute_critical_difference(row_count, dataset_count)
    bars = _find_cliques(ranks, difference)
    first_label = len(bars) / 2 + 1  # the y axis points down, and a label takes one unit
    depth = first_label + math.ceil(row_count / 2)

    height = 0.22 * depth + 0.55  # with the ticks and the title; the names reach beyond the figure
    figure = create_figure(max(4, 0.25 * row_count), height)
    axes = figure.add_axes((0, 0, 1, 0.22 * depth / height))
    for index, (row, rank) in enumerate(zip(rows, ranks, strict=True)):
        edge, alignment = (0.8, "right") if index < row_count / 2 else (row_count + 0.2, "left")
        y = first_label + min(index, row_count - 1 - index)
        axes.plot([rank, rank, edge], [0, y, y], color="black", linewidth=0.7, clip_on=False)
        axes.text(
            edge, y, f" {report.get_short_name(row)} ({rank:.2f}) ", ha=alignment, va="center"
        )
    for index, bar in enumerate(bars, start=1):
        axes.plot(bar, [index / 2, index / 2], color="C1", linewidth=3)
    axes.set(xlim=(1, row_count), ylim=(depth, 0), xticks=range(1, row_count + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    title = f"Average rank over {dataset_count} datasets; critical difference {difference:.2f}"
    figure.suptitle(title, y=1)
    return figure


def _find_cliques(ranks: list[float], difference: float) -> list[tuple[float, float]]:
    """Return the maximal ranges of the ascending `ranks` that span at most `difference`."""
    bars: list[tuple[float, float]] = []
    for index, start in enumerate(ranks):
        close_ranks = [rank for rank in ranks[index + 1 :] if rank - start <= difference]
        if close_ranks and (not bars or close_ranks[-1] > bars[-1][1]):
            bars.append((start, close_ranks[-1]))
    return bars


def plot_tsne(report: Report) -> Figure | None:
    """Plot each model's t-SNE embedding by class, or return None if none is stored."""
    layout = report.layout
    by_config = {
        config: points
        for store in report.results.stores
        for config, points in store.read_tsne_points().groupby("config_id")
    }
    embeddings = {
        f"{layout.get_row_name(row)}, {layout.get_column_title(column)}": by_config[cell.config_id]
        for row in layout.rows
        for column, cell in layout.cells[row].items()
        if cell.scores and cell.config_id in by_config
    }
    if not embeddings:
        return None
    figure, panels = create_panels(list(embeddings), "", "", panel_width=2.1, x_ticks_height=0)
    for axes, points in zip(panels, embeddings.values(), strict=True):
        classes = points["class"].astype(int)
        max_class = classes.max()
        for label in classes.value_counts().index:  # a small class is drawn over a large one
            colour = (
                f"C{label}" if max_class < COLOUR_COUNT else colormaps["turbo"](label / max_class)
            )
            x, y = points.loc[classes == label, ["x", "y"]].to_numpy(float).T
            axes.plot(x, y, "o", color=colour, markersize=1.4, markeredgewidth=0)
        axes.set_axis_off()
    return figure
