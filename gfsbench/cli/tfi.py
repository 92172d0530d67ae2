import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gfsbench.cli.common import (
    DatasetArgument,
    DeviceOption,
    SetOption,
    merge_settings,
    print_table,
)

if TYPE_CHECKING:
    import pandas as pd

    from gfsbench.workflows.ranking import FeatureRanking

# The columns after `score` exist only for some selectors.
_FEATURE_FORMATS = {
    "rank": "{}",
    "feature": "{}",
    "score": "{:.4f}",
    "error": "± {:.4f}",
    "best rank": "{}",
    "worst rank": "{}",
    "accuracy bound": "{:.1%}",
}
_INFORMATION_DEFINITION = "mutual information of the label and the aggregated feature, in nats"
_FOOTNOTES = {
    "best rank": "best rank, worst rank: the range of ranks that the standard errors allow",
    "accuracy bound": "accuracy bound: upper bound for any classifier of this aggregated feature",
    "own": "own: the node's own value",
    "neighbours": "neighbours: the aggregate of its neighbours' values",
    "inward": "inward: the aggregate over its incoming edges",
    "outward": "outward: the aggregate over its outgoing edges",
    "gains": "gains: an aggregate is significant, and more informative than the node's own value",
    "best feature": "best feature: the highest-scoring of the features that encode the column",
    "~": "~: not significant in a permutation test",
}


def command(
    dataset: DatasetArgument,
    bins: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Train a small GCN and MLP on N bins of features."),
    ] = None,
    hops: Annotated[int | None, typer.Option(help="Aggregation steps. Default: 1.")] = None,
    split: Annotated[
        int, typer.Option(help="The split whose training labels are used (zero-based).")
    ] = 0,
    selector: Annotated[str, typer.Option(help="The selector that scores the features.")] = "tfi",
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Show only the top N rows.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write feature,score,rank to this file.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Plot the scores to this .png, .pdf or .svg."),
    ] = None,
    device: DeviceOption = "auto",
    assignments: SetOption = None,
) -> None:
    """Rank a dataset's features by how much graph convolution should help them."""
    from gfsbench.execution.options import RunOptions
    from gfsbench.utils.console import log_info
    from gfsbench.workflows.ranking import rank_features

    ranking = rank_features(
        dataset,
        selector,
        split,
        merge_settings({"hops": hops}, assignments),
        RunOptions(device),
        bin_count=bins,
        csv_path=csv,
        plot_path=plot,
    )
    analysis = ranking.analysis
    if top or not bins:
        if analysis.information:
            _print_columns(ranking, analysis.information.build_column_table(), top)
        else:
            _print_features(ranking, analysis.build_feature_table(), top)
        if analysis.selector_spec.information_estimator == "knn":
            log_info("--selector tfi-stable gives rankings that vary less between splits")
    if bins:
        _print_bins(ranking)
    if ranking.has_failures:
        raise typer.Exit(1)


def _print_features(ranking: "FeatureRanking", table: "pd.DataFrame", top: int | None) -> None:
    label, spec = ranking.analysis.label, ranking.analysis.selector_spec
    ranked = table.sort_values("rank").iloc[:top]
    keys = [key for key in _FEATURE_FORMATS if key in table]
    columns = [ranked[key].map(_FEATURE_FORMATS[key].format) for key in keys]
    header = [{"score": label, "error": "standard error"}.get(key, key) for key in keys]
    print_table(f"{ranking.title}: features ranked by {label}", header, zip(*columns, strict=True))
    definition = _INFORMATION_DEFINITION if spec.information_estimator else spec.summary
    footnotes = [_FOOTNOTES[key] for key in keys if key in _FOOTNOTES]
    print(f"\n{label}: {definition}", *footnotes, sep="\n")


def _print_columns(ranking: "FeatureRanking", table: "pd.DataFrame", top: int | None) -> None:
    is_directed = "outward" in table
    aggregations = ["own", "neighbours", "outward"] if is_directed else ["own", "neighbours"]
    rows = []
    for rank, column in enumerate(table.iloc[:top].to_dict("records"), start=1):
        row = [rank, column["column"]]
        for aggregation in aggregations:
            marker = "" if column[f"{aggregation} above chance"] else " ~"
            row.append(f"{column[aggregation]:.4f}{marker}")
        row.append("yes" if column["gains"] else "")
        if column["features"] > 1:
            row.append(f"{column['best feature']} (of {column['features']})")
        rows.append(row)

    keys = ["own", "inward", "outward", "gains"] if is_directed else ["own", "neighbours", "gains"]
    if (table["features"] > 1).any():
        keys.append("best feature")
    header = ["rank", "column", keys[0], f"{keys[1]} ({ranking.analysis.label})", *keys[2:]]
    print_table(f"{ranking.title}: mutual information with the label, in nats", header, rows)
    print("", *(_FOOTNOTES[key] for key in [*keys, "~"]), sep="\n")
    print(f"Columns that gain: {table['gains'].sum()} of {len(table)}")


def _print_bins(ranking: "FeatureRanking") -> None:
    statistic_names = [f"{name} {ranking.analysis.label}" for name in ("min", "mean", "max")]
    header = ["bin", "features", *statistic_names, "GCN", "MLP", "GCN − MLP"]
    rows = []
    for bin_number, result in enumerate(ranking.bins, start=1):
        scores = result.feature_scores
        statistics = [f"{value:.4f}" for value in (scores.min(), scores.mean(), scores.max())]
        row = [bin_number, len(scores), *statistics]
        if math.isnan(result.difference):
            row.append("failed")
        else:
            row += [f"{result.gcn_score:.2f}", f"{result.mlp_score:.2f}"]
            row.append(f"{result.difference:+.2f}")
        rows.append(row)
    title = f"{ranking.title}: test {ranking.metric_label}, training on one bin of features"
    print_table(title, header, rows)
