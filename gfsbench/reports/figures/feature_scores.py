"""The figure of `gfsbench tfi`: features by score, and the GCN − MLP difference of each bin."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from gfsbench.reports.figures.style import save_figure, use_style
from gfsbench.selection.partition import argsort_scores

_MAX_LABELLED_FEATURES = 40  # with more, the names would overlap


@use_style()
def plot_scores(
    path: Path,
    title: str,
    label: str,
    names: Sequence[str],
    scores: NDArray,
    differences: Sequence[float],
) -> None:
    """Save a plot of `scores` [F] to `path`, and of each bin's `differences` if there are any."""
    figure = Figure(figsize=(10 if differences else 6.5, 4), layout="constrained")
    left, *right = figure.subplots(1, 2 if differences else 1, squeeze=False)[0]
    order, ranks = argsort_scores(scores), np.arange(1, len(scores) + 1)
    if len(scores) <= _MAX_LABELLED_FEATURES:
        left.bar(ranks, scores[order])
        left.set_xticks(ranks, [names[column] for column in order], rotation=90)
    else:
        left.fill_between(ranks, scores[order], step="mid", linewidth=0)
    left.set(xlabel="Feature, by rank", ylabel=label)
    if differences:
        (axes,) = right
        bins = range(1, len(differences) + 1)
        axes.bar(
            bins,
            differences,
            color=["C0" if difference > 0 else "C1" for difference in differences],
        )
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(xlabel=f"Bin, from low to high {label}", ylabel="GCN − MLP, test score difference")
        axes.xaxis.get_major_locator().set_params(integer=True)
    figure.suptitle(title)
    save_figure(figure, path)
