"""The scores and verdicts of a comparison."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gfsbench.serialization.model_directory import ENSEMBLE_MODEL
from gfsbench.verdicts import Verdict, compute_verdicts
from gfsbench.workflows.compare.leaderboard import (
    Leaderboard,
    ModelScores,
    Selection,
    compute_mean_score,
    get_selected_scores,
)
from gfsbench.workflows.compare.saving import Refit
from gfsbench.workflows.train import SAVED_SPLIT


@dataclass(frozen=True)
class ComparisonResult:
    """The result of `compare`. `str(result)` is the command's output.

    Attributes:
        graph: The test difference between each split's best model that uses the graph and its best
            graph-free model. None if the suite lacks either kind.
        score_with_graph, score_without_graph: The mean test scores behind `graph`.
        winner: The `name` of the model that the first split's validation nodes select.
        ensemble: The weights of the ensemble to save, by member name: their mean over the splits.
        score: The mean test score of the model that each split selects on its validation nodes.
        metric: The name of the metric of all scores.
        seed_count: The number of seeds on each split.
        models: One row per model, the `winner` first. `lead` is `score` minus the
            model's `test`, signed so that positive favours the selection, with its `verdict`.
        selections: One row per split, with the selected model's `name`, `val` and `test`.
        columns: One row per column of the dataset, with whether it `gains` from neighbours.
        columns_command: The command that prints `columns`.
        skipped: The reason why each remaining candidate has no row in `models`, by its name.
        saved: The directory of each saved model, by its name.
        refit: The training of the model in the directory `save`, and its estimated score.
        notes: How the candidates were adapted to the size of the graph.
        suite: The path of the suite that was run.
        failed: The number of failed runs.
    """

    graph: Verdict | None
    score_with_graph: float | None
    score_without_graph: float | None
    winner: str
    ensemble: Mapping[str, float]
    score: float
    metric: str
    seed_count: int
    models: pd.DataFrame
    selections: pd.DataFrame
    columns: pd.DataFrame
    columns_command: str
    skipped: Mapping[str, str]
    saved: Mapping[str, Path]
    refit: Refit | None
    notes: Sequence[str]
    suite: Path
    failed: int
    text: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.text


def build_result(
    leaderboard: Leaderboard,
    *,
    columns: pd.DataFrame,
    columns_command: str,
    skipped: Mapping[str, str],
    saved: Mapping[str, Path],
    refit: Refit | None,
    notes: Sequence[str],
    suite_path: Path,
    failed_count: int,
) -> ComparisonResult:
    """Summarise `leaderboard`, which must have a model with a score on the first split.

    The keyword arguments are the fields of `ComparisonResult` that the scores do not determine.
    """
    ranking = leaderboard.rank_models()
    ranking += [model for model in leaderboard.models if model not in ranking]
    selection = leaderboard.select_by_split(leaderboard.models)
    differences = _compute_differences(leaderboard, selection)
    models = pd.DataFrame(
        _build_model_row(model, leaderboard.metric, selection, differences.get(model))
        for model in ranking
    )
    selections = pd.DataFrame(
        {
            "split": split,
            "name": model.name,
            "val": model.val[split],
            "test": compute_mean_score(get_selected_scores({split: model})),
        }
        for split, model in selection.items()
    )
    graph_use = leaderboard.compare_graph_use()
    weights = next((model.weights for model in ranking if model.weights), {})
    return ComparisonResult(
        graph=leaderboard.compute_graph_verdict(),
        score_with_graph=compute_mean_score(graph_use.method) if graph_use else None,
        score_without_graph=compute_mean_score(graph_use.baseline) if graph_use else None,
        winner=ranking[0].name,
        ensemble={member.name: weight for member, weight in weights.items()},
        score=float(selections["test"].mean()),
        metric=leaderboard.metric,
        seed_count=leaderboard.results.cells[0].record.seeds,
        models=models,
        selections=selections,
        columns=columns,
        columns_command=columns_command,
        skipped=skipped,
        saved=saved,
        refit=refit,
        notes=notes,
        suite=suite_path,
        failed=failed_count,
    )


def _compute_differences(
    leaderboard: Leaderboard, selection: Selection
) -> dict[ModelScores, Verdict]:
    """Return the verdict of `selection` against each model, except one that every split selects."""
    comparisons = {}
    for model in leaderboard.models:
        comparison = leaderboard.compare_selections(selection, dict.fromkeys(selection, model))
        if comparison and set(selection.values()) != {model}:
            comparisons[model] = {"": comparison}
    return {
        model: verdicts.by_dataset[""]
        for model, verdicts in compute_verdicts(comparisons, leaderboard.margin).items()
    }


def _build_model_row(
    model: ModelScores, metric: str, selection: Selection, verdict: Verdict | None
) -> dict[str, object]:
    cell = model.cell
    test_scores = [score.test for score in model.scores.values()]
    configs = [member.config for member in model.get_members() if member.config]
    return {
        "name": model.name,
        "model": cell.get_setting("model") if cell else ENSEMBLE_MODEL,
        "selector": cell.get_setting("selector") if cell else "none",
        "graph": model.uses_graph,
        "label_input": any(config.settings.to_dict().get("label_input") for config in configs),
        "transductive": model.is_transductive,
        "trials": cell.record.trials if cell else 1,
        "metric": metric,
        "first_split_val": model.val.get(SAVED_SPLIT),
        "selected_count": list(selection.values()).count(model),
        "val": statistics.fmean(model.val.values()),
        "test": statistics.fmean(test_scores),
        "std": statistics.stdev(test_scores) if len(test_scores) > 1 else math.nan,
        "lead": verdict.difference if verdict else None,
        "verdict": verdict.outcome if verdict else None,
    }
