"""The scores of a comparison's models, and the selection among them.

Each choice reads the validation scores of one split, and nothing else. Random splits overlap: one
split's validation nodes are another's test nodes. A choice by the mean over splits would therefore
depend on every split's test labels. Only the weights of the saved ensemble are such a mean.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gfsbench import registry
from gfsbench.config.metrics import get_stored_metric
from gfsbench.config.settings import Settings
from gfsbench.data.dataset import Dataset
from gfsbench.data.encoding.structural import has_structural_features
from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.runs import Config
from gfsbench.ops.device import configure_runtime
from gfsbench.reports.layout import Layout
from gfsbench.reports.pairs import Pair
from gfsbench.results.cell_result import CellResult, RunKey
from gfsbench.tasks.catalog import make_task
from gfsbench.tasks.mixture import convert_to_outputs, encode_expected_values
from gfsbench.verdicts import DEFAULT_MARGIN, Comparison, Score, Verdict, compute_verdicts
from gfsbench.workflows.compare.ensemble import EnsembleFit, fit_ensemble, score_test_outputs
from gfsbench.workflows.train import SAVED_SPLIT

ENSEMBLE_NAME = "Ensemble"
SAVED_RUN: RunKey = (SAVED_SPLIT, 0)
_MIN_RELATIVE_WEIGHT = 0.2  # of the largest. A member with less does not justify its refit


@dataclass(frozen=True, eq=False)
class ModelScores:
    """One cell of the suite, or the ensemble.

    Attributes:
        val: The validation score of each split on which the model can be selected.
        scores: The test score of each split and seed.
        cell: None for the ensemble.
        config: The configuration that `SAVED_SPLIT` selected, or else the first one.
        weights: The members of the ensemble to save, by descending weight.
        winning_splits: The splits on which the ensemble beats the choice of one of its candidates.
    """

    name: str
    uses_graph: bool
    is_transductive: bool
    val: Mapping[int, float]
    scores: Mapping[RunKey, Score]
    cell: CellResult | None = None
    config: Config | None = None
    weights: Mapping["ModelScores", float] | None = None
    winning_splits: frozenset[int] = frozenset()

    def get_members(self) -> Mapping["ModelScores", float]:
        """Return the weight of each cell that predicts for this model."""
        return self.weights or {self: 1.0}


Selection = Mapping[int, ModelScores]  # the selected model of each split


class Leaderboard:
    """The models of `sweep` that have a score, in the suite's order.

    Attributes:
        results: The stored results of `sweep`.
        models: After `add_ensemble`, the last one may be the ensemble.
    """

    def __init__(self, sweep: Sweep, dataset: Dataset) -> None:
        self._sweep, self._dataset, self.results = sweep, dataset, sweep.read_results()
        self._cells = [cell for cell in self.results.cells if cell.scores]
        margin = self.results.presentation.margin
        self.margin = DEFAULT_MARGIN if margin is None else margin
        layout = Layout(self.results)
        names = {
            cell: layout.get_row_name(row)
            for row in layout.rows
            for cell in layout.cells[row].values()
        }
        configs = {config.id: config for search in sweep.searches for config in search.candidates}
        self.models = [
            _build_model_scores(names[cell], cell, configs[cell.config_id]) for cell in self._cells
        ]
        self.has_structural_features = has_structural_features(dataset.feature_names)
        if self.has_structural_features:  # they are computed from the edges
            self.models = [replace(model, uses_graph=True) for model in self.models]

    @property
    def metric(self) -> str:
        return self._cells[0].metric

    def add_ensemble(self, max_run_count: int | None = None) -> None:
        """Add the ensemble of the built-in models that are not transductive, if there are two.

        It needs the suite's `store_predictions`. Only the first `max_run_count` splits and seeds
        are fitted.
        """
        models = [model for model in self.models if _can_join_ensemble(model)]
        if len(models) < 2 or not self._sweep.suite.store_predictions:
            return
        scores, weights_by_run, val_scores = {}, {}, defaultdict(list)
        run_keys = sorted({key for model in models for key in model.scores})
        leads: dict[int, float] = defaultdict(float)
        with configure_runtime(1, "float32"):
            for key in run_keys[:max_run_count]:
                if members := [model for model in models if self._has_outputs(model, key)]:
                    fit, weights_by_run[key] = self._fit_ensemble(members, key)
                    scores[key] = fit.test
                    val_scores[key[0]].append(fit.val)
                    leads[key[0]] += self._to_signed_score(fit.val - fit.single_model_val)
        # An ensemble of one model is that model, which competes with its own validation score.
        val = {
            split: statistics.fmean(values)
            for split, values in val_scores.items()
            if len(weights_by_run.get((split, 0), ())) > 1
        }
        if val:
            members = [model for weights in weights_by_run.values() for model in weights]
            uses_graph = any(model.uses_graph for model in members)
            ensemble = ModelScores(
                ENSEMBLE_NAME,
                uses_graph,
                is_transductive=False,
                val=val,
                scores=scores,
                weights=_average_weights(list(weights_by_run.values())),
                winning_splits=frozenset(split for split in val if leads[split] > 0),
            )
            self.models.append(ensemble)

    def rank_models(
        self, models: Sequence[ModelScores] | None = None, split: int = SAVED_SPLIT
    ) -> list[ModelScores]:
        """Return the `models`, or all, with a validation score on `split`, from best to worst.

        Ties keep their order. On its `winning_splits`, the ensemble precedes all its candidates.
        """
        models = self.models if models is None else models
        scored = [model for model in models if split in model.val]
        ranking = sorted(scored, key=lambda model: -self._to_signed_score(model.val[split]))
        if ensemble := next((model for model in ranking if split in model.winning_splits), None):
            is_outranked = [model is ensemble or _can_join_ensemble(model) for model in ranking]
            ranking.remove(ensemble)
            ranking.insert(is_outranked.index(True), ensemble)
        return ranking

    def select_by_split(self, models: Sequence[ModelScores]) -> Selection:
        """Return the best of `models` on each split."""
        splits = sorted({split for model in models for split in model.val})
        return {split: self.rank_models(models, split)[0] for split in splits}

    def select_models_to_save(self) -> list[ModelScores]:
        """Return the best model that is not transductive, and the best model if it differs."""
        ranking = self.rank_models()
        transferable = [model for model in ranking if not model.is_transductive]
        return list(dict.fromkeys(transferable[:1] + ranking[:1]))

    def compare_selections(self, method: Selection, baseline: Selection) -> Comparison | None:
        """Pair the test scores of two selections by split and seed. None if they share no run."""
        method_scores, baseline_scores = map(get_selected_scores, (method, baseline))
        if not (keys := sorted(method_scores.keys() & baseline_scores.keys())):
            return None
        return replace(
            Pair(self._cells[0], self._cells[0]).build_comparison(),
            method={key: method_scores[key] for key in keys},
            baseline={key: baseline_scores[key] for key in keys},
        )

    def compare_graph_use(self) -> Comparison | None:
        """Compare each split's best model with the graph and its best without.

        The ensemble is on neither side: it has members of both, and would favour its own. With
        structural features, the only model without the graph is a constant.
        """
        models = [model for model in self.models if model.cell]
        if self.has_structural_features:
            models.append(self._score_constant_model())
        return self.compare_selections(
            self.select_by_split([model for model in models if model.uses_graph]),
            self.select_by_split([model for model in models if not model.uses_graph]),
        )

    def compute_graph_verdict(self) -> Verdict | None:
        """Return the verdict of `compare_graph_use`, or None if a side has no model."""
        if (comparison := self.compare_graph_use()) is None:
            return None
        return compute_verdicts({"graph": {"": comparison}}, self.margin)["graph"].by_dataset[""]

    def _to_signed_score(self, score: float) -> float:
        return get_stored_metric(self.metric).to_signed_score(score)

    def _score_constant_model(self) -> ModelScores:
        """Return the model that predicts the mean training label on every split and seed."""
        keys = sorted({key for model in self.models for key in model.scores})
        scores = {}
        for split in {split for split, _ in keys}:
            task = make_task(self._dataset, split, self.metric)
            mean = encode_expected_values(task, task.subsets.train).mean(dim=0)
            outputs = convert_to_outputs(task, mean.expand(len(task.subsets.test), -1))
            scores[split] = score_test_outputs(task, outputs)
        val = dict.fromkeys(scores, math.nan)  # it has no rival
        return ModelScores("Constant", False, False, val, {key: scores[key[0]] for key in keys})

    def _has_outputs(self, model: ModelScores, key: RunKey) -> bool:
        run = model.cell.scored_runs.get(key) if model.cell else None
        return run is not None and self._sweep.store.has_held_out_outputs(run.fit_id)

    def _fit_ensemble(
        self, models: list[ModelScores], key: RunKey
    ) -> tuple[EnsembleFit, dict[ModelScores, float]]:
        """Return the ensemble of `models` on one split and seed, and its nonzero weights."""
        outputs = {
            model: self._sweep.store.read_held_out_outputs(model.cell.scored_runs[key].fit_id)
            for model in self.rank_models(models, key[0])
            if model.cell
        }
        # Subsampled training nodes may lack a class.
        classes = next(iter(outputs.values())).classes.tolist()
        members = [model for model in outputs if outputs[model].classes.tolist() == classes]
        fit = fit_ensemble(
            self._dataset, key[0], self.metric, [outputs[model] for model in members]
        )
        weights = sorted(zip(members, fit.weights, strict=True), key=lambda item: -item[1])
        return fit, {model: weight for model, weight in weights if weight}


def get_selected_scores(selection: Selection) -> dict[RunKey, Score]:
    """Return the test scores of each split's selected model, by split and seed."""
    return {
        key: score
        for split, model in selection.items()
        for key, score in model.scores.items()
        if key[0] == split
    }


