"""The properties of a dataset that planning needs, without its arrays."""

from typing import NamedTuple

import numpy as np

from gfsbench.config.memory import compute_neighbor_degree
from gfsbench.config.metrics import DEFAULT_METRICS, TaskName
from gfsbench.data.dataset import Dataset
from gfsbench.data.matrix import FeatureMatrix, SparseMatrix, is_sparse_efficient
from gfsbench.data.preprocessing.default_scaling import get_robust_scaling_notes, has_mixed_scales
from gfsbench.data.preprocessing.encoding_checksum import (
    compute_encoding_checksum,
    compute_refit_checksum,
)
from gfsbench.data.preprocessing.untrained_features import has_untrained_features


class DatasetInfo(NamedTuple):
    checksum: str
    node_count: int
    edge_count: int
    feature_count: int
    split_count: int
    task_name: TaskName
    metric: str
    density: float  # the fraction of nonzero feature values
    needs_robust_scaling: bool = False
    output_count: int = 1  # a model's outputs
    aggregate_count: int = 3  # neighbour aggregates per feature, for trees
    unlabelled_checksum: str = ""
    has_mixed_scales: bool = False
    encoding_checksum: str = ""
    refit_checksum: str = ""
    has_untrained_node_features: bool = False  # for a graph-free network
    has_untrained_graph_features: bool = False  # for any other model
    is_time_split: bool = False
    train_count: int = 1  # of the first split
    has_sparse_features: bool = False  # on the first split's training nodes
    neighbor_degree: float = 0.0  # see `GraphSizes`
    times_checksum: str = ""
    has_text: bool = False
    val_count: int = 1  # of the first split

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> "DatasetInfo":
        matrix = dataset.matrix
        node_count, feature_count = matrix.shape
        return cls(
            checksum=dataset.checksum,
            node_count=node_count,
            edge_count=dataset.adjacency.nnz // 2,
            feature_count=feature_count,
            split_count=len(dataset.splits),
            task_name=dataset.task_name,
            metric=dataset.metric,
            train_count=len(dataset.get_split(0).train),
            val_count=len(dataset.get_split(0).val),
            neighbor_degree=compute_neighbor_degree(np.diff(dataset.adjacency.indptr)),
            is_time_split=dataset.is_time_split,
            has_sparse_features=_has_sparse_features(dataset),
            density=_count_nonzero(matrix) / (node_count * feature_count),
            unlabelled_checksum=dataset.unlabelled_checksum,
            has_text=bool(dataset.encoding.text),
            times_checksum=dataset.times_checksum,
            encoding_checksum=compute_encoding_checksum(dataset),
            refit_checksum=compute_refit_checksum(dataset),
            has_untrained_node_features=has_untrained_features(dataset, is_graph_free=True),
            has_untrained_graph_features=has_untrained_features(dataset, is_graph_free=False),
            needs_robust_scaling=bool(get_robust_scaling_notes(dataset)),
            has_mixed_scales=has_mixed_scales(dataset),
            output_count=_count_outputs(len(dataset.get_training_classes(0))),
            aggregate_count=(4 if dataset.is_weighted else 3) * (2 if dataset.is_directed else 1),
        )

    @classmethod
    def from_sizes(
        cls,
        checksum: str,
        node_count: int,
        edge_count: int,
        feature_count: int,
        class_count: int,
        density: float,
    ) -> "DatasetInfo":
        """Return the info of a dataset with ten splits, of which only the sizes are known."""
        task: TaskName = "binary" if class_count == 2 else "multiclass"
        metric, output_count = DEFAULT_METRICS[task], _count_outputs(class_count)
        nonzero_count = round(density * node_count * feature_count)
        return cls(
            checksum,
            node_count,
            edge_count,
            feature_count,
            10,
            task,
            metric,
            density,
            output_count=output_count,
            train_count=max(1, node_count // 2),
            val_count=max(1, node_count // 4),
            neighbor_degree=2 * edge_count / node_count,
            has_sparse_features=is_sparse_efficient(nonzero_count, (node_count, feature_count)),
        )


def _has_sparse_features(dataset: Dataset) -> bool:
    """Return whether the first split's training rows are sparse, apart from one-hot encoding."""
    train_rows = dataset.matrix.take(dataset.get_split(0).train, axis=0)
    columns = dataset.encoding.convert_to_ordinal(train_rows)
    return is_sparse_efficient(_count_nonzero(columns), columns.shape)


def _count_nonzero(matrix: FeatureMatrix) -> int:
    return int(matrix.stored.nnz if isinstance(matrix, SparseMatrix) else np.count_nonzero(matrix))


def _count_outputs(class_count: int) -> int:
    return class_count if class_count > 2 else 1
