"""The text that `compare` prints."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from gfsbench.config.metrics import get_stored_metric
from gfsbench.data.diagnostics import format_truncated_list
from gfsbench.reports.formats import format_markdown
from gfsbench.reports.numbers import format_difference, format_mean_and_std, format_score
from gfsbench.reports.tables.table import Table
from gfsbench.serialization.model_directory import ENSEMBLE_MODEL
from gfsbench.utils.console import format_count
from gfsbench.workflows.compare.result import ComparisonResult

_HEADER = [
    "Model",
    "Uses graph",
    "Trials",
    "Validation (split 0)",
    "Splits won",
    "Test",
    "Difference",
    "Verdict",
]
_GRAPH_TEXTS = {
    "gain": "Yes",
    "loss": "No: the models that use it score worse",
    "equal": "No: the difference is within the equivalence margin",
    "undecided": "The difference is not statistically significant",
}
_SKIP_NOTES = {
    "time_budget": "Not trained within the time budget: {}. Increase --minutes.",
    "run_failed": "Excluded because a run in their model family failed: {}.",
    "too_few_features": "Not applicable with fewer than two features: {}.",
    "transductive_model": "Not applicable to an inductive split: {}.",
    "memory_limit": "Too large for the device's memory: {}.",
}


def format_comparison(result: ComparisonResult) -> str:
    """Return `result` as Markdown: three answers, the table of models, and notes."""
    summary = [
        _format_graph_summary(result),
        _format_model_summary(result),
        _format_column_summary(result.columns),
    ]
    rows = [_format_model_row(row) for row in result.models.to_dict("records")]
    table = Table(result.suite.parent.name, _HEADER, rows, _format_notes(result), summary)
    # The command is a code block, so that it is neither wrapped nor escaped.
    command = f"For each column's scores, run:\n\n    {result.columns_command}\n"
    return f"{format_markdown([table])}\n{command}"


def _format_graph_summary(result: ComparisonResult) -> str:
    question, verdict, metric = "Does the graph help?", result.graph, result.metric
    with_graph, without_graph = result.score_with_graph, result.score_without_graph
    if verdict is None or with_graph is None or without_graph is None:
        return f"{question} The suite needs a model that uses the graph and one that does not."
    scores = (
        f"The test {get_stored_metric(metric).title} is {format_score(with_graph, metric)} with "
        f"the graph and {format_score(without_graph, metric)} without it."
    )
    if verdict.test == "none":
        return (
            f"{question} A significance test needs two splits or seeds (verdict: undecided). "
            f"Increase --minutes. {scores}"
        )
    difference, low, high = (
        format_difference(value, metric, scale=result.score)
        for value in (verdict.difference, verdict.low, verdict.high)
    )
    return (
        f"{question} {_GRAPH_TEXTS[verdict.outcome]} (verdict: {verdict.outcome}). {scores} The "
        f"difference is {difference}, with a {verdict.confidence:.0%} confidence interval from "
        f"{low} to {high}."
    )


def _format_model_summary(result: ComparisonResult) -> str:
    models = result.models
    sentences = [
        f"Which model? {result.winner} is the choice of split 0's validation nodes. The model that "
        f"each split selects in this way has a mean test {get_stored_metric(result.metric).title} "
        f"of {format_score(result.score, result.metric)}."
    ]
    others = models.iloc[1:]
    if unbeaten := others["name"][others["verdict"] != "gain"].tolist():
        sentences.append(f"That is not significantly better than: {', '.join(unbeaten)}.")
    if models["transductive"].iloc[0]:
        sentences.append(f"{result.winner} is transductive: it predicts only on this graph.")
        if transferable := models["name"][~models["transductive"]].tolist():
            sentences.append(f"The best model for another graph is {transferable[0]}.")
    sentences += [f"{name} is saved in {directory}." for name, directory in result.saved.items()]
    if refit := result.refit:
        sentences.append(
            f"The saved model was refitted on {refit.train_count:,} labelled nodes, with a holdout "
            f"of {refit.holdout_count:,}, so it has no test nodes. Its estimated score is the mean "
            f"test score before the refit, {format_score(refit.estimated_score, result.metric)}."
        )
    return " ".join(sentences)


def _format_column_summary(columns: pd.DataFrame) -> str:
    question = "Which columns gain from neighbours?"
    if columns.empty:
        return f"{question} Not scored within the time budget. Run the command below."
    gaining = columns["column"][columns["gains"]].tolist()
    if not gaining:
        return f"{question} No single column does."
    return f"{question} {len(gaining):,} of {len(columns):,}: {format_truncated_list(gaining)}."


def _format_model_row(row: Mapping[Hashable, Any]) -> list[str]:
    metric, mean = row["metric"], row["test"]
    has_difference = pd.notna(row["lead"])
    return [
        row["name"],
        "yes" if row["graph"] else "no",
        str(row["trials"]),
        format_score(row["first_split_val"], metric) if pd.notna(row["first_split_val"]) else "-",
        str(row["selected_count"]),
        format_mean_and_std(mean, row["std"], metric),
        format_difference(row["lead"], metric, scale=mean) if has_difference else "-",
        row["verdict"] if has_difference else "-",
    ]


def _format_notes(result: ComparisonResult) -> list[str]:
    metric = get_stored_metric(result.metric)
    direction = "" if metric.higher_is_better else " (lower is better)"
    seeds = f" and {result.seed_count} seeds" if result.seed_count > 1 else ""
    notes = [
        f"Scores are {metric.label}{direction}. Test is the mean ± standard deviation over "
        f"{format_count(len(result.selections), 'split')}{seeds}. Trials counts hyperparameter "
        "configurations. A model wins a split on its validation nodes. Difference is the test "
        "advantage of each split's winner over the row's model; the verdict is gain if it is "
        "statistically significant."
    ]
    if len(result.ensemble) > 1:
        members = " + ".join(f"{weight:.2f} {name}" for name, weight in result.ensemble.items())
        notes.append(
            f"On average over the splits, the ensemble is {members}. Its validation score is "
            "cross-validated, and it wins a split if that exceeds the score of choosing one model "
            "on the same folds."
        )
    single_models = result.models[result.models["model"] != ENSEMBLE_MODEL]
    if names := single_models["name"][single_models["label_input"]].tolist():
        notes.append(f"With label_input, the known labels are an input of: {', '.join(names)}.")
    notes += result.notes
    for reason, template in _SKIP_NOTES.items():
        if names := [name for name, code in result.skipped.items() if code == reason]:
            notes.append(template.format(", ".join(names)))
    if result.failed:
        runs_path = result.suite.with_name("runs.csv")
        notes.append(
            f"{format_count(result.failed, 'run')} failed. The reasons are in {runs_path}."
        )
    return [*notes, f"To compare other models or hyperparameters, edit {result.suite} and rerun."]
