"""`link_by`, compared with the dense matrix of equal values."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

import gfsbench
from tests.errors import raises_input_error
from tests.tables import read_for_prediction


def create_table(row_count=120, value_count=25, seed=0):
    generator = np.random.default_rng(seed)
    cards = generator.integers(value_count, size=row_count).astype(float)
    cards[::11] = np.nan
    return pd.DataFrame(
        {
            "label": generator.integers(2, size=row_count),
            "amount": generator.normal(size=row_count),
            "card_id": cards,
            "device": [f"d{code}" for code in generator.integers(40, size=row_count)],
        }
    )


def compute_equality_matrix(column):
    values = column.to_numpy()
    return (values[:, None] == values) & ~np.eye(len(values), dtype=bool)


@pytest.mark.parametrize("is_directed", [False, True])
def test_small_groups_are_cliques_with_one_type_per_key(is_directed):
    table = create_table()
    dataset = gfsbench.load_dataset(table, link_by=["card_id", "device"], directed=is_directed)
    assert (dataset.feature_names, dataset.warnings) == (["amount"], ())
    new_table = create_table(60, seed=1).drop(columns="label")
    for graph, rows in ((dataset, table), (read_for_prediction(dataset, new_table), new_table)):
        expected = [compute_equality_matrix(rows[key]) for key in ("card_id", "device")]
        np.testing.assert_array_equal(graph.adjacency.toarray(), expected[0] | expected[1])
        for index, matrix in enumerate(expected):
            np.testing.assert_array_equal(
                graph.typed_edges.build_adjacency(index).toarray(), matrix
            )


@pytest.mark.parametrize("row_count", [21, 22, 23, 100, 100_000])
def test_large_group_is_connected_with_bounded_degree(row_count):
    table = pd.DataFrame({"label": np.arange(row_count) * 2 // row_count, "host": "h", "x": 1.0})
    adjacency = gfsbench.load_dataset(table, link_by="host").adjacency
    assert set(np.diff(adjacency.indptr)) == {20}
    assert connected_components(adjacency)[0] == 1
    sources, targets = (table["label"].to_numpy()[nodes] for nodes in adjacency.nonzero())
    assert np.mean(sources == targets) == pytest.approx(
        0.5, abs=0.06
    )  # the rows are sorted by label


def test_edges_do_not_depend_on_row_order(tmp_path):
    table = create_table(value_count=2).rename_axis("id").reset_index()
    table.sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)
    (tmp_path / "shuffled.graph.yaml").write_text("link_by: [card_id]\nmax_links: 4")
    shuffled = gfsbench.load_dataset("shuffled.csv")
    order = np.argsort(shuffled.node_ids.astype(int))
    expected = gfsbench.load_dataset(table, link_by="card_id", max_links=4).adjacency
    assert (shuffled.adjacency[order][:, order] != expected).nnz == 0


def test_keys_add_to_an_edge_table_and_keep_makes_a_category():
    table = create_table()
    graph = {"nodes": table, "edges": [(0, 11), (11, 22)]}
    dataset = gfsbench.load_dataset(graph, link_by="card_id", keep="card_id")
    assert dataset.typed_edges.names == ("(edge table)", "same card_id")
    assert dataset.adjacency.nnz == compute_equality_matrix(table["card_id"]).sum() + 4
    assert "card_id=3" in dataset.feature_names


@pytest.mark.parametrize("key", ["label", "cards"])
def test_key_must_be_a_feature_column(key):
    with raises_input_error("unknown_column", key="link_by", column=key):
        gfsbench.load_dataset(create_table(), link_by=key)


@pytest.mark.parametrize("is_csv", [False, True])
def test_named_id_column_takes_precedence_over_unnamed_index(is_csv, tmp_path):
    table = create_table().assign(order_id=[f"t{index}" for index in range(120)])
    source = shuffled = table.sample(frac=1, random_state=0)
    if is_csv:
        shuffled.to_csv(source := tmp_path / "g.csv")
    dataset = gfsbench.load_dataset(source, link_by=["card_id", "device"])
    assert dataset.node_ids.tolist() == shuffled["order_id"].tolist()
    assert dataset.feature_names == ["amount"]


def test_integer_keys_match_with_and_without_a_zero_fraction():
    table = create_table().drop(columns="device")
    spellings = [
        "" if np.isnan(key) else f"{key:.{row % 2}f}" for row, key in enumerate(table["card_id"])
    ]
    dataset = gfsbench.load_dataset(table.assign(card_id=spellings), link_by=["card_id"])
    expected = compute_equality_matrix(table["card_id"])
    np.testing.assert_array_equal(dataset.adjacency.toarray(), expected)
