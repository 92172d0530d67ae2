"""Regression targets in every input format."""

import numpy as np
import pytest

import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.data.cache import cache_dataset
from gfsbench.data.load import read_dataset
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import make_config
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    X,
    Y,
    get_load_error,
    load_tables,
    make_arrays,
    make_node_table,
)

PRICE = np.random.default_rng(2).lognormal(size=NODE_COUNT).round(3)


def create_labels(*prefix):
    return [*prefix, *map(str, PRICE[len(prefix) :])]


def test_load_dataset_infers_regression_in_every_input_format(tmp_path):
    prices = np.where(NODE_INDICES < 5, np.nan, PRICE)
    graph = load_tables(tmp_path / "csv", label=prices)
    assert (graph.task, graph.metric) == ("regression", "r2")
    assert np.array_equal(graph.targets, prices, equal_nan=True)
    assert np.array_equal(graph.labels, prices, equal_nan=True)
    assert sorted(np.concatenate(graph.splits[3])) == list(range(5, NODE_COUNT))

    np.savez(tmp_path / "g.npz", **make_arrays(node_labels=prices[:, None]))
    commas = make_node_table(label=prices).to_csv(sep=";", decimal=",", index=False)
    equivalents = [
        read_dataset(str(tmp_path / "g.npz")),
        gfsbench.load_dataset(make_arrays(node_labels=prices.astype(str))),
        load_tables(
            tmp_path / "pq", {"nodes.csv": None, "nodes.parquet": make_node_table(label=prices)}
        ),
        load_tables(tmp_path / "de", {"nodes.csv": commas}, options="decimal: comma"),
        read_dataset(str(cache_dataset(graph))),
    ]
    assert {other.checksum for other in equivalents} == {graph.checksum}
    assert load_tables(tmp_path / "csv", label=prices + 1).checksum != graph.checksum


def test_load_dataset_suggests_regression_for_counts(tmp_path):
    counts = np.where(NODE_INDICES == 7, 999, np.random.default_rng(3).integers(0, 700, NODE_COUNT))
    assert (fix := get_load_error(tmp_path, label=counts).fixes[0]) == {"task": "regression"}
    assert np.array_equal(load_tables(tmp_path, options=fix, label=counts).targets, counts)


def test_task_option_overrides_inferred_task(tmp_path):
    assert np.array_equal(load_tables(tmp_path, options="task: regression").targets, Y)
    assert len(load_tables(tmp_path, options="task: classification", label=Y / 4).classes) == 3


def test_task_setting_overrides_option_without_changing_run_id(tmp_path):
    load_tables(tmp_path, options="task: classification")

    def create_config(**values):
        settings = make_settings({"dataset": str(tmp_path), "model": "mlp", **values})
        return make_config(settings, DatasetInfo.from_dataset(read_dataset(settings.dataset_spec)))

    assert create_config(task="classification").id == create_config().id
    assert create_config(task="regression").info.metric == "r2"
    with raises_input_error("unused_key"):
        gfsbench.load_dataset("synthetic", nodes=50, task="regression")


def test_load_dataset_reports_missing_target_tokens(tmp_path):
    graph = load_tables(tmp_path, label=create_labels("NA", "?", ""))
    assert np.flatnonzero(np.isnan(graph.targets)).tolist() == [0, 1, 2]
    assert any("NA, ?" in warning for warning in graph.warnings)


@pytest.mark.parametrize("sentinel", ["-1", "-999.0", "9999"])
def test_load_dataset_rejects_undeclared_sentinel_target(tmp_path, sentinel):
    fix = get_load_error(tmp_path, label=create_labels(sentinel)).fixes[0]
    assert np.isnan(load_tables(tmp_path, options=fix, label=create_labels(sentinel)).targets[0])
    unchanged = load_tables(tmp_path, options="unlabelled: []", label=create_labels(sentinel))
    assert unchanged.targets[0] == float(sentinel)


def test_load_dataset_rejects_typo_in_numeric_targets(tmp_path):
    labels = ["1.5x", *(NODE_INDICES[1:] % 30 + 0.5)]
    with raises_input_error("ambiguous_task", value="1.5x"):
        load_tables(tmp_path, label=labels)


def test_load_dataset_keeps_minus_one_among_signed_targets(tmp_path):
    assert load_tables(tmp_path, label=create_labels("-1", "-0.5")).targets[0] == -1


@pytest.mark.parametrize("cell", ["inf", "1e99", "soon", "1,234"])
def test_load_dataset_reports_line_of_invalid_target(tmp_path, cell):
    error = get_load_error(tmp_path, options="task: regression", label=create_labels("0.5", cell))
    assert "line 3" in str(error)


@pytest.mark.parametrize("options", [None, "task: regression"])
@pytest.mark.parametrize(("pattern", "scale"), [("${}", 1), ("{} €", 1), ("£{}", 1), ("{}%", 0.01)])
def test_load_dataset_reads_labels_with_unit_as_numbers(tmp_path, pattern, scale, options):
    labels = ["NA", *map(pattern.format, PRICE[1:])]
    graph = load_tables(tmp_path, options=options, label=labels)
    np.testing.assert_allclose(graph.labels, [np.nan, *(scale * PRICE[1:])])


@pytest.mark.parametrize("leak", [PRICE, -np.log(PRICE), (PRICE * 100).round()])
def test_leak_check_rejects_monotonic_function_of_target(tmp_path, leak):
    assert get_load_error(tmp_path, label=PRICE, c=leak).fixes[0] == {"ignore": ["c"]}
    with raises_input_error("label_leak", column="2"):
        gfsbench.load_dataset(
            make_arrays(node_labels=PRICE, node_features=np.column_stack([X, leak]))
        )


def test_leak_check_accepts_noisy_predictor(tmp_path):
    assert "c" in load_tables(tmp_path, label=PRICE, c=PRICE + X[:, 0] / 10).feature_names
