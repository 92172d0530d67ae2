"""`compare`. Most tests use a fake pool, which returns given scores and advances a fake clock."""

from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import gfsbench
from gfsbench.estimators.result import HeldOutOutputs
from gfsbench.execution.options import RunOptions
from gfsbench.execution.outcomes import ProbeTimings, RunFailure, RunResult
from gfsbench.execution.workers.devices import choose_devices
from gfsbench.execution.workers.estimate import TimeEstimator
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import PartialResult
from gfsbench.verdicts import Score
from gfsbench.workflows.compare import portfolio, search, workflow
from gfsbench.workflows.compare.candidates import build_candidate_groups
from gfsbench.workflows.compare.ensemble import EnsembleFit
from gfsbench.workflows.compare.leaderboard import Leaderboard
from gfsbench.workflows.compare.overrides import Overrides
from gfsbench.workflows.compare.plan import SearchPlan
from tests.errors import raises_input_error
from tests.graphs import make_hub_arrays, make_hub_dataset
from tests.pools import InProcessPool

CANDIDATE_COUNT = 12
TEST_SCORES = {"gbdt": 70, "kernel": 65, "mlp": 72, "label-prop": 60, "gbdt-nfa": 90}  # others: 80
NON_NEURAL_MODELS = {"gbdt", "gbdt-nfa", "kernel", "kernel-nfa", "label-prop"}

# Identical outputs give no ensemble, so the given scores alone decide.
NODES, LOGITS = np.arange(12), np.zeros((12, 3))
CONSTANT_OUTPUTS = HeldOutOutputs(NODES, LOGITS, NODES, LOGITS, np.arange(3), threshold=0.0)


def get_default_scores(settings, split):
    """Return (validation, test). sage is best on validation, and gbdt-nfa on the test."""
    test_score = TEST_SCORES.get(settings.model, 80) + 0.1 * (split * len(settings.model) % 3)
    is_plain_sage = (settings.model, settings.selector) == ("sage", "none")
    return 95 if is_plain_sage else test_score, test_score


class FakePool:
    def __init__(self):
        self.devices, self.workers, self.active_jobs = choose_devices("cpu", core_count=1), [], []
        self.time_estimator = TimeEstimator(self.devices)
        self.now, self.finished_runs = 0.0, []
        self.get_scores, self.get_seconds = get_default_scores, lambda settings: 1.0

    def start(self, run, *, is_single_run=False):
        if self.active_jobs:
            return False
        self.active_jobs, self._end_time = [run], self.now + self.get_seconds(run.config.settings)
        return True

    def wait(self, seconds):
        self.now += seconds
        if self.active_jobs and self.now >= self._end_time:
            run = self.active_jobs.pop()
            self.finished_runs.append(run)
            seconds = self.get_seconds(run.config.settings)
            if (scores := self.get_scores(run.config.settings, run.split)) and run.is_partial:
                yield run, PartialResult(scores[0], scores[0], seconds)
            elif scores:
                self.time_estimator.record_run(run, seconds)
                yield run, RunResult(*scores, seconds, held_out=CONSTANT_OUTPUTS)
            else:
                yield run, RunFailure("out_of_memory", "no memory")

    def run_alone(self, run, result_type):
        """Every probe predicts one second."""
        return ProbeTimings(epoch_seconds=0, setup_seconds=1)

    def refit_runs(self, runs, result_type, thread_counts=None):
        assert not runs
        return []

    def stop_workers(self):
        self.active_jobs = []


@pytest.fixture
def pool(monkeypatch):
    pool = FakePool()
    clock = SimpleNamespace(monotonic=lambda: pool.now)
    monkeypatch.setattr(workflow, "time", clock)
    monkeypatch.setattr(search, "time", clock)
    monkeypatch.setattr(RunOptions, "open_pool", lambda self: nullcontext(pool))
    monkeypatch.setattr("gfsbench.execution.progress.Progress.refresh", lambda self: None)
    np.savez("g.npz", **make_hub_arrays())
    return pool


def write_edited_suite(grid, split_count=2, dataset="g.npz"):
    path = Path("results/compare-g/suite.yaml")
    path.parent.mkdir(parents=True)
    defaults = f"defaults: {{dataset: ../../{dataset}}}"
    path.write_text(f"name: compare-g\nsplits: {split_count}\n{defaults}\ngrid: {grid}\n")


