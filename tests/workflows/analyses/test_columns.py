"""The mutual information of each column and of its aggregate, on tables with planted dependence."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency, pearsonr
from sklearn.feature_selection import mutual_info_classif

import gfsbench
from gfsbench.data.build import build_dataset
from gfsbench.data.load import load_dataset
from gfsbench.selection.selectors import build_evidence
from gfsbench.selection.significance import (
    compute_permutation_scores,
    find_significant_groups,
)
from gfsbench.selection.tfi import tfi
from gfsbench.workflows.analyses.columns import InformationAnalysis, compute_column_information
from tests.graphs import make_regression_dataset, replace_targets

NODE_COUNT = 1600


def make_random_links(rng, edge_count):
    edges = rng.integers(NODE_COUNT, size=(edge_count, 2))
    edges = np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0)
    links = sparse.csr_array(
        (np.ones(len(edges), "f4"), edges.T[::-1]), shape=(NODE_COUNT, NODE_COUNT)
    )
    return edges, links


@pytest.fixture
def shop(tmp_path):
    """Write a dataset whose label depends on `age`, and on neighbours' `spend` and `=region`."""
    rng = np.random.default_rng(0)
    edges, links = make_random_links(rng, 3 * NODE_COUNT)
    nodes = pd.DataFrame(rng.normal(size=(NODE_COUNT, 3)), columns=["noise", "age", "spend"])
    nodes["=region"] = rng.choice(["north", "south", "east"], NODE_COUNT)
    nodes["colour"] = rng.choice(list("abcdefghij"), NODE_COUNT)
    adjacency = (links + links.T).toarray() > 0
    mean = adjacency / adjacency.sum(1, keepdims=True).clip(min=1)
    in_north = nodes["=region"] == "north"
    signal = nodes["age"] + mean @ (2.5 * nodes["spend"] + 5 * in_north)
    nodes["label"] = (signal > signal.median()).astype(int)
    (tmp_path / "shop").mkdir()
    nodes.to_csv(tmp_path / "shop/nodes.csv", index_label="id")
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(
        tmp_path / "shop/edges.csv", index=False
    )
    return tmp_path / "shop"


def test_column_information_marks_planted_columns(shop):
    dataset = load_dataset(str(shop))
    table = compute_column_information(dataset).set_index("column")
    assert set(table.index[:2]) == set(table.index[table["gains"]]) == {"spend", "=region"}
    assert table.index[table["own above chance"]].tolist() == ["age"]
    assert table.loc["=region", ["features", "best feature"]].tolist() == [3, "=region=north"]

    labels = dataset.labels.copy()
    held_out = np.concatenate(dataset.get_split(0)[1:])
    labels[held_out] = 1 - labels[held_out]
    flipped_table = compute_column_information(replace(dataset, labels=labels)).set_index("column")
    pd.testing.assert_frame_equal(flipped_table, table)


def test_tfi_command_and_score_features_report_columns(shop, cli):
    output = cli("tfi shop --csv t.csv")
    rows = {line.split()[1]: line.split()[2:] for line in output.out.splitlines()[3:8]}
    assert rows.keys() == {"noise", "age", "spend", "=region", "colour"}
    assert (rows["noise"].count("~"), rows["spend"].count("~"), rows["spend"][-1]) == (2, 1, "yes")
    assert rows["=region"][-3:] == ["=region=north", "(of", "3)"]
    assert "--selector tfi-stable" in output.err
    header = cli("tfi shop --selector h-attr").out.splitlines()[1]
    assert header.split() == ["rank", "feature", "h-attr"]

    dataset, written = load_dataset(str(shop)), pd.read_csv("t.csv")
    table = gfsbench.score_features(Path("shop"))
    assert list(written) == list(table)[:3] == ["feature", "score", "rank"]
    assert table["feature"].tolist() == list(dataset.feature_names)
    assert table["column"].tolist()[2:6] == ["spend", "=region", "=region", "=region"]
    assert written["feature"][3].startswith("'=region")
    train = dataset.get_split(0).train
    expected = mutual_info_classif(dataset.features[train, :3].astype(float), dataset.labels[train])
    np.testing.assert_allclose(table["own"][:3], expected, atol=1e-6)


