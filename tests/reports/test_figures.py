"""Figures are legible, and independent of the process count."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from matplotlib.image import imread

from gfsbench.reports.figures.build import build_figures
from gfsbench.reports.figures.drawing import render_images
from gfsbench.reports.figures.style import compute_bounding_box, save_figure, to_png, use_style
from gfsbench.reports.report import ReportOptions, build_reports
from gfsbench.results.cells import read_results
from gfsbench.results.columns import REQUIRED_COLUMNS


def build_fake_reports(models, datasets=("a",), directory="results/s", **options):
    """Each model scores higher than the previous one, and takes twice as long."""
    rows = pd.DataFrame(
        {"dataset": dataset, "model": model, "test": 50 + index, "seconds": 2**index}
        for dataset in datasets
        for index, model in enumerate(models)
    )
    rows = rows.assign(run_id=rows.index, selector="none", val=0, split=0, status="ok", ratio=1)
    Path(directory).mkdir(parents=True)
    rows.reindex(columns=[*REQUIRED_COLUMNS, "seconds"]).to_csv(
        f"{directory}/runs.csv", index=False
    )
    return build_reports(read_results([Path("results")]), ReportOptions(**options))


def has_blank_edges(png):
    pixels = imread(png)
    return (np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]) == 1).all()


@pytest.mark.filterwarnings("error")
def test_long_legend_fits_without_shrinking_panel():
    with use_style():
        figure = build_figures(
            *build_fake_reports([f"{'long ' * 15}{index}" for index in range(20)])
        )["scores"]
        panel, legend = figure.axes[0].get_tightbbox(), figure.legends[0].get_window_extent()
        assert not panel.overlaps(legend)
        assert panel.height / figure.dpi > 2
        assert has_blank_edges(io.BytesIO(to_png(figure)))


def test_rank_diagram_png_contains_long_names_after_pdf_export():
    models = [letter * 30 for letter in "abc"]
    with use_style():
        figure = build_figures(*build_fake_reports(models, datasets="xy", reference=models[0]))[
            "ranks"
        ]
        assert compute_bounding_box(figure).width > figure.get_figwidth() + 3
        save_figure(figure, Path("ranks.pdf"), Path("ranks.png"))
    assert has_blank_edges("ranks.png")


def test_cost_figure_uses_plain_labels_on_log_axis():
    with use_style():
        (axes,) = build_figures(*build_fake_reports("abcdef"))["cost"].axes
        assert axes.get_xscale() == "log"
        assert {"1", "3", "10", "30"} <= {label.get_text() for label in axes.get_xticklabels()}


def test_render_images_is_identical_in_parallel(monkeypatch):
    build_fake_reports("a", directory="results/one")
    reports = build_fake_reports("bc", directory="results/two")
    serial_images = render_images(reports)
    monkeypatch.setattr("gfsbench.reports.figures.drawing._MIN_DATASETS_PER_PROCESS", 1)
    monkeypatch.setattr("gfsbench.reports.figures.drawing.get_core_count", lambda: 2)
    try:
        assert render_images(reports) == serial_images
    finally:
        get_reusable_executor(reuse=True).shutdown()
    assert [len(images) for images in serial_images] == [2, 2]
