"""The figures of several reports, drawn in parallel if there are many."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from gfsbench.reports.report import Report
from gfsbench.reports.tables.table import Image
from gfsbench.utils.machine import get_core_count

Output = TypeVar("Output")
_MIN_DATASETS_PER_PROCESS = 15  # fewer take less time than starting a process


def draw_figures(reports: list[Report], directory: Path) -> list[Path]:
    """Save the figures of `reports` in `directory` as PDF and PNG, and return the paths."""
    return [
        path
        for paths in _map_reports(reports, partial(_save_report_figures, directory))
        for path in paths
    ]


def render_images(reports: list[Report]) -> list[list[Image]]:
    """Return the figures of each of `reports` as PNG images."""
    return _map_reports(reports, _render_report_images)


def _map_reports(reports: list[Report], draw: Callable[[Report], Output]) -> list[Output]:
    dataset_count = sum(len(report.layout.columns) for report in reports)
    process_count = min(get_core_count(), len(reports), dataset_count // _MIN_DATASETS_PER_PROCESS)
    if process_count < 2:
        return list(map(draw, reports))
    from joblib import Parallel, delayed

    return Parallel(process_count, batch_size=1)(map(delayed(draw), reports))


# Matplotlib is slow to import, so only the drawing process imports it.


def _save_report_figures(directory: Path, report: Report) -> list[Path]:
    from gfsbench.reports.figures.build import save_figures

    return save_figures(report, directory)


def _render_report_images(report: Report) -> list[Image]:
    from gfsbench.reports.figures.build import build_images

    return build_images(report)
