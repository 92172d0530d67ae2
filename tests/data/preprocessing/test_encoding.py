"""Column encoding preserves every value's meaning in float32."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gfsbench
from gfsbench.data.cache import cache_dataset
from gfsbench.data.encoding.categorical import CategoricalEncoding
from gfsbench.data.encoding.encoder import Encoding
from gfsbench.data.encoding.numeric import NumericEncoding
from gfsbench.data.load import read_dataset
from gfsbench.data.matrix import SparseMatrix, to_dense
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    RING_EDGES,
    X,
    Y,
    get_load_error,
    load_tables,
    make_arrays,
    make_node_table,
    read_for_prediction,
)


@pytest.mark.parametrize(("start", "step"), [(1_700_000_000, 1), (17 * 10**11, 1), (52.5, 1e-7)])
def test_encoding_keeps_close_values_distinct_in_float32(tmp_path, start, step):
    values = start + step * (NODE_INDICES % 7)
    wide = sparse.csr_array(np.column_stack([values, np.zeros((NODE_COUNT, 99))]))
    for column in (
        load_tables(tmp_path, c=values).features[:, 2],
        gfsbench.load_dataset(make_arrays(node_features=values[:, None])).features[:, 0],
        gfsbench.load_dataset(make_arrays(node_features=wide)).features[:, 0],
    ):
        np.testing.assert_allclose((column - column[0]) / step, NODE_INDICES % 7, atol=1e-4)


def test_load_dataset_rejects_ambiguous_decimal_separator(tmp_path):
    counts = np.array(["805", "1.359", "12"])[NODE_INDICES % 3]
    error = get_load_error(tmp_path, c=counts)
    assert (error.code, error.details["value"]) == ("ambiguous_decimal", "1.359")
    text = make_node_table(c=counts)[["id", "label", "c"]]
    for separator, value in (("comma", 1359), ("point", 1.359)):
        graph = load_tables(tmp_path, {"nodes.csv": text}, f"decimal: {separator}")
        assert graph.features[:2, 0].tolist() == pytest.approx([805, value])


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%m/%d/%Y", "%B %d, %Y", "%d-%b-%Y", None],
)
def test_load_dataset_converts_dates_to_seconds(tmp_path, pattern):
    dates = pd.Timestamp("2024-02-20") + pd.to_timedelta(NODE_INDICES % 30, unit="D")
    if pattern:
        graph = load_tables(tmp_path, c=dates.strftime(pattern))
    else:
        graph = load_tables(
            tmp_path, {"nodes.csv": None, "nodes.parquet": make_node_table(c=dates)}
        )
    seconds = graph.features[:, 2]
    assert (seconds - seconds[0]).tolist() == (NODE_INDICES % 30 * 86_400).tolist()


def test_load_dataset_rejects_ambiguous_day_month_order(tmp_path):
    dates = np.array(["01/02/2024", "03/02/2024"])[NODE_INDICES % 2]
    error = get_load_error(tmp_path, c=dates)
    assert error.code == "ambiguous_date"
    assert (
        np.ptp(load_tables(tmp_path, options=error.fixes[0], c=dates).features[:, 2]) == 2 * 86_400
    )


def test_load_dataset_treats_rare_numbers_in_text_as_categories(tmp_path):
    names = np.array([*(f"name {letter}" for letter in "abcdefghijklmnopqrs"), "1984"])
    assert "c=1984" in load_tables(tmp_path, c=names[NODE_INDICES % 20]).feature_names


@pytest.mark.parametrize(
    ("value", "code", "details"),
    [(np.nan, "null_value", {"row": 7}), (np.inf, "non_finite_value", {"node": "7"})],
)
@pytest.mark.parametrize("array_type", [np.asarray, sparse.csr_array])
def test_encoding_reports_location_of_non_finite_value(value, code, details, array_type):
    x = np.column_stack([X, np.zeros((NODE_COUNT, 98))])
    x[7, 1] = value
    with raises_input_error(code, column="1", **details):
        gfsbench.load_dataset(make_arrays(node_features=array_type(x)), impute="none")


WITH_MISSING = np.where(NODE_INDICES % 4 == 0, np.nan, X[:, 0] + 3)
CITY = np.array([f"c{row % 6}" if row < 60 else f"rare{row}" for row in NODE_INDICES])


def test_encoding_imputes_median_with_missing_indicator(tmp_path):
    graph = load_tables(tmp_path, c=WITH_MISSING, d=np.nan)
    assert graph.feature_names == ["a", "b", "c", "c is empty"]
    np.testing.assert_allclose(
        graph.features[:, 2], pd.Series(WITH_MISSING).fillna(np.nanmedian(WITH_MISSING)), 1e-6
    )
    assert graph.features[:, 3].tolist() == np.isnan(WITH_MISSING).tolist()
    assert [warning.partition(":")[0] for warning in graph.warnings[:2]] == ["d", "c"]
    as_array = gfsbench.load_dataset(make_arrays(node_features=np.column_stack([X, WITH_MISSING])))
    assert as_array.checksum == graph.checksum


def test_encoding_groups_infrequent_categories(tmp_path):
    graph = load_tables(tmp_path, city=CITY)
    assert graph.feature_names[2:] == [*(f"city=c{n}" for n in range(6)), "city=(other)"]
    assert graph.features[:, 2:].sum(axis=0).tolist() == [10] * 6 + [60]
    assert (
        len(load_tables(tmp_path, options="max_categories: 66", city=CITY).feature_names) == 2 + 66
    )


@pytest.mark.parametrize("options", [None, "max_categories: 66"])  # dense, and sparse
def test_convert_to_ordinal_restores_missing_values_and_codes(tmp_path, options):
    graph = load_tables(tmp_path, options=options, city=CITY, c=WITH_MISSING)
    encoding = graph.encoding
    table = to_dense(encoding.convert_to_ordinal(graph.matrix))
    np.testing.assert_allclose(table[:, [0, 1, 3]], np.column_stack([X, WITH_MISSING]), rtol=1e-6)
    assert [encoding.categorical[2].output_names[int(code)] for code in table[:60, 2]] == list(
        CITY[:60]
    )
    assert encoding.is_categorical.tolist() == [False, False, True, False]
    columns = [encoding.names[index] for index in encoding.source_column_indices]
    assert columns == [name.split("=")[0].split()[0] for name in graph.feature_names]


def test_refit_encoding_depends_only_on_training_nodes(tmp_path):
    train_nodes = NODE_INDICES[:60]
    graph = load_tables(tmp_path, city=CITY, c=WITH_MISSING)
    changed = load_tables(
        tmp_path,
        city=np.where(NODE_INDICES < 60, CITY, "new"),
        c=np.where(NODE_INDICES < 60, WITH_MISSING, 99),
    )
    copy = read_dataset(str(cache_dataset(graph)))
    first, second, third = (
        dataset.refit_encoding(train_nodes) for dataset in (graph, changed, copy)
    )
    assert first.encoding == second.encoding == third.encoding != graph.encoding
    np.testing.assert_array_equal(first.features[train_nodes], second.features[train_nodes])
    np.testing.assert_array_equal(first.features, third.features)


def test_convert_to_ordinal_preserves_sparsity():
    row_count, sparse_column_count = 2000, 5000
    counts = sparse.random_array(
        (row_count, sparse_column_count), density=1e-3, random_state=0, dtype="f4"
    )
    codes = np.arange(row_count) % 3  # code 2 is in no category
    is_missing = np.arange(row_count) % 7 == 0
    extra = np.column_stack([codes == 0, codes == 1, np.full(row_count, 5), is_missing])
    features = sparse.hstack([counts, sparse.csr_array(extra.astype("f4"))], format="csr")
    encoding = Encoding(
        names=list(map(str, range(sparse_column_count + 2))),
        categorical={sparse_column_count: CategoricalEncoding(["a", "b"])},
        numeric={sparse_column_count + 1: NumericEncoding(fill_value=5, has_indicator=True)},
    )
    table = encoding.convert_to_ordinal(
        SparseMatrix(features, np.zeros(features.shape[1], "f4"))
    ).stored
    assert table.nnz <= counts.nnz + 2 * row_count
    assert (table[:, :sparse_column_count] != counts).nnz == 0
    expected = [np.where(codes < 2, codes, np.nan), np.where(is_missing, np.nan, 5)]
    np.testing.assert_array_equal(table[:, sparse_column_count:].toarray().T, expected)


def test_encoding_loads_field_names_of_format_1():
    stored = {
        "names": ["a", "b"],
        "numbers": {"0": [2.5, True, 1.0, False]},
        "categories": {"1": [["x"], True]},
        "listed": [[0, 1]],
        "left_out": ["id"],
    }
    encoding = Encoding(**stored)
    assert encoding.numeric == {0: NumericEncoding(2.5, has_indicator=True, offset=1.0)}
    assert encoding.categorical == {1: CategoricalEncoding(["x"], has_infrequent=True)}
    assert (encoding.index_list_ranges, encoding.excluded_names) == ([(0, 1)], ["id"])


def test_refitted_encoding_accepts_index_lists_without_the_last_indices():
    def create_graph(tag_count):
        tags = [[index % tag_count] for index in NODE_INDICES]
        nodes = pd.DataFrame({"label": Y, "tags": tags, "region": np.where(X[:, 0] > 0, "a", "b")})
        return {"nodes": nodes, "edges": RING_EDGES}

    dataset = gfsbench.load_dataset(create_graph(7), multi_hot=["tags"])
    actual = read_for_prediction(dataset.refit_encoding(NODE_INDICES[:30]), create_graph(5))
    np.testing.assert_array_equal(actual.features[:, :7], np.eye(7)[NODE_INDICES % 5])
