"""`Dataset`: a graph with features, labels and splits. `data.build` constructs it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.config.metrics import DEFAULT_METRICS, TaskName
from gfsbench.data.checksum import (
    compute_checksum,
    compute_splits_checksum,
    extend_with_edge_types,
    extend_with_links,
    extend_with_targets,
    extend_with_task,
)
from gfsbench.data.diagnostics import LoadDiagnostics
from gfsbench.data.encoding.constant_features import (
    find_constant_features,
    set_constant_features,
)
from gfsbench.data.encoding.encoder import Encoding, RawColumns
from gfsbench.data.encoding.structural import compute_structural_features, has_structural_features
from gfsbench.data.matrix import FeatureMatrix, stack_blocks, to_dense, to_feature_matrix
from gfsbench.data.raw import Column, ColumnBlock, get_column_names
from gfsbench.data.read_options import ReadOptions
from gfsbench.data.schema import SourceSchema
from gfsbench.data.splits import SUBSET_NAMES, Split, generate_stratified_splits
from gfsbench.data.typed_edges import TypedEdges
from gfsbench.errors import InputError
from gfsbench.utils.console import format_count

_POSITIVE_NAME = re.compile(r"1(\.0+)?|true|yes", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A graph with N nodes and M features, for node classification or regression.

    Attributes:
        matrix: [N, M], the unscaled features, dense or sparse.
        labels: [N]. Class indices, with -1 for an unlabelled node. In regression, the float64
            targets, with NaN for an unlabelled node.
        task_name: Inferred from the training labels only.
        adjacency: [N, N], symmetric and binary, without self-loops.
        splits: The labelled nodes of each split.
        class_names: [C], the source label of each class index.
        node_ids: [N], the source ID of each node.
        notes: All messages from loading.
        warnings: The `notes` that report dropped or modified data.
        is_builtin: Whether gfsbench provides the dataset, which then keeps its paper's scaling.
        declared_metric: The default metric of the source's benchmark.
        links: [N, N] float32, only for a weighted or directed graph. `links[target, source]` is
            the edge weight, or 1 if unweighted. It is symmetric unless `is_directed`.
        typed_edges: The edges by type, if the source has types. `adjacency` and `links` are then
            the union of all types.
        unlabelled_splits: The unlabelled nodes of each split, if any of them is held out.
        positive_class: If set, `get_positive_class` returns it, whatever the training labels.
        times: [N] under a `time` split: the rank of each node's time. Equal times have equal ranks.
        read_options, schema: The options and the inferred formats that parsed the source.
        fitted_encoding: The encoding from loading. Read `encoding` instead.
        raw_columns: The source values of the columns that `fitted_encoding` changed.
    """

    name: str
    matrix: FeatureMatrix
    labels: NDArray
    task_name: TaskName
    adjacency: sparse.csr_array
    splits: tuple[Split, ...]
    feature_names: Sequence[str]
    class_names: NDArray
    node_ids: NDArray
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    is_builtin: bool = False
    declared_metric: str | None = None
    links: sparse.csr_array | None = None
    is_weighted: bool = False
    is_directed: bool = False
    typed_edges: TypedEdges | None = None
    unlabelled_splits: tuple[Split, ...] = ()
    positive_class: int | None = None
    times: NDArray[np.int64] | None = None
    read_options: ReadOptions = field(default_factory=ReadOptions)
    schema: SourceSchema = field(default_factory=SourceSchema)
    fitted_encoding: Encoding | None = None
    raw_columns: RawColumns = field(default_factory=dict)

    @cached_property
    def features(self) -> NDArray[np.float32]:
        """[N, M]: `matrix` as a dense array, for user code."""
        return to_dense(self.matrix)

    @cached_property
    def encoding(self) -> Encoding:
        """The mapping from source columns to features, or the identity if they were replaced."""
        names = list(self.feature_names)
        if self.fitted_encoding and self.fitted_encoding.feature_names == names:
            return self.fitted_encoding
        return Encoding(names=names)

    def get_raw_columns(self) -> RawColumns:
        """Return the source values of the columns that `encoding` changes."""
        return self.raw_columns if self.encoding is self.fitted_encoding else {}

    def decode_columns(self) -> list[Column | ColumnBlock]:
        """Return the source columns, with their categories and missing values."""
        return self.encoding.inverse_transform(self.matrix, self.get_raw_columns())

    def refit_encoding(self, nodes: NDArray[np.int64]) -> "Dataset":
        """Return a copy with the encoding and the constant features fitted on `nodes`."""
        if has_structural_features(self.feature_names):  # each subgraph computes its own
            return self
        dataset = self._get_reencoded_dataset(nodes)
        if self.is_builtin:  # the published features are preserved
            return dataset
        constants = find_constant_features(dataset.matrix, nodes)
        return replace(dataset, matrix=set_constant_features(dataset.matrix, constants))

    def refit_text(self, split: int) -> "Dataset":
        """Return the dataset with its TF-IDF fitted on the training nodes of `split`.

        Loading fits it on those of split 0. The other columns keep their encoding.
        """
        return self._fit_text(split) if split else self

    def update_structural_features(self) -> "Dataset":
        """Return the dataset with its structural features, if any, computed from its own edges."""
        if not has_structural_features(self.feature_names):
            return self
        block = compute_structural_features(
            self.adjacency, self.links, self.is_weighted, self.is_directed
        )
        # A transform may have appended features, or made the edges directed or weighted.
        matrix, names = self.features.copy(), list(self.feature_names)
        for name, values in zip(block.names, block.values.T, strict=True):
            if name in names:
                matrix[:, names.index(name)] = values
        return replace(self, matrix=to_feature_matrix(matrix))

    def generate_random_splits(self) -> "Dataset":
        """Return a copy with ten stratified 50/25/25 splits of the nodes of `classes`."""
        labels = np.where(np.isin(self.class_indices, self.classes), self.class_indices, -1)
        return replace(
            self,
            splits=generate_stratified_splits(labels),
            unlabelled_splits=(),
            times=None,
            read_options=self.read_options.model_copy(update={"time": None}),
        )._fit_text(0)

    def _fit_text(self, split: int) -> "Dataset":
        if not self.encoding.text:
            return self
        diagnostics, train = LoadDiagnostics(self.read_options), self.get_split(split).train
        encoding = self.encoding.refit_text(self.raw_columns, train, diagnostics)
        return self._apply_encoding(encoding, self.decode_columns(), diagnostics)

    @cached_property
    def _reencoded_datasets(self) -> dict[bytes, "Dataset"]:
        """The last result of `_get_reencoded_dataset`, by the bytes of its `nodes`."""
        return {}

    def _get_reencoded_dataset(self, nodes: NDArray[np.int64]) -> "Dataset":
        """Return `_reencode_columns(nodes)`. With text, consecutive runs on one split share it."""
        if not self.encoding.text:
            return self._reencode_columns(nodes)
        if (key := nodes.tobytes()) not in self._reencoded_datasets:
            self._reencoded_datasets.clear()
            self._reencoded_datasets[key] = self._reencode_columns(nodes)
        return self._reencoded_datasets[key]

    def _reencode_columns(self, nodes: NDArray[np.int64]) -> "Dataset":
        if not self.encoding.numeric and not self.encoding.categorical and not self.encoding.text:
            return self
        diagnostics, columns = LoadDiagnostics(self.read_options), self.decode_columns()
        train_columns = [item.take_rows(nodes) for item in columns]
        encoding = Encoding.fit(train_columns, diagnostics)
        source_names = {*self.encoding.excluded_names, *get_column_names(columns)}
        encoding.excluded_names = sorted(source_names - set(encoding.names))
        if not encoding.names:
            raise InputError(
                f"{self.name}: with inductive=true, no column has a value on the training graph",
                code="no_training_features",
                fixes=[{"inductive": False}],
            )
        train_blocks, _ = encoding.transform(train_columns, self.node_ids[nodes], diagnostics)
        encoding = encoding.fit_medians(stack_blocks(train_blocks))
        return self._apply_encoding(encoding, columns, diagnostics)

    def _apply_encoding(
        self, encoding: Encoding, columns: list[Column | ColumnBlock], diagnostics: LoadDiagnostics
    ) -> "Dataset":
        blocks, raw_columns = encoding.transform(columns, self.node_ids, diagnostics)
        diagnostics.raise_errors()
        return replace(
            self,
            matrix=stack_blocks(blocks),
            feature_names=encoding.feature_names,
            fitted_encoding=encoding,
            raw_columns=raw_columns,
        )

    @property
    def targets(self) -> NDArray[np.float64] | None:
        """`labels` in regression, otherwise None."""
        return self.labels if self.task_name == "regression" else None

    @property
    def class_indices(self) -> NDArray[np.int64]:
        """[N], with -1 for an unlabelled node. In regression, every labelled node has index 0."""
        return self.labels if self.targets is None else np.where(np.isnan(self.labels), -1, 0)

    @cached_property
    def classes(self) -> NDArray[np.int64]:
        """The classes in any subset of any split. No model may depend on them."""
        in_splits = np.zeros(len(self.labels), dtype=bool)
        for split in self.splits:
            in_splits[np.concatenate(split)] = True
        return np.unique(self.class_indices[in_splits])

    def get_training_classes(self, split: int) -> NDArray[np.int64]:
        """Return the ascending indices of the classes with a training node in `split`."""
        return np.unique(self.class_indices[self.splits[split].train])

    def get_positive_class(self, split: int) -> int:
        """Return the index of a binary task's positive class, from `split`'s training labels."""
        if self.positive_class is not None:
            return self.positive_class
        return choose_positive_class(self.class_names, self.labels[self.get_split(split).train])

    @property
    def task(self) -> str:
        """`classification` or `regression`."""
        return "regression" if self.task_name == "regression" else "classification"

    @property
    def metric(self) -> str:
        """The default metric."""
        return self.declared_metric or DEFAULT_METRICS[self.task_name]

    @property
    def is_time_split(self) -> bool:
        """Whether the key `time` defines the split. Runs are then inductive by default."""
        return bool(self.read_options.time)

    @cached_property
    def checksum(self) -> str:
        """The content hash. It is independent of the file name, file format and edge order."""
        checksum = compute_checksum(self.matrix, self.class_indices, self.adjacency, self.splits)
        if self.targets is not None:
            checksum = extend_with_targets(checksum, self.targets)
        elif self._has_nonstandard_task():
            checksum = extend_with_task(checksum, self.task_name)
        if self.links is not None:
            checksum = extend_with_links(checksum, self.links, self.is_weighted, self.is_directed)
        if self.typed_edges is not None:
            checksum = extend_with_edge_types(checksum, self.typed_edges)
        return checksum

    def _has_nonstandard_task(self) -> bool:
        """Return whether the task or a positive class differs from what all labels imply.

        Only then does the checksum include the task, so that other run ids are unaffected.
        """
        if self.task_name != ("binary" if len(self.classes) == 2 else "multiclass"):
            return True
        if self.task_name != "binary":
            return False
        split_labels = self.labels[np.isin(self.labels, self.classes)]
        overall_class = choose_positive_class(self.class_names, split_labels)
        splits = [index for index, split in enumerate(self.splits) if len(split.train)]
        return any(self.get_positive_class(index) != overall_class for index in splits)

    @cached_property
    def unlabelled_checksum(self) -> str:
        """The hash of `unlabelled_splits`, which only inductive runs read."""
        return compute_splits_checksum(self.unlabelled_splits)

    @cached_property
    def times_checksum(self) -> str:
        """The hash of `times`, which only models that read labels use. Empty without times."""
        return "" if self.times is None else hashlib.sha256(self.times.tobytes()).hexdigest()

    def get_split(self, index: int) -> Split:
        """Return split `index`, which must have a labelled training node."""
        if not 0 <= index < len(self.splits):
            raise InputError(
                f"split {index} is out of range: {self.name} has "
                f"{format_count(len(self.splits), 'split')}, indexed from 0",
                code="split_out_of_range",
                details={"split": index, "split_count": len(self.splits)},
            )
        if not len(self.splits[index].train):
            raise InputError(
                f"{self.name}: split {index}: the train subset has no labelled node",
                code="empty_subset",
                details={"split": index, "subset": "train"},
            )
        return self.splits[index]

    def check_scorable(self, index: int) -> None:
        """Raise unless each subset of split `index` has the labels that the task needs."""
        split, classes = self.get_split(index), self.get_training_classes(index)
        for subset, nodes in zip(SUBSET_NAMES, split, strict=True):
            location = f"{self.name}: split {index}: the {subset} subset"
            details = {"split": index, "subset": subset}
            if not len(nodes):
                raise InputError(
                    f"{location} has no labelled node. Provide train, validation and test nodes, "
                    "or omit all three to generate 10 splits",
                    code="empty_subset",
                    details=details,
                )
            if self.task_name == "binary" and np.isin(classes, self.labels[nodes]).sum() < 2:
                raise InputError(
                    f"{location} has only one class; binary classification needs both",
                    code="single_class_subset",
                    details=details,
                )
            if self.targets is not None and subset != "train" and np.ptp(self.targets[nodes]) == 0:
                raise InputError(
                    f"{location} has a constant target; R² needs at least 2 distinct values",
                    code="constant_target_subset",
                    details=details,
                )


def choose_positive_class(class_names: NDArray, labels: NDArray[np.int64]) -> int:
    """Return the class named 1, true or yes; else the rarer one, or the second on a tie.

    Args:
        class_names: [C].
        labels: [n], class indices with two distinct values.
    """
    classes, counts = np.unique(labels, return_counts=True)
    for index in classes[::-1]:
        if _POSITIVE_NAME.fullmatch(str(class_names[index])):
            return int(index)
    return int(classes[0] if counts[0] < counts[-1] else classes[-1])
