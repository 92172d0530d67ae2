"""Gradient-boosted trees (LightGBM) on a node's columns."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit
from threadpoolctl import threadpool_limits

from gfsbench.data.encoding.categorical import MAX_LOW_CARDINALITY
from gfsbench.data.matrix import SparseMatrix
from gfsbench.data.splits import derive_run_seed
from gfsbench.estimators.result import History
from gfsbench.estimators.tabular.array_text import decode_arrays, encode_arrays
from gfsbench.estimators.tabular.base import TabularEstimator
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.projection import FeatureProjection
from gfsbench.loaders.graph_data import GraphData
from gfsbench.tasks.base import NodeIndices, Task
from gfsbench.training.context import FitContext
from gfsbench.utils.arrays import Array, torch
from gfsbench.utils.machine import get_core_count

Table: TypeAlias = NDArray[np.float32] | sparse.csr_matrix

_FIXED_PARAMETERS = {
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "cat_smooth": 1,  # LightGBM never splits off a category with fewer training rows than this
    "max_cat_threshold": 128,
}
_BIN_SAMPLE_SIZE = 50_000  # rows from which the bins of a dense column are computed
_DEFAULT_MIN_BIN_SIZE = 3  # LightGBM's; it treats a category with fewer training rows as missing
_CHUNK_ROW_COUNT = 2**18  # rows of a dense table that are built at once
_WIDE_COLUMN_COUNT = 512  # a multiclass table with more columns gets fewer bins
# On fewer validation nodes, an underfitted early round often has the best score by chance.
_SMALL_VALIDATION_COUNT = 100
_SMALL_VALIDATION_MIN_ROUNDS = 50
_MIN_SPARSE_LEAF_SIZE = 5  # rarely nonzero columns do not reduce the leaf size below this


class _BoostingResult(NamedTuple):
    sort_key: tuple[float, float]  # the signed validation score and the negated loss, by priority
    trees: str  # in LightGBM's text format
    history: History


class BoostedTrees(TabularEstimator):
    """Boosted trees on the source's columns: unscaled, with missing values and categories.

    An epoch is a boosting round. The model keeps the rounds up to the best validation score.
    With `components`, the components of a `FeatureProjection` are further columns.
    """

    _booster: lightgbm.Booster

    def iter_chunks(
        self, data: GraphData, nodes: NodeIndices, is_training: bool
    ) -> Iterator[list[FeatureBlock]]:
        dataset, encoding = data.dataset, data.dataset.encoding
        categorical_indices = np.flatnonzero(encoding.is_categorical).tolist()
        for rows in self.list_chunk_slices(data, nodes):
            table = encoding.convert_to_ordinal(dataset.matrix.take(nodes[rows], axis=0))
            values = table.stored if isinstance(table, SparseMatrix) else table
            blocks = [FeatureBlock(encoding.ordinal_names, values, categorical_indices)]
            if self.projection and len(self.projection.projected):
                names, values, _ = self.projection.transform(dataset, nodes[rows])
                kept_count = len(self.projection.kept)
                blocks.append(FeatureBlock(names[kept_count:], values[:, kept_count:]))
            yield blocks

    def list_chunk_slices(self, data: GraphData, nodes: NodeIndices) -> list[slice]:
        """Return the chunks of `nodes`. LightGBM accepts only a dense table in several."""
        is_sparse = isinstance(data.dataset.matrix, SparseMatrix)
        size = len(nodes) if is_sparse else _CHUNK_ROW_COUNT
        return [slice(start, start + size) for start in range(0, len(nodes), size)]

    def fit(self, data: GraphData, task: Task, context: FitContext) -> History:
        """Fit the trees, once for each candidate bin size, and keep the best on validation."""
        self.task, self._thread_count = task, context.thread_count
        if component_count := self.settings.method_params["components"]:
            with threadpool_limits(context.thread_count, "blas"):
                self.projection = FeatureProjection.fit(data.dataset, component_count)
        results = [self._run_boosting(data, context, size) for size in self._list_bin_sizes(data)]
        best = max(results, key=lambda result: result.sort_key)
        self._booster = lightgbm.Booster(model_str=best.trees)
        return best.history

    def _list_bin_sizes(self, data: GraphData) -> list[int]:
        """Return the candidates for `min_data_in_bin`.

        With 1, trees can split on the rarest categories of a high-cardinality column. That is
        necessary if they are informative, and overfits if they are not.
        """
        encoding = data.dataset.encoding
        for index, categorical in encoding.categorical.items():
            if len(categorical.categories) <= MAX_LOW_CARDINALITY:
                continue
            matrix = data.dataset.matrix
            features = matrix.stored if isinstance(matrix, SparseMatrix) else matrix
            one_hot = features[:, slice(*encoding.offsets[index : index + 2])]
            counts = one_hot[self.task.subsets.train].sum(axis=0)
            if ((counts > 0) & (counts < _DEFAULT_MIN_BIN_SIZE)).any():
                return [_DEFAULT_MIN_BIN_SIZE, 1]
        return [_DEFAULT_MIN_BIN_SIZE]

    def _run_boosting(
        self, data: GraphData, context: FitContext, min_bin_size: int
    ) -> _BoostingResult:
        """Boost until the validation score has not improved for `patience` rounds.

        A classification metric is a step function that can be flat while the model improves. So
        the validation loss breaks its ties, and a new lowest loss also counts as an improvement.
        """
        booster = self._create_booster(data, context.thread_count, min_bin_size)
        score_validation = self.task.make_epoch_scorer(None)
        metric = self.task.metric
        is_classification = data.dataset.task != "regression"

        is_noisy = is_classification and len(self.task.subsets.val) < _SMALL_VALIDATION_COUNT
        min_round_count = _SMALL_VALIDATION_MIN_ROUNDS if is_noisy else 1

        def evaluate_round(predictions: NDArray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            score = score_validation(self._convert_to_outputs(predictions)).item()
            return metric.name, score, metric.higher_is_better

        train_losses: list[float] = []
        val_scores: list[float] = []
        best_sort_key, lowest_val_loss = (-np.inf, -np.inf), np.inf
        best_epoch = best_round_count = last_improvement = 1
        for epoch in range(1, self.settings.epochs + 1):
            booster.update()  # adds no tree if it finds no split
            val_loss, val_score = (
                float(result[2]) for result in booster.eval_valid(evaluate_round)
            )
            train_losses.append(float(booster.eval_train()[0][2]))
            val_scores.append(val_score)
            sort_key = metric.to_signed_score(val_score), -val_loss
            if self.settings.method_params["best_round_by"] == "loss":
                sort_key = sort_key[::-1]
            if sort_key > best_sort_key or epoch <= min_round_count:
                best_sort_key, best_round_count = sort_key, booster.current_iteration()
                best_epoch = last_improvement = epoch
            if is_classification and val_loss < lowest_val_loss:
                lowest_val_loss, last_improvement = val_loss, epoch
            context.on_epoch(epoch)
            if epoch - last_improvement == self.settings.patience:
                break

        trees = booster.model_to_string(num_iteration=best_round_count)
        leaf_count = sum(map(int, re.findall(r"^Tree=\d+\nnum_leaves=(\d+)$", trees, re.MULTILINE)))
        history = History(train_losses, val_scores, best_epoch, parameter_count=leaf_count)
        return _BoostingResult(best_sort_key, trees, history)

    def predict(self, data: GraphData, nodes: NodeIndices) -> Array:
        options: dict[str, Any] = {"raw_score": True, "num_threads": self._thread_count}
        chunks = [
            self._booster.predict(_concatenate_columns(blocks), **options)
            for blocks in self.iter_chunks(data, nodes, is_training=False)
        ]
        outputs = self.task.inverse_scaling.apply(np.concatenate(chunks).reshape(len(nodes), -1))
        return outputs if data.device is None else torch.from_numpy(outputs)

    def save(self) -> dict[str, Any]:
        """Return the trees in LightGBM's text format, and the exact name of each input column."""
        checkpoint = {
            "trees": self._booster.model_to_string(),
            "feature_names": self._feature_names,
        }
        if self.projection:
            checkpoint["projection"] = encode_arrays(self.projection._asdict())
        return checkpoint

    def load(self, data: GraphData, task: Task, checkpoint: Mapping[str, Any]) -> None:
        self.task, self._thread_count = task, get_core_count()
        _limit_threads_on_macos()
        self._booster = lightgbm.Booster(model_str=checkpoint["trees"])
        if self.settings.method_params["components"]:
            self.projection = FeatureProjection(**decode_arrays(checkpoint["projection"]))

    def _build_tables(self, data: GraphData, nodes: NodeIndices, is_training: bool) -> list[Table]:
        """Return the table of each chunk of `nodes`, and record the names and kinds of columns."""
        tables = []
        for blocks in self.iter_chunks(data, nodes, is_training):
            tables.append(_concatenate_columns(blocks))
            self._feature_names: list[str] = []
            self._categorical_indices: list[int] = []
            for block in blocks:
                offset = len(self._feature_names)
                self._categorical_indices += [offset + index for index in block.categorical_indices]
                self._feature_names += map(str, block.names)
        return tables

    def _create_booster(
        self, data: GraphData, thread_count: int, min_bin_size: int
    ) -> lightgbm.Booster:
        """Return an untrained booster with the binned training and validation rows."""
        _limit_threads_on_macos()
        train_nodes, val_nodes, _ = self.task.subsets
        train_tables = self._build_tables(data, train_nodes, is_training=True)
        parameters = self._build_parameters(train_tables)
        parameters |= {"num_threads": thread_count, "min_data_in_bin": min_bin_size}

        def build_binned_dataset(
            tables: list[Any], nodes: NodeIndices, reference: lightgbm.Dataset | None = None
        ) -> lightgbm.Dataset:
            return lightgbm.Dataset(
                tables if len(tables) > 1 else tables[0],
                self.task.get_targets(nodes),
                reference=reference,
                feature_name=_sanitize_feature_names(self._feature_names),
                categorical_feature=self._categorical_indices,
                params=parameters,
            ).construct()

        train_set = build_binned_dataset(train_tables, train_nodes)
        del train_tables  # the validation rows are built next
        val_set = build_binned_dataset(
            self._build_tables(data, val_nodes, is_training=False), val_nodes, reference=train_set
        )
        return lightgbm.Booster(parameters, train_set).add_valid(val_set, "val")

    def _build_parameters(self, train_tables: list[Table]) -> dict[str, Any]:
        """Return LightGBM's parameters. Every minimum size scales down on a small table."""
        params, train_count = self.settings.method_params, len(self.task.subsets.train)
        leaf_size = params["leaf_size"]
        if leaf_size == "auto":
            source_column_count = len(self.task.dataset.encoding.ordinal_names)
            leaf_size = _choose_leaf_size(train_tables, source_column_count)
        parameters = {
            **_FIXED_PARAMETERS,
            "learning_rate": params["shrinkage"],
            "num_leaves": params["leaves"],
            "min_data_in_leaf": leaf_size,
            "min_data_per_group": leaf_size,
            "feature_fraction": params["column_share"],
            "seed": derive_run_seed(self.settings.seed, self.task.split) % 2**31,
        }
        if not isinstance(self.task.dataset.matrix, SparseMatrix):
            parameters["bin_construct_sample_cnt"] = _BIN_SAMPLE_SIZE
        if self.task.dataset.task == "regression":
            return parameters | {"objective": "regression"}
        if self.task.output_count == 1:
            return parameters | {"objective": "binary"}
        # A round grows one tree per class. The last four parameters make each tree cheaper.
        # With `components`, the dense columns dominate, and column-wise histograms are faster.
        is_row_wise = not params["components"]
        return parameters | {
            "objective": "multiclass",
            "num_class": self.task.output_count,
            "max_bin": 63 if train_tables[0].shape[1] > _WIDE_COLUMN_COUNT else 255,
            "min_sum_hessian_in_leaf": min(1, train_count / 5000),
            "force_col_wise": not is_row_wise,
            "force_row_wise": is_row_wise,
        }

    def _convert_to_outputs(self, predictions: NDArray) -> NDArray:
        """Convert LightGBM's predictions, which are probabilities for classes, to [n, outputs]."""
        values = predictions.reshape(len(predictions), -1)
        if self.task.dataset.task == "regression":
            return values
        with np.errstate(divide="ignore"):
            return logit(values) if self.task.output_count == 1 else np.log(values)


