"""Kernel ridge regression with a learned weight for each column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gfsbench.data.preprocessing.scaling import find_binary_features
from gfsbench.data.splits import derive_run_seed
from gfsbench.estimators.result import History
from gfsbench.estimators.tabular.array_text import decode_arrays, encode_arrays
from gfsbench.estimators.tabular.base import TabularEstimator
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.projection import FeatureProjection
from gfsbench.estimators.tabular.ridge import KernelRidge, Matrix
from gfsbench.loaders.graph_data import GraphData
from gfsbench.tasks.base import NodeIndices, Task
from gfsbench.training.context import FitContext
from gfsbench.utils.arrays import Array, torch
from gfsbench.utils.machine import get_core_count

_SEARCH_ROW_COUNT = 1500  # training rows on which the relevance and the penalty are chosen
_PENALTIES = (0.03, 0.2, 1.0)  # the first also serves to learn the relevance
_LINEAR_RANGE = 2.0  # standard deviations beyond which a column is compressed
_PROBABILITY_SMOOTHING = 0.02
_CHUNK_ROW_COUNT = 2**16


class ColumnScaler(NamedTuple):
    """x → r · asinh((x − mean) / (r · std)), with r = 2. A missing value becomes 0.

    A 0/1 column has `std` 1, so that a rare category is not amplified.
    """

    mean: Matrix  # [W]
    std: Matrix  # [W]

    @classmethod
    def fit(cls, table: Matrix) -> Self:
        """Return the scaler of `table` [n, W]."""
        observed = np.ma.masked_invalid(table.astype(np.float64))
        mean, std = observed.mean(axis=0).filled(0), observed.std(axis=0).filled(0)
        std[find_binary_features(table) | (std == 0)] = 1
        return cls(mean.astype(np.float32), std.astype(np.float32))

    def transform(self, table: Matrix) -> Matrix:
        """Return the scaled `table` [n, W]."""
        standardized = np.nan_to_num((table - self.mean) / (_LINEAR_RANGE * self.std))
        return _LINEAR_RANGE * np.arcsinh(standardized)


class KernelEstimator(TabularEstimator):
    """Kernel ridge regression on the columns of a `FeatureProjection`, with one-hot classes.

    An epoch fits a subsample of the training nodes, and reweights the columns by their relevance
    to that fit. The validation error selects the epoch and then the penalty. The final fit has up
    to `support_size` training nodes.
    """

    projection: FeatureProjection

    def fit(self, data: GraphData, task: Task, context: FitContext) -> History:
        self.task, self._thread_count = task, context.thread_count
        generator = np.random.default_rng(derive_run_seed(self.settings.seed, task.split))
        train_nodes = generator.permutation(task.subsets.train)
        train_nodes = train_nodes[: self.settings.method_params["support_size"]]
        component_count = self.settings.method_params["components"] or data.dataset.matrix.shape[1]
        with threadpool_limits(self._thread_count, "blas"):
            self.projection = FeatureProjection.fit(data.dataset, component_count)
            train_table = np.vstack(list(self._iter_tables(data, train_nodes, is_training=True)))
            self._scaler = ColumnScaler.fit(train_table)
            val_tables = self._iter_tables(data, task.subsets.val, is_training=False)
            val_x = np.vstack(list(map(self._scaler.transform, val_tables)))
            x, y = self._scaler.transform(train_table), self._encode_targets(train_nodes)
            return self._fit_ridge(x, y, val_x, context)

    def _fit_ridge(self, x: Matrix, y: Matrix, val_x: Matrix, context: FitContext) -> History:
        """Fit the shuffled training rows `x` [S, W] and `y` [S, C]. `val_x` is [V, W]."""
        search_x, search_y = x[:_SEARCH_ROW_COUNT], y[:_SEARCH_ROW_COUNT]
        val_y = self._encode_targets(self.task.subsets.val)
        score_validation = self.task.make_epoch_scorer(None)

        def evaluate_ridge(ridge: KernelRidge) -> tuple[float, float]:
            outputs = ridge.predict(val_x)
            score = score_validation(self._convert_to_outputs(outputs)).item()
            return float(np.square(outputs - val_y).mean()), score

        relevances, train_losses, evaluations = [np.ones(x.shape[1])], [], []
        for epoch in range(1, self.settings.epochs + 1):
            ridge = KernelRidge.fit(search_x, search_y, relevances[-1], _PENALTIES[0])
            train_losses.append(float(np.square(_PENALTIES[0] * ridge.coefficients).mean()))
            evaluations.append(evaluate_ridge(ridge))
            context.on_epoch(epoch)
            best_index = evaluations.index(min(evaluations))
            if epoch == self.settings.epochs or epoch - 1 - best_index == self.settings.patience:
                break
            relevances.append(ridge.compute_relevance(x.shape[1]))
        val_errors, val_scores = zip(*evaluations, strict=True)
        relevance = relevances[best_index]

        errors = [val_errors[best_index]] + [
            evaluate_ridge(KernelRidge.fit(search_x, search_y, relevance, penalty))[0]
            for penalty in _PENALTIES[1:]
        ]
        self._ridge = KernelRidge.fit(x, y, relevance, _PENALTIES[np.argmin(errors)])
        _, val_score = evaluate_ridge(self._ridge)
        parameter_count = self._ridge.coefficients.size + self._ridge.scales.size
        return History(train_losses, val_scores, best_index + 1, parameter_count, val_score)

    def predict(self, data: GraphData, nodes: NodeIndices) -> Array:
        with threadpool_limits(self._thread_count, "blas"):
            tables = self._iter_tables(data, nodes, is_training=False)
            chunks = [self._ridge.predict(self._scaler.transform(table)) for table in tables]
        outputs = self.task.inverse_scaling.apply(self._convert_to_outputs(np.vstack(chunks)))
        return outputs if data.device is None else torch.from_numpy(outputs)

    def save(self) -> dict[str, Any]:
        return {
            "projection": encode_arrays(self.projection._asdict()),
            "scaler": encode_arrays(self._scaler._asdict()),
            "ridge": encode_arrays(self._ridge._asdict()),
        }

    def load(self, data: GraphData, task: Task, checkpoint: Mapping[str, Any]) -> None:
        self.task, self._thread_count = task, get_core_count()
        self.projection = FeatureProjection(**decode_arrays(checkpoint["projection"]))
        self._scaler = ColumnScaler(**decode_arrays(checkpoint["scaler"]))
        self._ridge = KernelRidge(**decode_arrays(checkpoint["ridge"]))

    def iter_chunks(
        self, data: GraphData, nodes: NodeIndices, is_training: bool
    ) -> Iterator[list[FeatureBlock]]:
        for rows in self.list_chunk_slices(data, nodes):
            yield [self.projection.transform(data.dataset, nodes[rows])]

    def list_chunk_slices(self, data: GraphData, nodes: NodeIndices) -> list[slice]:
        starts = range(0, len(nodes), _CHUNK_ROW_COUNT)
        return [slice(start, start + _CHUNK_ROW_COUNT) for start in starts]

    def _iter_tables(
        self, data: GraphData, nodes: NodeIndices, is_training: bool
    ) -> Iterator[Matrix]:
        """Yield the numeric columns [n, W] of each chunk of `nodes`."""
        for blocks in self.iter_chunks(data, nodes, is_training):
            yield np.hstack(
                [np.delete(block.values, block.categorical_indices, axis=1) for block in blocks]
            )

    def _encode_targets(self, nodes: NodeIndices) -> Matrix:
        """Return [n, output_count]: one-hot classes, or the single column of other tasks."""
        targets = self.task.get_targets(nodes)[:, None]
        if self.task.output_count > 1:
            targets = targets == np.arange(self.task.output_count)
        return targets.astype(np.float32)

    def _convert_to_outputs(self, predictions: Matrix) -> NDArray[np.float64]:
        """Return logits for `predictions` [n, output_count] of classes, and values unchanged."""
        values = predictions.astype(np.float64)
        if self.task.dataset.task == "regression":
            return values
        if self.task.output_count == 1:
            return _compute_log_probability(values) - _compute_log_probability(1 - values)
        return _compute_log_probability(values)


def _compute_log_probability(estimates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return log((p + √(p² + ε²)) / 2), which stays increasing where an estimate p is below 0."""
    return np.arcsinh(estimates / _PROBABILITY_SMOOTHING) + np.log(_PROBABILITY_SMOOTHING / 2)