def test_compare_selects_on_validation_and_reuses_stored_runs(pool):
    result = gfsbench.compare("g.npz", minutes=0.8)
    assert 36 < pool.now <= 48
    assert (result.winner, len(result.models), result.skipped) == ("SAGE", CANDIDATE_COUNT, {})
    assert result.models.set_index("model").loc["gbdt-nfa", "verdict"] == "loss"
    assert result.graph.outcome == "gain"
    scores = result.score_with_graph, result.score_without_graph, result.graph.difference
    assert scores == pytest.approx((80, 72, 8), abs=0.2)
    assert f"{result.graph.difference:+.2f}" in str(result)

    run_count = len(pool.finished_runs)
    assert str(gfsbench.compare("g.npz", minutes=0.8)) == str(result)
    assert len(pool.finished_runs) == run_count
    extended = gfsbench.compare("g.npz", minutes=0.3)
    assert extended.models["trials"].sum() > result.models["trials"].sum()
    assert (
        len({(run.id, run.pause) for run in pool.finished_runs})
        == len(pool.finished_runs)
        > run_count
    )


def test_compare_reports_the_score_of_each_splits_own_selection(pool):
    scores = {"gbdt": [(61, 50), (10, 20), (10, 30)], "gbdt-nfa": [(60, 99), (90, 60), (90, 70)]}
    pool.get_scores = lambda settings, split: scores[settings.model][split]
    write_edited_suite("{model: [gbdt, gbdt-nfa]}", split_count=3)
    result = gfsbench.compare("g.npz")
    assert result.winner == "GBDT"  # the mean over splits would pick GBDT-NFA
    assert result.selections["name"].tolist() == ["GBDT", "GBDT-NFA", "GBDT-NFA"]
    assert result.score == (50 + 60 + 70) / 3
    assert result.models["selected_count"].tolist() == [1, 2]
    assert result.models["lead"].tolist() == pytest.approx([80 / 3, -49 / 3])


@pytest.mark.parametrize(("single_model_val", "winner"), [(87, "Ensemble"), (88, "GBDT-NFA")])
def test_ensemble_competes_with_the_cross_validated_choice_and_saves_mean_weights(
    pool, monkeypatch, single_model_val, winner
):
    def fit_ensemble(dataset, split, metric, models):
        weights = [[0.9, 0, 0.1], [0.5, 0.5, 0]][split]  # by descending validation score
        return EnsembleFit(weights, 88, single_model_val, Score(91 + split))

    monkeypatch.setattr("gfsbench.workflows.compare.leaderboard.fit_ensemble", fit_ensemble)
    write_edited_suite("{model: [gbdt, gbdt-nfa, kernel-nfa]}\nstore_predictions: true")
    result = gfsbench.compare("g.npz")
    assert result.winner == winner
    assert result.ensemble == pytest.approx({"GBDT-NFA": 14 / 19, "KERNEL-NFA": 5 / 19})


@pytest.mark.parametrize("seconds", [8, 11, 20, 36, 50])
def test_both_sides_get_the_same_families_and_trials_at_any_budget(pool, seconds):
    models = gfsbench.compare("g.npz", minutes=seconds / 60).models
    trials = models[models["selector"] == "none"].set_index("model")["trials"]
    assert trials["gbdt"] == trials["gbdt-nfa"]
    assert trials.get("kernel") == trials.get("kernel-nfa")
    assert trials.get("mlp") == trials.get("sign")
    assert trials.get("mlp", 0) >= max(trials.get("gcn", 0), trials.get("correct-smooth", 0))


@pytest.mark.parametrize("column_count", [1, 2, 3, 10, 500])
def test_tree_search_spaces_keep_two_columns_per_tree(column_count):
    info = DatasetInfo.from_sizes("", 1000, 5000, column_count, class_count=2, density=1.0)
    tree_space, aggregate = (
        candidate.space for candidate in build_candidate_groups(info, column_count)[0]
    )
    assert tree_space.keys() == aggregate.keys()
    assert ("column_share" in tree_space) == (column_count > 2)
    for space, count in ((tree_space, column_count), (aggregate, 4 * column_count)):
        assert round(min(space.get("column_share", [1])) * count) >= min(2, count)


def test_compare_stops_a_slow_run_at_the_deadline(pool):
    pool.get_seconds = lambda settings: 1000 if settings.model == "mlp" else 1
    result = gfsbench.compare("g.npz", minutes=0.5)
    assert pool.now <= 30
    assert set(result.models["model"]) == NON_NEURAL_MODELS
    assert result.failed == 0
    networks = ["mlp", "sign", "strong-gcn", "sage", "gcn", "sage+tfi-stable", "correct-smooth"]
    assert result.skipped == dict.fromkeys(networks, "time_budget")


