"""GraphLand's directory layout, with generated data."""

import numpy as np
import pandas as pd
import pytest

import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.data.cache import cache_dataset
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import make_config
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    SUBSET_INDICES,
    X,
    Y,
    get_subsets,
    make_edge_table,
    write_graph_files,
)

SUBSETS_BY_SPLIT = {
    "RL": SUBSET_INDICES,
    "RH": SUBSET_INDICES[::-1],
    "TH": np.roll(SUBSET_INDICES, 7),
}
INFO = """\
dataset_name: small
task: {task}
target_name: y
graph_is_directed: true
numerical_features_names: [order_id, share]
fraction_features_names: [share]
categorical_features_names: [kind]
"""


def write_graphland(path, task="multiclass_classification", targets=Y, index="node_id"):
    def format_table(**columns):
        return pd.DataFrame(columns).to_csv(index_label=index)

    files = {
        "info.yaml": INFO.format(task=task),
        "features.csv": format_table(
            order_id=NODE_INDICES * 3, share=X[:, 0], kind=NODE_INDICES % 4 * 1.0, other=X[:, 1]
        ),
        "targets.csv": format_table(y=targets),
        "edgelist.csv": make_edge_table(),
    }
    for name, subset in SUBSETS_BY_SPLIT.items():
        files[f"split_masks_{name}.csv"] = format_table(
            train=subset == 0, val=subset == 1, test=subset == 2
        )
    return write_graph_files(path, files)


@pytest.mark.parametrize("index", ["node_id", ""])
def test_read_graphland_reads_published_layout(tmp_path, index):
    dataset = gfsbench.load_dataset(
        write_graphland(tmp_path, targets=np.where(NODE_INDICES < 3, np.nan, Y), index=index)
    )
    assert np.array_equal(dataset.labels, np.where(NODE_INDICES < 3, -1, Y))
    assert get_subsets(dataset) == [
        list(range(3, 60)),
        list(range(60, 80)),
        list(range(80, NODE_COUNT)),
    ]
    assert np.array_equal(
        dataset.features[:, :2], np.column_stack([NODE_INDICES * 3, X[:, 0]]).astype("f4")
    )
    assert np.array_equal(dataset.features[:, 2:], np.eye(4)[NODE_INDICES % 4])
    assert (dataset.adjacency.nnz, dataset.links) == (2 * NODE_COUNT, None)
    assert any("other" in warning for warning in dataset.warnings)


@pytest.mark.parametrize("name", SUBSETS_BY_SPLIT)
def test_read_graphland_selects_split_by_name(tmp_path, name):
    dataset = gfsbench.load_dataset(write_graphland(tmp_path), split_name=name.lower())
    assert get_subsets(dataset) == [
        np.flatnonzero(SUBSETS_BY_SPLIT[name] == subset).tolist() for subset in range(3)
    ]


def test_read_graphland_applies_declared_task_and_directed_option(tmp_path):
    dataset = gfsbench.load_dataset(write_graphland(tmp_path, "regression"), directed=True)
    assert np.array_equal(dataset.targets, Y)
    assert dataset.links.nnz == NODE_COUNT


def test_read_graphland_ignores_extra_mask_column(tmp_path):
    expected = gfsbench.load_dataset(path := write_graphland(tmp_path))
    masks = pd.read_csv(tmp_path / "split_masks_RL.csv").assign(remark=X[:, 1])
    write_graph_files(tmp_path, {"split_masks_RL.csv": masks})
    assert gfsbench.load_dataset(path).checksum == expected.checksum


def test_read_graphland_accepts_table_variants(tmp_path):
    expected = gfsbench.load_dataset(path := write_graphland(tmp_path))
    nodes = pd.read_csv(tmp_path / "features.csv", dtype=str)
    ids_last = nodes[[*nodes.columns[1:], "node_id"]].to_csv(index=False)
    write_graph_files(tmp_path, {"features.csv": f"Exported on Monday\n{ids_last}"})
    dataset = gfsbench.load_dataset(path)
    assert dataset.checksum == expected.checksum
    assert any("Exported on Monday" in warning for warning in dataset.warnings)
    write_graph_files(tmp_path, {"edgelist.csv": "source,target\n"})
    assert gfsbench.load_dataset(path).adjacency.nnz == 0


def test_read_graphland_rejects_missing_split_or_file(tmp_path):
    path = write_graphland(tmp_path)
    for name, code in [("THI", "unsupported_split"), ("XX", "unknown_name")]:
        with raises_input_error(code):
            gfsbench.load_dataset(path, split_name=name)
    with raises_input_error("file_not_found", file="targets.csv"):
        gfsbench.load_dataset(write_graph_files(tmp_path, {"targets.csv": None}))


def test_graphland_binary_task_defaults_to_average_precision(tmp_path):
    path = write_graphland(tmp_path / "graph", "binary_classification", Y % 2)
    assert (
        gfsbench.load_dataset(cache_dataset(gfsbench.load_dataset(path))).metric
        == "average_precision"
    )
    options = {"out": tmp_path / "results", "jobs": 1}
    default = gfsbench.train(path, "label-prop", **options).iloc[0]
    by_auc = gfsbench.train(path, "label-prop", metric="roc_auc", **options).iloc[0]
    assert (default["metric"], by_auc["metric"]) == ("average_precision", "roc_auc")
    assert default["test"] == default["test_average_precision"]


def test_run_id_depends_on_effective_metric(tmp_path):
    path = write_graphland(tmp_path, "binary_classification", Y % 2)
    info = DatasetInfo.from_dataset(gfsbench.load_dataset(path))

    def get_id(info, **values):
        return make_config(make_settings({"dataset": path, "model": "gcn"} | values), info).id

    assert get_id(info) == get_id(info, metric="average_precision")
    assert get_id(info) != get_id(info, metric="roc_auc") == get_id(info._replace(metric="roc_auc"))
