"""Verdicts against SciPy and closed forms, and their error rates in a simulation."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics

import gfsbench
from benchmarks import verdict_simulation
from benchmarks.verdicts import compare_with_base
from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.verdicts import (
    Comparison,
    Score,
    SubsetSizes,
    average_comparisons,
    compute_score_shifts,
    compute_verdicts,
    decode_shifts,
    encode_shifts,
)
from gfsbench.verdicts.decision import adjust_p_values
from gfsbench.verdicts.estimate import estimate_difference
from gfsbench.verdicts.jackknife import assign_node_groups
from tests.errors import raises_input_error

LARGE_SIZES = SubsetSizes(train=2e9, test=1e9)  # so that one node's variance is negligible


def build_comparison(differences, sizes=LARGE_SIZES, **options):
    method = {(split, 0): Score(80 + difference) for split, difference in enumerate(differences)}
    return Comparison(method, dict.fromkeys(method, Score(80)), sizes, **options)


def compute_single_verdict(pair, margin=0.5):
    return compute_verdicts({"row": {"graph": pair}}, margin)["row"].by_dataset["graph"]


def compute_accuracy(is_correct, mask):
    return 100 * is_correct[mask].mean()


def test_verdict_without_shifts_is_corrected_resampled_t_test():
    differences = np.random.default_rng(0).normal(1, 1, size=10)
    ordinary = stats.ttest_1samp(differences, 0)
    verdict = compute_single_verdict(
        build_comparison(differences)
    )  # the variance grows from 1/10 to 1/10 + 1/2
    assert verdict.p == pytest.approx(2 * stats.t.sf(ordinary.statistic / 6**0.5, 9))
    half_width = (ordinary.confidence_interval().high - differences.mean()) * 6**0.5
    assert verdict.high - verdict.difference == pytest.approx(half_width)


@pytest.mark.parametrize(
    ("mean", "noise", "margin", "outcome"),
    [
        (3, 0.1, 0.5, "gain"),
        (-3, 0.1, 0.5, "loss"),
        (0.1, 0.01, 0.5, "equal"),
        (0.1, 0.01, 0.05, "gain"),
        (0.1, 2, 0.5, "undecided"),
    ],
)
def test_outcome_follows_interval_and_margin(mean, noise, margin, outcome):
    assert (
        compute_single_verdict(build_comparison([mean - noise, mean, mean + noise]), margin).outcome
        == outcome
    )


def test_lower_error_is_gain_in_target_units():
    verdict = compute_single_verdict(
        build_comparison([-8, -8.1, -7.9], higher_is_better=False, is_percent=False)
    )
    assert (verdict.outcome, verdict.difference) == ("gain", pytest.approx(8))


def test_ties_on_small_test_set_are_undecided():
    one_node = 100 / 37
    assert (
        compute_single_verdict(build_comparison([one_node] * 3, SubsetSizes(87, 37))).outcome
        == "undecided"
    )
    assert (
        compute_single_verdict(build_comparison([0] * 3, SubsetSizes(87, 37))).outcome
        == "undecided"
    )


def test_extra_repeat_count_is_smallest_that_decides():
    def compute_verdict_for_splits(count):  # mean 2 and deviation 1, exactly
        return compute_single_verdict(build_comparison(2 + stats.zscore(np.arange(count), ddof=1)))

    extra_count = compute_verdict_for_splits(3).extra_repeat_count
    assert [compute_verdict_for_splits(3 + n).outcome for n in (extra_count - 1, extra_count)] == [
        "undecided",
        "gain",
    ]
    assert (
        compute_single_verdict(build_comparison([-0.5, 0.5, 1.5])).extra_repeat_count is None
    )  # overlap keeps half of the variance


def test_detectable_difference_has_80_percent_power():
    verdict = compute_single_verdict(build_comparison(stats.zscore(np.arange(10), ddof=1)))
    shift = verdict.detectable / (1 / 10 + 1 / 2) ** 0.5
    assert stats.nct.sf(stats.t.ppf(0.975, 9), 9, shift) == pytest.approx(0.8, abs=0.01)


def test_jackknife_matches_variance_of_paired_mean():
    rng, nodes, variances = np.random.default_rng(0), np.arange(2000), []
    for _ in range(40):
        sides = []
        for is_correct in rng.random((2, len(nodes))) < 0.8:
            shifts = compute_score_shifts(partial(compute_accuracy, is_correct), nodes)
            score = Score(100 * is_correct.mean(), shifts)
            sides.append({(0, 0): score, (1, 0): score})
        variances.append(estimate_difference(Comparison(*sides, LARGE_SIZES)).node_variance)
    assert np.mean(variances) == pytest.approx(2 * 80 * 20 / 2000, rel=0.15)


def test_node_groups_are_fixed_and_shifts_round_trip():
    assert assign_node_groups(np.array([4, 0, 1])).tolist() == [8, 10, 14]
    shifts = np.linspace(-1, 1, 20)
    np.testing.assert_allclose(decode_shifts(encode_shifts(shifts)), shifts, atol=1e-3)
    assert decode_shifts(encode_shifts(np.full(20, np.nan))) is None
    with raises_input_error("invalid_test_shifts"):
        decode_shifts("[1, 2]")


def test_seeds_do_not_replace_test_node_variance():
    method = {(0, seed): Score(81 + seed / 100) for seed in range(5)}
    baseline = dict.fromkeys(method, Score(80))
    assert compute_single_verdict(Comparison(method, baseline, LARGE_SIZES)).test == "none"
    outcomes = [
        compute_single_verdict(
            Comparison(method, baseline, SubsetSizes(100, test), is_accuracy=True)
        ).outcome
        for test in (1000, 100_000)
    ]
    assert outcomes == ["undecided", "gain"]


def test_adjusted_p_values_match_scipy_and_intervals():
    rng = np.random.default_rng(1)
    p_values = rng.random(30) ** 3
    np.testing.assert_allclose(adjust_p_values(p_values), stats.false_discovery_control(p_values))
    pairs = {str(mean): build_comparison(rng.normal(mean / 4, 1, 10)) for mean in range(20)}
    verdicts = compute_verdicts({"row": pairs}, margin=0)["row"].by_dataset.values()
    assert {verdict.outcome for verdict in verdicts} == {"gain", "undecided"}
    assert all((verdict.p < 0.05) == (verdict.low > 0) for verdict in verdicts)


def test_overall_verdict_pools_datasets():
    pairs = {str(index): build_comparison([0, 1, 2]) for index in range(10)}
    overall, by_dataset = compute_verdicts({"row": pairs | {"one run": build_comparison([-50])}})[
        "row"
    ]
    assert {verdict.outcome for verdict in by_dataset.values()} == {"undecided"}
    assert (overall.outcome, overall.difference, overall.dataset_count) == ("gain", 1, 10)


def test_average_of_identical_comparisons_keeps_verdict():
    pair = build_comparison([0, 1, 2])
    assert compute_single_verdict(average_comparisons([pair] * 8)) == compute_single_verdict(pair)


def test_simulation_has_low_type_one_error_and_high_power():
    rng, outcomes_by_method = (
        np.random.default_rng(7),
        {"equivalent": [], "reseeded": [], "better": []},
    )
    scenario = verdict_simulation.SCENARIOS["steady"]._replace(advantage=1.6)
    for _ in range(60):
        labels, features = verdict_simulation.draw_graph(scenario, rng)
        splits = verdict_simulation.draw_splits(scenario, 5, rng)
        weights = verdict_simulation.fit_methods(scenario, features, labels, splits, 1, rng)
        runs = verdict_simulation.evaluate_methods(features, labels, splits[2], weights)[0]
        for method, outcomes in outcomes_by_method.items():
            outcomes.append(
                compute_single_verdict(
                    compare_with_base(runs, method, "steady", "accuracy"), 0
                ).outcome
            )
    assert outcomes_by_method["equivalent"].count("undecided") >= 55
    assert outcomes_by_method["reseeded"].count("undecided") >= 58
    assert outcomes_by_method["better"].count("gain") >= 50


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
def test_fit_shifts_match_scikit_learn(metric):
    dataset = gfsbench.load_dataset("synthetic", nodes=300, classes=2)
    values = {"dataset": "synthetic", "model": "mlp", "hidden": 8, "epochs": 3, "metric": metric}
    test = dataset.get_split(0).test
    data = GraphData(dataset, torch.device("cpu"), "global")
    scores = fit(
        data, make_settings(values), 0, export_fn=lambda model: (model.predict(test), model.task)
    )
    logits, labels = scores.artifact[0][:, 0].numpy(force=True), dataset.labels[test]
    predicted = logits > scores.artifact[1].threshold
    oracle = {
        "accuracy": lambda mask: metrics.accuracy_score(labels[mask], predicted[mask]),
        "macro_f1": lambda mask: metrics.f1_score(labels[mask], predicted[mask], average="macro"),
        "roc_auc": lambda mask: metrics.roc_auc_score(labels[mask], logits[mask]),
    }[metric]
    expected = [
        100 * oracle(assign_node_groups(test) != group) - scores.test for group in range(20)
    ]
    np.testing.assert_allclose(decode_shifts(scores.test_shifts), expected, 1e-2, 1e-9)
