"""The `tfi` workflow: score a dataset's features, train on bins of them, and write the outputs."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gfsbench.data.datasets.catalog import resolve_dataset
from gfsbench.execution.options import RunOptions
from gfsbench.execution.output_paths import check_output_files, list_dataset_files
from gfsbench.results.csv_files import escape_formulas
from gfsbench.utils.console import log_info
from gfsbench.utils.storage import write_atomically
from gfsbench.workflows.analyses.features import FeatureAnalysis


class BinResult(NamedTuple):
    """The test scores of two small models on one bin of features. A failed run scores NaN."""

    feature_scores: NDArray  # [features in the bin]
    gcn_score: float
    mlp_score: float

    @property
    def difference(self) -> float:
        return self.gcn_score - self.mlp_score


class FeatureRanking(NamedTuple):
    """The result of `rank_features`."""

    title: str
    analysis: FeatureAnalysis
    bins: list[BinResult]  # from the lowest scores to the highest; empty without `bin_count`
    metric_label: str  # of the test scores in `bins`

    @property
    def has_failures(self) -> bool:
        return any(math.isnan(result.difference) for result in self.bins)


def rank_features(
    dataset: str,
    selector: str,
    split: int,
    settings: Mapping[str, Any],
    run_options: RunOptions,
    *,
    bin_count: int | None = None,
    csv_path: Path | None = None,
    plot_path: Path | None = None,
) -> FeatureRanking:
    """Score the features of `dataset` with `selector`, on the training labels of `split`.

    Args:
        settings: The values of `--set`.
        run_options: The devices and limits for training the bins' models.
        bin_count: Train a GCN and an MLP on each of this many equal bins of the ranked features.
        csv_path: Write each feature's score and rank to this file.
        plot_path: Draw the scores and the bins' differences to this file.
    """
    if plot_path:
        from gfsbench.reports.figures.feature_scores import plot_scores
        from gfsbench.reports.figures.style import get_plot_format

        get_plot_format(plot_path)  # rejects an unknown suffix before any work
    if output_paths := [path for path in (csv_path, plot_path) if path]:
        check_output_files(output_paths, list_dataset_files(resolve_dataset(dataset)))

    analysis = FeatureAnalysis(dataset, selector, split, settings, will_train=bin_count is not None)
    if csv_path:
        _write_ranks(analysis, csv_path)
    bins, metric_label = _train_bins(analysis, bin_count, run_options) if bin_count else ([], "")
    title = f"{analysis.dataset.name}, split {split}"
    if plot_path:
        names, differences = analysis.dataset.feature_names, [result.difference for result in bins]
        plot_scores(plot_path, title, analysis.label, names, analysis.scores, differences)
    return FeatureRanking(title, analysis, bins, metric_label)


def _write_ranks(analysis: FeatureAnalysis, path: Path) -> None:
    table = analysis.build_rank_table()
    table["feature"] = escape_formulas(table["feature"])
    with write_atomically(path.resolve()) as file:
        table.to_csv(file, index=False)


def _train_bins(
    analysis: FeatureAnalysis, bin_count: int, run_options: RunOptions
) -> tuple[list[BinResult], str]:
    """Return the result of each bin, and the label of its metric."""
    feature_count = len(analysis.scores)
    if bin_count > feature_count:
        log_info(
            f"{analysis.dataset.name} has only {feature_count} features; using one bin per feature"
        )
        bin_count = feature_count
    with run_options.open_pool() as pool:
        sweep = analysis.plan_bins(bin_count)
        test_scores = analysis.train_bins(sweep, pool)
    pairs = zip(analysis.get_bin_scores(bin_count), test_scores, strict=True)
    bins = [BinResult(feature_scores, *scores) for feature_scores, scores in pairs]
    return bins, sweep.searches[0].sampled_configs[0].metric.label
