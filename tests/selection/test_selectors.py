from dataclasses import replace

import numpy as np
import pytest

from gfsbench import registry
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.suite import make_suite
from gfsbench.selection.selectors import compute_feature_scores
from tests.errors import raises_input_error
from tests.graphs import add_edge_weights, make_hub_dataset, replace_targets


@pytest.mark.parametrize("selector", sorted(set(registry.RANKING_SELECTORS) - {"random"}))
def test_selector_ignores_exactly_the_declared_edge_properties(selector):
    plain = make_hub_dataset()
    variants = {
        "weights": add_edge_weights(plain, is_directed=False),
        "direction": add_edge_weights(plain, is_weighted=False),
    }
    for edge_property, dataset in variants.items():
        is_same = np.array_equal(
            compute_feature_scores(dataset, selector), compute_feature_scores(plain, selector)
        )
        assert is_same == (
            edge_property in registry.get_selector_spec(selector).ignored_edge_attributes
        )


def test_selector_that_needs_classes_rejects_regression(monkeypatch):
    dataset = replace_targets(make_hub_dataset(), np.linspace(0, 1, 60))
    for selector in set(registry.RANKING_SELECTORS) - {"h-ctf"}:
        assert np.isfinite(compute_feature_scores(dataset, selector)).all()
    monkeypatch.setattr("gfsbench.experiments.plan.load_dataset", lambda *_: dataset)
    suite = make_suite({"grid": {"dataset": "synthetic", "model": "gcn", "selector": "h-ctf"}}, {})
    for call in (
        lambda: plan_searches(suite, {}),
        lambda: compute_feature_scores(dataset, "h-ctf"),
    ):
        with raises_input_error("classification_only", selector="h-ctf"):
            call()


def test_feature_scores_depend_only_on_feature_values(data_directory):
    dataset = make_hub_dataset(feature_count=40)
    x = dataset.features.round()
    x[:, 0], x[:, 39] = 7, x[:, 1]
    original_scores = compute_feature_scores(dataset)
    scores = compute_feature_scores(changed := replace(dataset, matrix=x))
    assert scores[0] == 0
    assert scores.tolist() != original_scores.tolist()
    assert scores[1] == scores[39]
    for path in data_directory.rglob("*.npy"):
        path.unlink()
    assert compute_feature_scores(changed, thread_count=3).tolist() == scores.tolist()
