"""`Encoding`: the fitted mapping from K source columns to M float32 features. It reads no label."""

from collections import defaultdict, deque
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, model_validator
from scipy import sparse

from gfsbench.data.diagnostics import LoadDiagnostics, format_truncated_list
from gfsbench.data.encoding.categorical import CategoricalEncoding
from gfsbench.data.encoding.numeric import NumericEncoding, find_identity_columns
from gfsbench.data.encoding.text import TextEncoding
from gfsbench.data.matrix import (
    FeatureBlock,
    FeatureMatrix,
    SparseMatrix,
    cast_to_float32,
    find_non_finite_columns,
    sample_dense_features,
)
from gfsbench.data.raw import Categorical, Column, ColumnBlock, get_column_names, to_categorical
from gfsbench.errors import InputError

RawColumns: TypeAlias = dict[int, NDArray | Categorical]  # source values [N], by column index
# The field names in the saved models and cached datasets of release 0.4.0.
_FORMAT_1_FIELDS = {
    "numbers": "numeric",
    "categories": "categorical",
    "listed": "index_list_ranges",
    "left_out": "excluded_names",
}


class EncodedColumns(NamedTuple):
    """The result of `Encoding.transform`."""

    blocks: list[FeatureBlock]  # `stack_blocks` joins them into the matrix [N, M]
    raw_columns: RawColumns  # the source values of the columns that the encoding changed


