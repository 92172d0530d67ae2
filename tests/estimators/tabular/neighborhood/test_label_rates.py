"""Label rates and typed aggregates, against dense matrix products."""

from dataclasses import replace

import numpy as np
import pytest

from gfsbench.data.known_labels import KnownLabels
from gfsbench.data.load import from_object
from gfsbench.estimators.tabular.neighborhood.label_rates import (
    iter_label_rates,
    select_rate_columns,
)
from tests.estimators.helpers import iter_plain_aggregates

NODE_COUNT = 50


def make_typed_dataset(type_count=2, edge_count=300, **options):
    rng = np.random.default_rng(0)
    arrays = {
        "node_features": rng.normal(size=(NODE_COUNT, 2)),
        "node_labels": np.arange(NODE_COUNT) % 2,
        "edges": rng.integers(NODE_COUNT - 1, size=(edge_count, 2)),
        "edge_kind": np.array([f"t{index % type_count}" for index in range(edge_count)]),
        "edge_amount": rng.lognormal(size=edge_count),
    }
    return from_object(arrays, "g", {"edge_type": "edge_kind", "weight": "edge_amount"} | options)


def collect_columns(blocks):
    return {n: v for block in blocks for n, v in zip(block.names, block.values.T, strict=True)}


def compute_mean(paths, values):
    with np.errstate(invalid="ignore"):
        return paths @ values / paths.sum(axis=1)


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("protocol", ["leave_one_out", "out_of_fold", "time"])
def test_label_rates_match_dense_path_counts(protocol, class_count):
    dataset, rng = make_typed_dataset(directed=True), np.random.default_rng(1)
    y = rng.integers(class_count, size=NODE_COUNT) if class_count else rng.normal(size=NODE_COUNT)
    labelled, nodes = rng.permutation(NODE_COUNT)[:35], rng.permutation(NODE_COUNT)
    times = rng.integers(8, size=NODE_COUNT) if protocol == "time" else None
    known = KnownLabels(labelled, y[labelled], dataset.node_ids, times)
    rates = select_rate_columns(known.targets, list("abc"[:class_count]))
    actual = collect_columns(
        iter_label_rates(dataset, known, rates, nodes, protocol == "out_of_fold")
    )

    folds = np.full(NODE_COUNT, -1)
    folds[labelled] = known.assign_folds() if protocol == "out_of_fold" else labelled
    is_visible = times[:, None] > times if protocol == "time" else folds[:, None] != folds
    is_visible &= folds >= 0
    weights = dataset.links.toarray()
    a, typed = (weights > 0) * 1.0, (dataset.typed_edges.build_adjacency(1).toarray() > 0) * 1.0
    expected_paths = {
        "in-neighbours": a,
        "weighted-out-neighbours": weights.T,
        "co-in-neighbours": a @ a.T,
        "co-out-neighbours": a.T @ a,
        "two-hop-in-neighbours": a @ a,
        "two-hop-out-neighbours": a.T @ a.T,
        "out-neighbours(t1)": typed.T,
        "co-in-neighbours(t1)": typed @ typed.T,
    }
    name, values = ("rate(label=b)", y == 1) if class_count else ("mean(label)", y)
    for prefix, paths in expected_paths.items():
        paths = (paths * is_visible)[nodes]
        expected = compute_mean(paths, values)
        np.testing.assert_allclose(actual[f"{prefix}.{name}"], expected, atol=1e-5)
        np.testing.assert_allclose(actual[f"{prefix}.count(label)"], paths.sum(axis=1), rtol=1e-5)
    if not class_count:
        expected = np.fmax.reduce(np.where(a * is_visible, y, np.nan), axis=1)[nodes]
        np.testing.assert_allclose(actual["in-neighbours.max(label)"], expected, rtol=1e-6)


def test_many_classes_and_types_have_bounded_width_and_a_mode():
    dataset = make_typed_dataset(type_count=300, edge_count=900)
    nodes = np.arange(NODE_COUNT)
    targets = 490 + np.random.default_rng(0).integers(4, size=NODE_COUNT)
    rates = select_rate_columns(np.arange(500), list(map(str, range(500))))
    known = KnownLabels(nodes, targets, dataset.node_ids)
    actual = collect_columns(iter_label_rates(dataset, known, rates, nodes, False))
    assert len(actual) + len(collect_columns(iter_plain_aggregates(dataset, nodes))) < 800
    counts = dataset.adjacency.toarray() @ np.eye(500)[targets]
    expected = np.where(counts.any(axis=1), 499 - counts[:, ::-1].argmax(axis=1), np.nan)
    np.testing.assert_array_equal(actual["neighbours.mode(label)"], expected)


def test_typed_aggregates_match_dense_means():
    dataset = make_typed_dataset(directed=True)
    dataset = replace(dataset, feature_names=["age", "size"])
    actual = collect_columns(iter_plain_aggregates(dataset, np.arange(NODE_COUNT)))
    weights = dataset.typed_edges.build_adjacency(0).toarray().T
    expected = np.nan_to_num(compute_mean((weights > 0) * 1.0, dataset.features[:, 1]))
    np.testing.assert_allclose(actual["out-neighbours(t0).mean(size)"], expected, atol=1e-6)
    np.testing.assert_allclose(actual["out-neighbours(t0).strength"], weights.sum(1), rtol=1e-5)