def test_compare_trains_trees_on_one_split_under_any_budget(pool):
    result = gfsbench.compare("g.npz", minutes=0.001)
    assert [run.split for run in pool.finished_runs] == [0, 0]
    assert (result.graph.outcome, result.graph.test) == ("undecided", "none")


def test_compare_skips_feature_selection_on_one_feature(pool):
    arrays = make_hub_arrays()
    np.savez("g.npz", **arrays | {"node_features": arrays["node_features"][:, :1]})
    result = gfsbench.compare("g.npz", minutes=0.7)
    assert result.skipped == {"sage+tfi-stable": "too_few_features"}
    assert len(result.models) == CANDIDATE_COUNT - 1


def test_compare_counts_an_embedding_or_selector_that_reads_edges_as_graph_use(pool):
    write_edited_suite(
        "[{model: mlp, embedding: [mlp, gcn]}, {model: mlp, selector: [random, tfi], ratio: 0.5}]"
    )
    pool.get_scores = lambda settings, split: (50, 50)  # ties keep the suite's order
    assert gfsbench.compare("g.npz").models["graph"].tolist() == [False, True, False, True]


def list_trained_steps(pool):
    """Return each finished run's split, and whether it is a later trial of its model there."""
    seen, steps = set(), []
    for run in pool.finished_runs:
        key = run.config.settings.model, run.config.settings.selector, run.split
        steps.append((run.split, key in seen))
        seen.add(key)
    return steps


@pytest.mark.parametrize(
    ("differences", "expected_split_count"),
    [
        ([16, 16.5, 15.5] * 4, 3),  # decided at once
        ([3, 1, 2, 2, 2, 2, 2, 2, 2, 2], 7),  # p is 0.012 on six splits, and 0.005 on seven
        ([4, -4, 0.3] * 4, 3),  # no number of splits decides
    ],
)
def test_splits_precede_hyperparameters_until_the_verdict_is_settled(
    pool, differences, expected_split_count
):
    def get_scores(settings, split):
        score = 60 + (0 if settings.model in {"gbdt", "kernel", "mlp"} else differences[split])
        return score, score

    pool.get_scores = get_scores
    gfsbench.compare("g.npz", minutes=1.8)
    steps = list_trained_steps(pool)
    untuned_steps = steps[: [is_tuning for _, is_tuning in steps].index(True)]
    assert 1 + max(split for split, _ in untuned_steps) == expected_split_count


def test_large_lead_gets_splits_before_more_models(pool):
    leads = [16, 24, 8, 16, 16, 16, 16, 16, 16, 16]
    pool.get_scores = lambda settings, split: (60 + leads[split] * ("nfa" in settings.model),) * 2
    assert gfsbench.compare("g.npz", minutes=0.01, splits=3).graph.outcome == "undecided"
    result = gfsbench.compare("g.npz", minutes=0.18)
    assert (result.graph.outcome, result.graph.difference) == ("gain", 16)
    assert len(result.selections) > search.MIN_REPEAT_COUNT


def test_networks_are_tuned_by_halving(pool):
    pool.get_seconds = lambda settings: 0
    result = gfsbench.compare("g.npz", minutes=60, splits=1, seeds=1)
    sage_runs = [run for run in pool.finished_runs if str(run).startswith("g sage split")]
    assert result.models.set_index("name").loc["SAGE", "trials"] == 8
    assert len({run.config.id for run in sage_runs if run.is_partial}) == 8
    assert len([run for run in sage_runs if not run.is_partial]) < 8


@pytest.mark.parametrize(("class_count", "first_model"), [(2, "gbdt"), (47, "mlp")])
def test_large_graph_gets_mini_batches_and_starts_with_its_cheapest_pair(class_count, first_model):
    info = DatasetInfo.from_sizes("", 1_000_000, 5_000_000, 32, class_count, density=1.0)
    info = info._replace(train_count=500_000)
    devices = choose_devices("cpu", core_count=2)
    groups, _, notes = portfolio.build_portfolio(
        make_hub_dataset(), info, Overrides(), devices, 300
    )
    specs = {spec.name: spec for group in groups for spec in group}
    assert (groups[0][0].name, len(notes)) == (first_model, 1)
    assert specs["sign"].fixed.items() > specs["mlp"].fixed.items()
    assert {"batch_size", "fanout"} < specs["sage"].fixed.keys()
    assert specs["gbdt"].fixed.get("train_fraction") == specs["gbdt-nfa"].fixed.get(
        "train_fraction"
    )
    SearchPlan("s", "synthetic", 10, groups, Overrides()).maximize().build_suite()