class Encoding(BaseModel):
    """Features are in column order, followed by the missing-value indicators.

    A column that is in none of `numeric`, `categorical` and `text` passes through unchanged.

    Attributes:
        names: [K], the column names.
        numeric, categorical, text: The encodings, by index in `names`.
        index_list_ranges: (start, stop) of each range of columns that the source stores as lists
            of indices. A column of such a range is absent from a graph where no node lists it.
        excluded_names: The source columns that are not encoded.
        medians: [K], to impute a column that had no missing value in `fit`. See `fit_medians`.
    """

    names: list[str]
    numeric: dict[int, NumericEncoding] = {}
    categorical: dict[int, CategoricalEncoding] = {}
    text: dict[int, TextEncoding] = {}
    index_list_ranges: list[tuple[int, int]] = []
    excluded_names: list[str] = []
    medians: list[float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrate_fields(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        return {_FORMAT_1_FIELDS.get(key, key): value for key, value in content.items()}

    @classmethod
    def fit(
        cls,
        columns: list[Column | ColumnBlock],
        diagnostics: LoadDiagnostics,
        train: NDArray[np.int64] | None = None,
    ) -> Self:
        """Return the encoding of `columns`, without those that are invalid or uninformative.

        Args:
            train: The rows on which free text is fitted. Default: all.
        """
        encoding = cls(names=[])
        for item in columns:
            if isinstance(item, ColumnBlock):
                encoding._fit_block(item, diagnostics)
                continue
            if item.is_text:
                encoding._fit_text(item if train is None else item.take_rows(train), diagnostics)
                continue
            is_categorical = isinstance(item.values, Categorical) or diagnostics.is_listed(
                "categorical", item.name
            )
            fit_column = encoding._fit_categorical if is_categorical else encoding._fit_numeric
            with diagnostics.collect_errors(item.location):
                fit_column(item, diagnostics)
        return encoding

    def _fit_block(self, block: ColumnBlock, diagnostics: LoadDiagnostics) -> None:
        if not block.names:
            return
        start = len(self.names)
        is_identity = find_identity_columns(block.values)
        for index, name in enumerate(block.names):
            if is_identity[index]:
                self.names.append(name)
            else:
                with diagnostics.collect_errors(block.name):
                    self._fit_numeric(block.get_column(index), diagnostics)
        if block.has_implicit_width:
            self.index_list_ranges.append((start, len(self.names)))

    def _fit_numeric(self, column: Column, diagnostics: LoadDiagnostics) -> None:
        if (numeric := NumericEncoding.fit(column, diagnostics)) is None:
            return
        if numeric != NumericEncoding():
            self.numeric[len(self.names)] = numeric
        self.names.append(column.name)

    def _fit_categorical(self, column: Column, diagnostics: LoadDiagnostics) -> None:
        if (categorical := CategoricalEncoding.fit(column, diagnostics)) is not None:
            self.categorical[len(self.names)] = categorical
            self.names.append(column.name)

    def _fit_text(self, column: Column, diagnostics: LoadDiagnostics) -> None:
        if (text := TextEncoding.fit(column, diagnostics)) is not None:
            self.text[len(self.names)] = text
            self.names.append(column.name)

    def refit_text(
        self, raw_columns: RawColumns, train: NDArray[np.int64], diagnostics: LoadDiagnostics
    ) -> Self:
        """Return a copy with `text` fitted on the rows `train` of `raw_columns`.

        A column without an informative term on those rows keeps its terms.
        """
        text = {}
        for index, previous in self.text.items():
            column = Column(self.names[index], raw_columns[index], f"column {self.names[index]!r}")
            text[index] = TextEncoding.fit(column.take_rows(train), diagnostics) or previous
        return self.model_copy(update={"text": text})

    def fit_medians(self, matrix: FeatureMatrix) -> Self:
        """Return a copy with `medians` from the training `matrix` [N, M], unless it has them.

        Only such a copy can transform nodes other than those that were passed to `fit`.
        """
        if self.medians is not None:
            return self
        feature_indices, sample = sample_dense_features(matrix)
        medians = np.zeros(matrix.shape[1])
        medians[feature_indices] = np.median(sample, axis=0)
        return self.model_copy(update={"medians": medians[self.offsets[:-1]].tolist()})

    def transform(
        self, columns: list[Column | ColumnBlock], node_ids: NDArray, diagnostics: LoadDiagnostics
    ) -> EncodedColumns:
        """Encode `columns`, which are matched by name. Columns not in `names` are skipped.

        Args:
            node_ids: [N], for error messages.
            diagnostics: Receives an error for each invalid column.
        """
        encoder = _ColumnEncoder(self, node_ids, diagnostics)
        blocks = []
        index = 0
        for item in _align_columns(self, columns, len(node_ids)):
            with diagnostics.collect_errors(
                item.name if isinstance(item, ColumnBlock) else item.location
            ):
                if isinstance(item, ColumnBlock):
                    blocks += encoder.encode_block(index, item)
                else:
                    blocks.append(encoder.encode_column(index, item))
            index += len(get_column_names([item]))
        return EncodedColumns([*blocks, *encoder.indicators], encoder.raw_columns)

    def inverse_transform(
        self, matrix: FeatureMatrix, raw_columns: RawColumns
    ) -> list[Column | ColumnBlock]:
        """Return the columns that `transform` mapped to `matrix` [N, M] and `raw_columns`."""
        values = matrix if isinstance(matrix, np.ndarray) else matrix.stored
        offsets = self.offsets
        columns: list[Column | ColumnBlock] = []
        range_numbers = np.zeros(len(self.names), dtype=np.int64)  # 0 outside `index_list_ranges`
        for number, (start, stop) in enumerate(self.index_list_ranges, start=1):
            range_numbers[start:stop] = number
        groups = groupby(
            range(len(self.names)), key=lambda index: (index in raw_columns, range_numbers[index])
        )
        for (is_changed, range_number), group in groups:
            indices = list(group)
            if not is_changed:
                block = values[:, offsets[indices[0]] : offsets[indices[-1] + 1]]
                names = [self.names[index] for index in indices]
                columns.append(ColumnBlock("features", block, names, bool(range_number)))
                continue
            for index in indices:
                name, is_date = self.names[index], self.get_numeric(index).is_date
                column = Column(name, raw_columns[index], f"column {name!r}", is_date=is_date)
                columns.append(replace(column, is_text=index in self.text))
        return columns

    def get_numeric(self, index: int) -> NumericEncoding:
        """Return the numeric encoding of column `index`, which defaults to the identity."""
        return self.numeric.get(index, NumericEncoding())

    @property
    def is_identity(self) -> bool:
        """Whether `names` is the only fitted state."""
        fields = (
            self.numeric,
            self.categorical,
            self.text,
            self.index_list_ranges,
            self.excluded_names,
        )
        return not any(fields)

    @property
    def is_categorical(self) -> NDArray[np.bool_]:
        """[K]: whether each column is categorical."""
        return np.isin(np.arange(len(self.names)), list(self.categorical))

    @property
    def indicator_columns(self) -> list[int]:
        """The indices of the columns that have a missing-value indicator, in feature order."""
        return sorted(index for index, numeric in self.numeric.items() if numeric.has_indicator)

    @property
    def offsets(self) -> NDArray[np.int64]:
        """[K + 1]: column k maps to the features `offsets[k]:offsets[k + 1]`."""
        widths = np.ones(len(self.names), dtype=np.int64)
        for index, categorical in self.categorical.items():
            widths[index] = len(categorical.output_names)
        for index, text in self.text.items():
            widths[index] = len(text.terms)
        return np.concatenate([[0], widths.cumsum()])

    @property
    def source_column_indices(self) -> NDArray[np.int64]:
        """[M]: the index in `names` of each feature's source column."""
        indices = np.repeat(np.arange(len(self.names)), np.diff(self.offsets))
        return np.concatenate([indices, np.array(self.indicator_columns, dtype=np.int64)])

    @property
    def text_features(self) -> NDArray[np.int64]:
        """The indices of the TF-IDF features."""
        return np.flatnonzero(np.isin(self.source_column_indices, list(self.text)))

    @property
    def _appended_terms(self) -> NDArray[np.int64]:
        """The `text_features` that follow the K columns in `convert_to_ordinal`."""
        return np.setdiff1d(self.text_features, self.offsets)

    @property
    def ordinal_names(self) -> list[str]:
        """The name of each column of `convert_to_ordinal`."""
        feature_names, offsets = self.feature_names, self.offsets
        names = [
            feature_names[offsets[index]] if index in self.text else name
            for index, name in enumerate(self.names)
        ]
        return names + [feature_names[feature] for feature in self._appended_terms]

    @property
    def feature_names(self) -> list[str]:
        """[M]: the name of each feature."""
        names = []
        for index, name in enumerate(self.names):
            if index in self.categorical:
                names += [f"{name}={value}" for value in self.categorical[index].output_names]
            elif index in self.text:
                names += [f"{name}:{term}" for term in self.text[index].terms]
            else:
                names.append(name)
        return names + [f"{self.names[index]} is empty" for index in self.indicator_columns]

    def convert_to_ordinal(self, matrix: FeatureMatrix) -> FeatureMatrix:
        """Convert the unscaled `matrix` [N, M] to one ordinal feature per column [N, K], for trees.

        A category becomes its index in `output_names`. An unknown category, and a missing value
        that has an indicator, become NaN. A text column holds its first term, and its other terms
        are appended after the K columns.
        """
        if not self.categorical and not self.indicator_columns and not self.text:
            return matrix
        if isinstance(matrix, SparseMatrix):
            return self._convert_sparse_to_ordinal(matrix.stored)
        offsets = self.offsets
        ordinal = matrix.take(np.concatenate([offsets[:-1], self._appended_terms]), axis=1)
        for index in self.categorical:
            one_hot = sparse.coo_array(matrix[:, offsets[index] : offsets[index + 1]])
            ordinal[:, index] = np.nan
            ordinal[one_hot.row, index] = one_hot.col
        for feature, index in enumerate(self.indicator_columns, start=offsets[-1]):
            ordinal[matrix[:, feature] == 1, index] = np.nan
        return ordinal

    def _convert_sparse_to_ordinal(self, features: sparse.csr_array) -> SparseMatrix:
        """Convert `features` [N, M] in memory proportional to their stored entries."""
        entries, offsets = features.tocoo(), self.offsets
        columns = self.source_column_indices[entries.col]
        values = np.where(
            self.is_categorical[columns], entries.col - offsets[columns], entries.data
        )
        values[entries.col >= offsets[-1]] = np.nan  # summed with the imputed value, it gives NaN
        appended_terms, ordinal_indices = self._appended_terms, self.source_column_indices
        ordinal_indices[appended_terms] = len(self.names) + np.arange(len(appended_terms))
        columns = ordinal_indices[entries.col]
        triplets = [(values, entries.row, columns)]
        for column in self.categorical:
            has_category = np.zeros(features.shape[0], dtype=bool)
            has_category[entries.row[columns == column]] = True
            rows = np.flatnonzero(~has_category)
            triplets.append((np.full(len(rows), np.nan), rows, np.full(len(rows), column)))
        values, rows, columns = map(np.concatenate, zip(*triplets, strict=True))
        shape = features.shape[0], len(self.names) + len(appended_terms)
        ordinal = sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape)
        return SparseMatrix(ordinal, np.zeros(shape[1], dtype=np.float32))


def _align_columns(
    encoding: Encoding, columns: list[Column | ColumnBlock], node_count: int
) -> list[Column | ColumnBlock]:
    """Select `encoding.names` from `columns`. Case is ignored unless all names match exactly."""
    names = get_column_names(columns)
    if names == encoding.names:
        return columns
    columns = [*columns, *_create_zero_blocks(encoding, set(names), node_count)]
    get_key = str if set(encoding.names) <= set(get_column_names(columns)) else str.casefold
    positions: dict[str, deque[tuple[int, int]]] = defaultdict(deque)  # names may repeat
    for item_index, item in enumerate(columns):
        for index, name in enumerate(get_column_names([item])):
            positions[get_key(name)].append((item_index, index))

    selected, missing = [], []
    for name in encoding.names:
        if positions[get_key(name)]:
            selected.append(positions[get_key(name)].popleft())
        else:
            missing.append(name)
    if missing:
        raise InputError(
            f"the graph is missing {len(missing):,} of the model's input columns: "
            f"{format_truncated_list(list(map(repr, missing)))}",
            code="missing_columns",
            details={"columns": missing},
        )

    aligned: list[Column | ColumnBlock] = []
    for item_index, group in groupby(selected, key=lambda position: position[0]):
        item, indices = columns[item_index], [index for _, index in group]
        aligned.append(item.take_columns(indices) if isinstance(item, ColumnBlock) else item)
    return aligned


def _create_zero_blocks(
    encoding: Encoding, present: set[str], node_count: int
) -> list[ColumnBlock]:
    """Return zero columns for the names of `index_list_ranges` that are not in `present`."""
    blocks = []
    for start, stop in encoding.index_list_ranges:
        absent = [name for name in encoding.names[start:stop] if name not in present]
        if 0 < len(absent) < stop - start:
            blocks.append(
                ColumnBlock("features", sparse.csr_array((node_count, len(absent))), absent)
            )
    return blocks


class _ColumnEncoder:
    """The state of one `Encoding.transform` call. Indices refer to `encoding.names`."""

    def __init__(self, encoding: Encoding, node_ids: NDArray, diagnostics: LoadDiagnostics) -> None:
        self.encoding, self.node_ids, self.diagnostics = encoding, node_ids, diagnostics
        self.indicators: list[FeatureBlock] = []
        self.raw_columns: RawColumns = {}

    def encode_column(self, index: int, column: Column) -> FeatureBlock:
        """Return the features of `column`, which has the index `index`."""
        if text_encoding := self.encoding.text.get(index):
            self.raw_columns[index] = to_categorical(column.values)
            return text_encoding.transform(column, self.diagnostics)
        categorical = self.encoding.categorical.get(index)
        if categorical is None:
            return self._encode_numeric(index, column)[:, None]
        text = self.raw_columns[index] = to_categorical(column.values)
        is_new_data = self.encoding.medians is not None
        column = replace(column, values=text)
        return categorical.transform(column, self.diagnostics, warn_unknown=is_new_data)

    def encode_block(self, start: int, block: ColumnBlock) -> list[FeatureBlock]:
        """Return the features of `block`, whose first column has the index `start`.

        Columns that pass through unchanged are cast in bulk.
        """
        width = len(block.names)
        if any(
            start <= index < start + width
            for index in (*self.encoding.categorical, *self.encoding.text)
        ):
            return [self.encode_column(start + k, block.get_column(k)) for k in range(width)]
        result = cast_to_float32(block.values)
        fitted = [index - start for index in self.encoding.numeric if 0 <= index - start < width]
        changed = sorted({*fitted, *find_non_finite_columns(result).tolist()})
        if not changed:
            return [result]
        features = [self._encode_numeric(start + k, block.get_column(k)) for k in changed]
        if isinstance(result, np.ndarray):
            result = result.copy()  # it may be the caller's array
            result[:, changed] = np.column_stack(features)
            return [result]
        unchanged = np.delete(np.arange(width), changed)
        blocks = [result[:, unchanged], *(sparse.csr_array(x[:, None]) for x in features)]
        order = np.argsort(np.concatenate([unchanged, changed]))
        return [sparse.csr_array(sparse.hstack(blocks))[:, order]]

    def _encode_numeric(self, index: int, column: Column) -> NDArray[np.float32]:
        numeric, medians = self.encoding.get_numeric(index), self.encoding.medians
        values = numeric.validate(column, self.node_ids)
        is_missing = np.isnan(values)
        if index in self.encoding.numeric or is_missing.any():
            self.raw_columns[index] = values
        if numeric.has_indicator:
            self.indicators.append(sparse.csr_array(is_missing[:, None], dtype=np.float32))
        median = None if medians is None else medians[index]
        return numeric.transform(column, median, self.diagnostics)