def compute_mean_score(scores: Mapping[RunKey, Score]) -> float:
    return statistics.fmean(score.test for score in scores.values())


def _average_weights(run_weights: list[dict[ModelScores, float]]) -> dict[ModelScores, float]:
    """Return the mean of the runs' weights in descending order, without the smallest.

    Only the saved ensemble has these weights. It is not scored, so it may depend on every split.
    """
    totals: dict[ModelScores, float] = defaultdict(float)
    for weights in run_weights:
        for model, weight in weights.items():
            if SAVED_SPLIT in model.val:  # the refit has that split's hyperparameters
                totals[model] += weight
    members = sorted(totals, key=totals.__getitem__, reverse=True)
    min_total = _MIN_RELATIVE_WEIGHT * max(totals.values(), default=0)
    kept = {model: totals[model] for model in members if totals[model] >= min_total}
    return {model: total / sum(kept.values()) for model, total in kept.items()}


def _build_model_scores(name: str, cell: CellResult, config: Config) -> ModelScores:
    settings = config.settings
    is_transductive = (
        registry.get_model_spec(settings.model).transductive_only
        or settings.embedding_spec.transductive_only
        or any(call.transductive_only for call in settings.transform_calls)
    )
    scores = Pair(cell, cell).build_comparison().method
    return ModelScores(name, _uses_graph(settings), is_transductive, cell.val, scores, cell, config)


def _uses_graph(settings: Settings) -> bool:
    """Return whether the model, its selector, its embedding or a transform may read the edges."""
    return (
        registry.is_graph_model(settings.model, settings.to_dict())
        or registry.get_selector_spec(settings.scorer).uses_graph
        or settings.embedding_spec.uses_graph
        or any(call.can_add_features for call in settings.transform_calls)
    )


def _can_join_ensemble(model: ModelScores) -> bool:
    """A saved ensemble must predict on any graph, and load without a user's code."""
    is_built_in = model.config is not None and model.config.settings.model in registry.MODELS
    return is_built_in and not model.is_transductive
