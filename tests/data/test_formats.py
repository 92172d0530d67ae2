"""The same graph in every input format gives the same dataset and default settings."""

import gzip
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import gfsbench
from gfsbench.data.cache import cache_dataset
from gfsbench.experiments.cells import expand_suite
from gfsbench.experiments.suite import make_suite
from tests.tables import write_graph_files

SUBSET_NAMES = ("train", "valid", "test")


def make_random_graph(seed):
    """Odd seeds have sparse features. Some nodes have no label, and the last has no edge."""
    rng = np.random.default_rng(seed)
    node_count = int(rng.integers(40, 90))
    labels = rng.permutation(np.arange(node_count) % rng.integers(2, 5)).astype(float)
    if seed % 2:
        x = rng.poisson(0.05, size=(node_count, 70)).astype(float)
    else:
        x = rng.normal(size=(node_count, 3)) * [1, 30_000, 0.01] + [0, 50_000, 0]
        x[:, 0] = x[:, 0] + labels > 0.5
    labels[rng.random(node_count) < 0.1] = np.nan
    edges = rng.integers(node_count - 1, size=(3 * node_count, 2))
    return x, labels, edges, rng.permutation(np.arange(node_count) % 3)


def write_file_formats(directory, x, y, edges, subset_indices):
    ids = np.array([f"{n:03}" for n in range(len(x))])
    masks = {f"{name}_mask": subset_indices == n for n, name in enumerate(SUBSET_NAMES)}
    featureless = pd.DataFrame(
        {"id": ids, "label": y, "split": np.array(SUBSET_NAMES)[subset_indices]}
    )
    columns = pd.DataFrame(x).add_prefix("f")
    nodes, endpoints = (
        featureless.join(columns),
        pd.DataFrame(ids[edges], columns=["source", "target"]),
    )
    rows, feature_indices = x.nonzero()
    entries = pd.DataFrame(
        {"id": ids[rows], "feature": feature_indices, "value": x[rows, feature_indices]}
    )
    entries = pd.concat([entries, entries[:1].assign(feature=x.shape[1] - 1, value=x[rows[0], -1])])
    files_by_format = {
        "csv": {"nodes.csv": nodes},
        "gzip": {"nodes.csv.gz": nodes, "edges.csv": None, "edges.csv.gz": endpoints[::-1]},
        "semicolons": {"nodes.csv": nodes.to_csv(sep=";", decimal=",")},
        "masks": {"nodes.csv": nodes.drop(columns="split").assign(**masks)},
        "lists": {"nodes.parquet": featureless.assign(x=list(x))},
        "packed": {"nodes.csv": featureless.assign(x=[",".join(map(str, row)) for row in x])},
        "side table": {"nodes.csv": featureless, "features.csv": columns.assign(id=ids)[::-1]},
        "entries": {"nodes.csv": featureless, "features.csv": entries.drop_duplicates()},
    }
    for name, files in files_by_format.items():
        yield write_graph_files(directory / name, {"edges.csv": endpoints} | files)

    np.savez(directory / "plain.npz", node_features=x, node_labels=y, edges=edges, **masks)
    yield directory / "plain.npz"
    adjacency = sparse.csr_array((np.ones(len(edges)), edges.T), shape=(len(x), len(x)))
    csr_arrays = {
        f"{name}_{component}": getattr(matrix, component)
        for name, matrix in {"adj": adjacency, "attr": sparse.csr_array(x)}.items()
        for component in ("data", "indices", "indptr", "shape")
    }
    np.savez(directory / "csr.npz", labels=y, **csr_arrays, **masks)
    yield directory / "csr.npz"

    tables = {"raw/node-feat": x, "raw/node-label": y, "raw/edge": edges}
    tables |= {"raw/num-node-list": [len(x)], "raw/num-edge-list": [len(edges)]}
    tables |= {
        f"split/time/{name}": np.flatnonzero(subset_indices == n)
        for n, name in enumerate(SUBSET_NAMES)
    }
    for name, values in tables.items():
        (path := directory / "ogb" / f"{name}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        text = pd.DataFrame(values).to_csv(header=False, index=False)
        path.write_bytes(gzip.compress(text.encode()))
    yield directory / "ogb"


def make_memory_formats(x, y, edges, subset_indices):
    indices = {name: np.flatnonzero(subset_indices == n) for n, name in enumerate(SUBSET_NAMES)}
    yield {"x": sparse.coo_array(x), "y": y, "edge_index": edges.T, "split_idx": indices}
    values = {"x": torch.tensor(x), "y": torch.tensor(y)}
    values |= {
        f"{name}_mask": torch.tensor(subset_indices == n) for n, name in enumerate(SUBSET_NAMES)
    }
    endpoints = torch.tensor(edges.T)
    if find_spec("torch_geometric"):
        from torch_geometric.data import Data, InMemoryDataset

        yield (data := Data(edge_index=endpoints, **values))
        adjacency = torch.sparse_coo_tensor(
            endpoints, torch.ones(len(edges)), (len(x), len(x)), check_invariants=True
        )
        yield Data(adj_t=adjacency.T, **values)
        dataset = InMemoryDataset()
        dataset.data, dataset.slices = dataset.collate([data])
        yield dataset
    if find_spec("dgl"):
        import dgl

        graph = dgl.graph(tuple(endpoints), num_nodes=len(x))
        graph.ndata.update({"feat": values.pop("x"), "label": values.pop("y")} | values)
        yield graph


def get_default_settings(dataset):
    (cell,) = expand_suite(make_suite({}, {"dataset": str(dataset), "model": "gcn"}), {})
    return cell.fixed.model_copy(update={"dataset": ""})


@pytest.mark.parametrize("seed", range(4))
def test_load_dataset_is_identical_across_formats(tmp_path, seed):
    x, y, edges, subset_indices = graph = make_random_graph(seed)
    adjacency = np.zeros((len(x), len(x)))
    adjacency[edges[:, 0], edges[:, 1]] = adjacency[edges[:, 1], edges[:, 0]] = 1
    np.fill_diagonal(adjacency, 0)
    split = [np.flatnonzero((subset_indices == n) & ~np.isnan(y)).tolist() for n in range(3)]

    paths = list(write_file_formats(tmp_path, *graph))
    paths += [
        cache_dataset(gfsbench.load_dataset(source)) for source in make_memory_formats(*graph)
    ]
    checksums = set()
    for path in paths:
        dataset = gfsbench.load_dataset(path)
        np.testing.assert_array_equal(dataset.features, x.astype("f4"), str(path))
        np.testing.assert_array_equal(dataset.labels, np.nan_to_num(y, nan=-1), str(path))
        np.testing.assert_array_equal(dataset.adjacency.toarray(), adjacency, str(path))
        assert [[nodes.tolist() for nodes in split_nodes] for split_nodes in dataset.splits] == [
            split
        ], path
        assert get_default_settings(path) == get_default_settings(paths[0]), path
        checksums.add(dataset.checksum)
    assert len(checksums) == 1


def test_train_scales_large_features_in_every_format(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    flag = np.where(rng.random(400) < 0.95, y, 1 - y)
    x = np.column_stack([flag, rng.normal(50_000, 20_000, 400)])
    arrays = {"node_features": x, "node_labels": y, "edges": rng.integers(400, size=(800, 2))}
    np.savez(tmp_path / "g.npz", **arrays)
    nodes = pd.DataFrame({"id": range(400), "label": y, "flag": flag, "income": x[:, 1]})
    edges = pd.DataFrame(arrays["edges"], columns=["source", "target"])
    directory = write_graph_files(tmp_path / "g", {"nodes.csv": nodes, "edges.csv": edges})
    settings = {"hidden": 8, "epochs": 30, "lr": 0.01, "splits": 1, "jobs": 1, "force": True}
    scores = [
        gfsbench.train(source, "mlp", out=tmp_path / "out", **settings)["test"].item()
        for source in (directory, tmp_path / "g.npz", arrays)
    ]
    assert scores[0] == scores[1] == scores[2] > 85


def test_cached_named_dataset_keeps_default_scaling():
    copy = cache_dataset(gfsbench.load_dataset("synthetic", nodes=100))
    assert (
        get_default_settings(copy).normalize
        == get_default_settings("synthetic").normalize
        == "global"
    )