def test_set_fixes_a_hyperparameter_in_the_candidates_that_use_it(pool, cli):
    cli(
        "compare g.npz --minutes .8 --metric macro_f1 --set leaves=5 --set hidden=24 --set splits=2"
    )
    runs = pd.read_csv("results/compare-g/runs.csv")
    assert (set(runs["metric"]), set(runs["split"])) == ({"macro_f1"}, {0, 1})
    assert set(runs.query("model == 'gbdt-nfa'")["leaves"]) == {5}
    assert set(runs.query("model in ['mlp', 'sage']")["hidden"]) == {24}
    assert runs.query("model == 'gbdt'")["config_id"].nunique() > 1
    assert gfsbench.compare("g.npz", minutes=0.001, metric="accuracy").metric == "accuracy"


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--set model=gat", "unsupported_setting"),
        ("--set strategy.trials=3", "unsupported_setting"),
        ("--set hidden=8,16", "expected_scalar"),
        ("--set heads=2", "unused_setting"),
        ("--set nodes=100", "unused_setting"),
        ("--set hiden=8", "unknown_name"),
        ("--metric accuracy --set metric=accuracy", "duplicate_key"),
    ],
)
def test_invalid_set_is_rejected_before_training(pool, cli_error, options, code):
    assert cli_error(f"compare g.npz {options}").code == code
    assert not pool.finished_runs


def test_column_scores_are_skipped_if_they_exceed_their_share_of_the_budget(pool, monkeypatch):
    monkeypatch.setattr(workflow, "estimate_column_seconds", lambda dataset: 10)
    assert gfsbench.compare("g.npz", minutes=0.001).columns.empty
    assert len(gfsbench.compare("g.npz", minutes=1, splits=1, seeds=1).columns) == 6


def test_columns_command_prints_the_same_scores(pool, cli):
    arrays = make_hub_arrays(node_count=400)
    x, (source, target) = arrays["node_features"], arrays["edges"].T
    x[:, 0] = np.random.default_rng(0).lognormal(sigma=4, size=400)
    logs = np.log(x[:, 0])
    sums = np.bincount(source, logs[target], 400) + np.bincount(target, logs[source], 400)
    np.savez("g.npz", **arrays | {"node_labels": sums > 0})
    result = gfsbench.compare("g.npz", minutes=0.001)
    assert result.columns["gains"][0]
    output = cli(result.columns_command.removeprefix("gfsbench ")).out
    assert f"{result.columns['neighbours'][0]:.4f}" in output


def test_compare_excludes_the_family_of_a_failed_baseline(pool):
    pool.get_scores = lambda settings, split: (
        settings.model != "mlp" and get_default_scores(settings, split)
    )
    with pytest.warns(UserWarning):
        result = gfsbench.compare("g.npz", minutes=0.4)
    assert result.failed == 3
    assert set(result.models["model"]) == NON_NEURAL_MODELS
    assert set(result.skipped.values()) == {"run_failed"}


def test_compare_exits_with_status_1_after_a_failed_run(pool, cli):
    pool.get_scores = lambda settings, split: settings.model != "label-prop" and (50, 50)
    cli("compare g.npz --minutes 0.3", status=1)


def test_compare_raises_if_every_run_fails(pool):
    pool.get_scores = lambda settings, split: None
    with raises_input_error("all_runs_failed"):
        gfsbench.compare("g.npz")


def test_edited_suite_runs_unchanged_with_a_lower_is_better_metric(pool, monkeypatch):
    monkeypatch.setattr(Leaderboard, "add_ensemble", lambda *arguments: None)
    arrays = make_hub_arrays()
    np.savez("g.npz", **arrays | {"node_labels": arrays["node_features"][:, :3].sum(axis=1)})
    path = gfsbench.compare("g.npz", minutes=0.001).suite
    edited = path.read_text().replace("splits: 1", "splits: 4")
    edited = edited.replace("defaults: {", "defaults: {metric: mae, ")
    path.write_text(edited)
    result = gfsbench.compare("g.npz", minutes=0.001)
    assert path.read_text() == edited
    assert (result.winner, result.graph.outcome) == ("GBDT", "loss")
    assert result.graph.difference == pytest.approx(-20, abs=0.2)
    assert (result.metric, len(result.selections)) == ("mae", 4)


@pytest.mark.parametrize(
    ("grid", "code"),
    [
        ("{model: gbdt, dataset: synthetic}", "suite_dataset_mismatch"),
        ("{model: gbdt, metric: [accuracy, macro_f1]}", "incomparable_models"),
    ],
)
def test_compare_rejects_an_edited_suite_with_incomparable_cells(pool, grid, code):
    write_edited_suite(grid)
    with raises_input_error(code):
        gfsbench.compare("g.npz")


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "inf"])
def test_compare_rejects_invalid_minutes(cli_error, minutes):
    error = cli_error(f"compare synthetic --minutes {minutes}")
    assert (error.code, error.details["key"]) == ("invalid_value", "minutes")


