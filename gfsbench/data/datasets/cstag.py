"""The five CS-TAG graphs: their files on the Hugging Face Hub, with the GFS authors' splits."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

import numpy as np

from gfsbench.data.build import build_dataset
from gfsbench.data.dataset import Dataset
from gfsbench.data.datasets.dgl_binary import create_file_error, read_dgl_graph
from gfsbench.data.readers.npz import read_npy
from gfsbench.data.splits import generate_gfs_paper_masks
from gfsbench.errors import InputError, prefix_errors

REPOSITORY = "Sherirto/CSTAG"


def list_cstag_files(name: str, root: Path) -> tuple[str, ...]:
    """Return the paths below `root` of the graph, the labels and the features."""
    title = name.title()
    directory = f"cs-tag/{title}"
    existing = [path.relative_to(root).as_posix() for path in root.glob(f"{directory}/Feature/*")]
    default = f"{directory}/Feature/{title}_roberta_base_512_cls.npy"
    features = choose_feature_file(default, existing)
    return f"{directory}/{title}.pt", f"{directory}/{title}.csv", features


def choose_feature_file(default: str, paths: Collection[str]) -> str:
    """Return the only .npy file of `paths` in the directory of `default`, else `default`."""
    pattern = f"{PurePosixPath(default).parent}/[!.]*.npy"
    matches = [path for path in paths if PurePosixPath(path).match(pattern)]
    return matches[0] if len(matches) == 1 else default


def read_cstag(root: Path, name: str) -> Dataset:
    """Read the CS-TAG dataset `name` from the data directory or staging directory `root`."""
    import pandas as pd

    graph_path, table_path, feature_path = (root / file for file in list_cstag_files(name, root))
    node_count, edges = read_dgl_graph(graph_path)
    try:
        labels = pd.read_csv(table_path, usecols=["label"], dtype=np.int64)["label"].to_numpy()
    except ValueError as error:
        message = f"cannot read an integer column 'label': {error}"
        raise create_file_error(message, table_path) from error
    with prefix_errors(feature_path.name):
        features = read_npy(feature_path, "features")
        if features is None:
            raise InputError("object arrays are not unpickled", code="object_array")
    if not node_count == len(labels) == len(features):
        raise InputError(
            f"the graph has {node_count} nodes, but there are {len(labels)} labels "
            f"and {len(features)} rows of features",
            code="row_count_mismatch",
            details={"nodes": node_count, "labels": len(labels), "features": len(features)},
        )
    return build_dataset(name, features, labels, edges, generate_gfs_paper_masks(node_count))