def test_column_information_separates_edge_directions():
    rng = np.random.default_rng(0)
    edges, links = make_random_links(rng, 4 * NODE_COUNT)
    x = rng.normal(size=(NODE_COUNT, 3))
    dataset = build_dataset(
        "g", x, np.arange(NODE_COUNT) % 2, edges, feature_names=["in", "out", "no"]
    )
    dataset = replace_targets(dataset, links @ x[:, 0] + links.T @ x[:, 1])
    table = compute_column_information(replace(dataset, links=links, is_directed=True)).set_index(
        "column"
    )
    assert table.index[table["neighbours above chance"]].tolist() == ["in"]
    assert table.index[table["outward above chance"]].tolist() == ["out"]
    assert set(table.index[table["gains"]]) == {"in", "out"}


@pytest.mark.parametrize("selector", ["tfi", "tfi-stable"])
def test_information_marks_noise_as_chance_when_degree_predicts_label(selector):
    rng = np.random.default_rng(0)
    edges, links = make_random_links(rng, 2 * NODE_COUNT)
    degrees = (links + links.T).sum(axis=1)
    x = np.hstack([rng.normal(5, 1, (NODE_COUNT, 40)), rng.random((NODE_COUNT, 40)) < 0.05])
    dataset = build_dataset("g", x, (degrees > 3).astype(int), edges)
    table = InformationAnalysis(dataset, selector, 0).build_feature_table()
    assert table["neighbours"].mean() > 0.02
    assert table["neighbours above chance"].sum() <= 3
    assert table["own above chance"].sum() <= 3


def test_permutation_test_early_stopping_preserves_significance(shop):
    dataset = load_dataset(str(shop))
    columns = dataset.encoding.source_column_indices
    evidence = build_evidence(dataset, 0)
    all_scores = tfi.score_permutations(
        evidence, 1, is_undecided=lambda rows: np.ones(len(columns), bool)
    )
    early_stopped_scores = compute_permutation_scores(dataset, "tfi", 0, thread_count=1)
    assert np.isnan(early_stopped_scores).mean() > 0.2
    np.testing.assert_array_equal(
        early_stopped_scores, np.where(np.isnan(early_stopped_scores), np.nan, all_scores)
    )
    for groups in (np.arange(len(columns)), columns):
        is_significant = [
            find_significant_groups(scores, groups) for scores in (all_scores, early_stopped_scores)
        ]
        assert is_significant[0].any()
        np.testing.assert_array_equal(*is_significant)


@pytest.mark.parametrize("selector", ["tfi", "tfi-stable"])
@pytest.mark.parametrize("seed", range(3))
def test_information_marks_weak_significant_columns_above_chance(tmp_path, selector, seed):
    rng = np.random.default_rng(seed)
    labels, edges = rng.integers(2, size=NODE_COUNT), make_random_links(rng, NODE_COUNT)[0]
    nodes = pd.DataFrame({"number": rng.normal(size=NODE_COUNT) + 0.42 * labels})
    for count, strength in [(2, 0.22), (8, 0.27), (30, 0.34)]:
        parity = np.where(
            rng.random(NODE_COUNT) < strength, labels, rng.integers(2, size=NODE_COUNT)
        )
        codes = 2 * rng.integers(count // 2, size=NODE_COUNT) + parity
        nodes[f"signal{count}"] = [f"c{code}" for code in codes]
        nodes[f"noise{count}"] = rng.permutation(nodes[f"signal{count}"])
    nodes.assign(label=labels).to_csv(tmp_path / "nodes.csv", index_label="id")
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    dataset = load_dataset(str(tmp_path))
    train = dataset.get_split(0).train

    p_values = pd.Series({"number": pearsonr(nodes["number"][train], labels[train]).pvalue})
    for name in nodes.columns[1:]:
        p_values[name] = chi2_contingency(pd.crosstab(nodes[name][train], labels[train])).pvalue
    is_significant = (
        InformationAnalysis(dataset, selector, 0)
        .build_column_table()
        .set_index("column")["own above chance"]
    )
    assert (p_values < 1e-7).sum() >= 2
    assert is_significant[p_values.index[p_values < 1e-7]].all()
    assert not is_significant[p_values.index[p_values > 0.05]].any()


def test_score_features_omits_accuracy_bound_in_regression():
    table = gfsbench.score_features(make_regression_dataset())
    assert "accuracy bound" not in table
    assert table["own above chance"][:2].all()
