from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.selection.evidence import Evidence
from gfsbench.selection.partition import argsort_scores
from gfsbench.selection.stable import tfi_stable
from gfsbench.selection.tfi import tfi
from tests.graphs import add_edge_weights, make_hub_dataset


def make_evidence(dataset, **changes):
    train = changes.pop("train", dataset.get_split(0).train)
    evidence = Evidence(dataset.adjacency, dataset.features, train, dataset.labels[train])
    return replace(evidence, **changes)


@pytest.mark.parametrize("hops", [1, 2])
@pytest.mark.parametrize("has_links", [False, True])
def test_tfi_stable_matches_dense_formula(hops, has_links):
    dataset = make_hub_dataset(feature_count=20)
    links = add_edge_weights(dataset).links if has_links else None
    evidence = make_evidence(dataset, hops=hops, links=links)
    a = (links if has_links else evidence.adjacency).toarray().astype(float)
    x = evidence.features.astype(float)
    propagation = np.linalg.matrix_power(a / a.sum(1, keepdims=True).clip(min=1e-9), hops)
    expected = []
    for column in (propagation @ (x - x.mean(0)))[evidence.train].T:
        weights = (1 - np.abs(7 * stats.norm.cdf(stats.zscore(column))[:, None] - range(8))).clip(0)
        counts = (np.eye(3)[evidence.labels].T @ weights * 1e7).round().astype(int)
        expected.append(mutual_info_score(None, None, contingency=counts))
    np.testing.assert_allclose(tfi_stable(evidence, 2), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_tfi_stable_is_invariant_to_seed_node_order_shift_and_scale(seed):
    rng, dataset = np.random.default_rng(seed), make_hub_dataset(feature_count=20, seed=seed)
    x = dataset.features.round()  # full of ties
    x[:, 0], x[:, 19] = 0.1, x[:, 1]
    evidence = make_evidence(dataset, matrix=x)
    scores, order = tfi_stable(evidence, 1), rng.permutation(60)
    assert (scores[0], scores[19]) == (0, scores[1])
    assert scores[1:].min() > 0
    shuffled = {"matrix": x[order], "adjacency": dataset.adjacency[order][:, order], "seed": 9}
    shuffled["train"] = np.argsort(order)[evidence.train]
    np.testing.assert_allclose(tfi_stable(replace(evidence, **shuffled), 1), scores, atol=2e-11)
    transformed = ((x + rng.normal(size=20)) * rng.choice([-3, 1e-6, 1e6], 20)).astype("f4")
    np.testing.assert_allclose(
        tfi_stable(replace(evidence, matrix=transformed), 1), scores, atol=1e-6
    )


def test_tfi_stable_bins_regression_targets_by_quantile():
    evidence = make_evidence(make_hub_dataset(node_count=100), train=np.arange(80))
    ranks = np.random.default_rng(0).permutation(80)

    def compute_scores(labels):
        return tfi_stable(replace(evidence, labels=labels), 1).tolist()

    assert compute_scores(np.exp(ranks)) == compute_scores(ranks // 10)
    for is_rare in (ranks < 8, ranks >= 8):  # most targets are equal
        assert compute_scores(is_rare.astype(float)) == pytest.approx(
            compute_scores(is_rare.astype(int))
        )


def test_tfi_stable_ranks_planted_features_first():
    dataset = load_dataset(DatasetSpec("synthetic", 2000, 10, 30, 4))
    top = argsort_scores(tfi_stable(make_evidence(dataset), 1))[:10]
    assert all(dataset.feature_names[column].startswith("favoured") for column in top)


@pytest.mark.parametrize("sample_size", [600, 6000])
@pytest.mark.parametrize("selector", [tfi, tfi_stable])
def test_standard_errors_match_deviation_between_samples(selector, sample_size):
    dataset = load_dataset(DatasetSpec("synthetic", 10 * sample_size, 10, 30, 4))
    samples = np.random.default_rng(0).permutation(10 * sample_size).reshape(10, sample_size)
    scores = [selector(make_evidence(dataset, train=sample), 1)[::3] for sample in samples]
    errors = selector.estimate_standard_errors(make_evidence(dataset, train=samples[0]), 1)[::3]
    assert errors.mean() == pytest.approx(np.std(scores, axis=0, ddof=1).mean(), rel=0.35)