def _sanitize_feature_names(names: Sequence[str]) -> list[str]:
    """Return distinct names without the whitespace and JSON syntax that LightGBM rejects."""
    sanitized: dict[str, None] = {}
    for index, name in enumerate(names):
        candidate = re.sub(r'[\s\x00-\x1f",:\[\]{}\\]', "_", name)
        while not candidate or candidate in sanitized:
            candidate += f"#{index}"
        sanitized[candidate] = None
    return list(sanitized)


def _choose_leaf_size(train_tables: list[Table], source_column_count: int) -> int:
    """Return the value of leaf_size=auto, from the first `source_column_count` columns.

    A tree cannot split on a column with fewer nonzero values than the leaf size. So the median
    nonzero count of the columns is an upper bound, which matters for a bag of words.
    """
    train_count = sum(table.shape[0] for table in train_tables)
    chunk_counts = [(table[:, :source_column_count] != 0).sum(axis=0) for table in train_tables]
    nonzero_counts = np.asarray(sum(chunk_counts))
    median_count = np.median(nonzero_counts[nonzero_counts > 0]) if nonzero_counts.any() else 0
    upper_bound = np.clip(median_count, _MIN_SPARSE_LEAF_SIZE, 20)
    return int(np.clip(train_count // 10, 2, upper_bound))


def _limit_threads_on_macos() -> None:
    """Cap LightGBM at one thread on macOS, where its OpenMP runtime crashes beside torch's.

    See pytorch#191933 and LightGBM#6595. Loading a model is parallel too, and has no `num_threads`
    parameter, so the cap is set through the C API.
    """
    if sys.platform == "darwin":
        lightgbm.basic._LIB.LGBM_SetMaxThreads(1)


def _concatenate_columns(blocks: list[FeatureBlock]) -> Table:
    matrices = [block.values for block in blocks]
    if any(map(sparse.issparse, matrices)):
        return sparse.hstack(list(map(sparse.csr_matrix, matrices)), format="csr")
    return np.hstack(matrices)