@pytest.fixture
def in_process_pool(monkeypatch):
    monkeypatch.setattr(RunOptions, "open_pool", lambda self: InProcessPool())


@pytest.mark.usefixtures("in_process_pool")
def test_saved_ensemble_is_refitted_on_all_labels(cli):
    """The target sums a smooth term, which suits the MLP, and a step, which suits trees."""
    arrays = make_hub_arrays(node_count=400)
    x = arrays["node_features"] - arrays["node_labels"][:, None]
    targets = x[:, :4].sum(axis=1) + 2 * (np.abs(x[:, 4]) > 0.7)
    np.savez("g.npz", **arrays | {"node_features": x, "node_labels": targets})
    write_edited_suite("{model: [gbdt, mlp], epochs: 40}\nstore_predictions: true")
    result = gfsbench.compare("g.npz", save="best")
    assert (result.winner, set(result.ensemble)) == ("Ensemble", {"GBDT", "MLP"})
    assert result.score > result.models["test"][1:].max()
    assert result.refit == (320, 80, pytest.approx(result.score))

    cli("predict best g.npz --csv again.csv")
    saved, again = pd.read_csv("best/predictions.csv"), pd.read_csv("again.csv")
    pd.testing.assert_frame_equal(saved, again, atol=1e-5)
    assert saved["split"].value_counts().to_dict() == {"train": 320, "val": 80}


@pytest.mark.usefixtures("in_process_pool")
def test_compare_saves_a_transductive_winner_beside_a_transferable_model():
    write_community_graph(has_time_split=True)
    Path("g/graph.yaml").write_text("ignore: [day]")
    write_edited_suite("[{model: gbdt}, {model: linkx, hidden: 16, epochs: 40}]", dataset="g")
    result = gfsbench.compare("g", save="best")
    assert result.saved == {"GBDT": Path("best"), "LINKX": Path("best/this-graph-only")}
    assert result.refit.estimated_score == pytest.approx(result.score_without_graph)


def write_community_graph(has_time_split, node_count=120):
    """Write a graph whose edges join equal labels, and whose class 1 has the higher degree.

    With a time split it has two noise features, and otherwise no features.
    """
    rng, ids = np.random.default_rng(0), np.arange(node_count)
    nodes = pd.DataFrame({"id": ids, "label": ids % 2})
    edges = [
        (source, source - 2 * offset)
        for source in ids
        for offset in range(1, 2 + 4 * (source % 2))
        if source >= 2 * offset
    ]
    Path("g").mkdir()
    if has_time_split:
        nodes = nodes.assign(day=ids, a=rng.normal(size=node_count), b=rng.normal(size=node_count))
        Path("g/graph.yaml").write_text("time: day")
    nodes.to_csv("g/nodes.csv", index=False)
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("g/edges.csv", index=False)


@pytest.fixture
def untuned_candidates(monkeypatch, in_process_pool):
    """Limit each candidate to one short trial, so that the search is quick."""

    def shorten_candidate(candidate):
        space = {key: values[0] for key, values in candidate.space.items()}
        return candidate._replace(space={}, fixed={**candidate.fixed, **space, "epochs": 5})

    def build_short_groups(*arguments):
        groups = build_candidate_groups(*arguments)
        return [tuple(map(shorten_candidate, group)) for group in groups]

    monkeypatch.setattr(portfolio, "build_candidate_groups", build_short_groups)


@pytest.mark.usefixtures("untuned_candidates")
def test_compare_trains_inductively_on_a_time_split():
    write_community_graph(has_time_split=True)
    result = gfsbench.compare("g", minutes=10, seeds=2, save="best")
    assert "transductive_model" not in result.skipped.values()
    assert result.failed == 0
    assert set(pd.read_csv("results/compare-g/runs.csv")["inductive"]) == {True}
    assert result.score_with_graph > result.score_without_graph + 20
    assert list(result.saved.values()) == [Path("best")]


@pytest.mark.usefixtures("untuned_candidates")
def test_compare_finds_a_gain_on_a_graph_without_features():
    write_community_graph(has_time_split=False)
    result = gfsbench.compare("g", minutes=10, splits=2)
    assert (result.failed, result.skipped) == (0, {})
    assert result.models["graph"].all()
    assert result.score_without_graph == 50
    assert result.graph.outcome == "gain"
