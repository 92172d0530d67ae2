"""Each row's learning curves, and its score against its training time."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from gfsbench.reports.figures.panels import (
    add_legend,
    create_dataset_panels,
    format_score_label,
    get_series_style,
)
from gfsbench.reports.report import Report


def plot_score_against_time(report: Report) -> Figure | None:
    """Plot scores against training times, or return None if no times are stored."""
    layout = report.layout
    timed_cells = {cell for cell, budget in report.budgets.items() if budget.seconds > 0}
    if not timed_cells:
        return None
    figure, panels = create_dataset_panels(layout, "Training time (s)", format_score_label(layout))
    for column, axes in panels.items():
        for index, row in enumerate(layout.rows):
            cell = layout.get_cell(row, column)
            if cell and cell in timed_cells:
                style = get_series_style(layout.get_row_name(row), index)
                style["markersize"] = 7 if row.is_plain else 4  # GFS may select the plain run
                seconds = report.budgets[cell].seconds
                axes.errorbar(seconds, cell.mean, cell.std, capsize=3, linestyle="", **style)
        if column_cells := timed_cells.intersection(layout.get_column_cells(column).values()):
            _set_time_axis(axes, [report.budgets[cell].seconds for cell in column_cells])
    add_legend(figure)
    return figure


def _set_time_axis(axes: Axes, times: list[float]) -> None:
    """Use a linear axis from 0, or a log axis if `times` span over a factor of 10."""
    time_ratio = max(times) / min(times)
    if time_ratio <= 10:
        axes.set_xlim(0, 1.1 * max(times))
        return
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.xaxis.set_major_locator(LogLocator(subs=[1, 3] if time_ratio < 200 else [1], numticks=9))
    axes.xaxis.set_major_formatter("{x:g}")  # the default labels need math text, which is off


def plot_learning_curves(report: Report) -> Iterator[tuple[str, Figure]]:
    """Yield the validation score and training loss figures of each cell's first selected run."""
    layout = report.layout
    stored = {
        fit: curve for store in report.results.stores for fit, curve in store.read_curves().items()
    }
    first_runs = {
        cell: next(iter(cell.scored_runs.values())) for cell in report.results.cells if cell.scores
    }
    runs = {cell: run for cell, run in first_runs.items() if run.fit_id in stored}
    if not runs:
        return
    x_label = "Epoch, on one split (marker: the best validation epoch)"
    for kind, y_label, field in (
        ("learning", "Validation score", "val"),
        ("loss", "Training loss", "loss"),
    ):
        figure, panels = create_dataset_panels(layout, x_label, y_label)
        for column, axes in panels.items():
            for index, row in enumerate(layout.rows):
                cell = layout.get_cell(row, column)
                if cell and cell in runs:
                    curve = stored[runs[cell].fit_id]
                    best = [epoch == runs[cell].best_epoch for epoch in curve.epochs]
                    style = get_series_style(layout.get_row_name(row), index)
                    axes.plot(curve.epochs, getattr(curve, field), markevery=best, lw=1, **style)
        add_legend(figure)
        yield kind, figure
