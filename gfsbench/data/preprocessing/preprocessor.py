"""`Preprocessor`: the fitted preprocessing that model.json stores and applies to a new graph."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from gfsbench.data.dataset import Dataset
from gfsbench.data.diagnostics import LoadDiagnostics, format_truncated_list
from gfsbench.data.encoding.constant_features import (
    ConstantFeatures,
    find_constant_features,
    set_constant_features,
)
from gfsbench.data.encoding.encoder import Encoding, RawColumns
from gfsbench.data.encoding.structural import has_structural_features
from gfsbench.data.matrix import FeatureMatrix, compute_row_norms, stack_blocks
from gfsbench.data.preprocessing.column_profile import (
    ColumnProfile,
    Profiles,
    check_column_drift,
    profile_columns,
    replace_category_variants,
)
from gfsbench.data.preprocessing.feature_bounds import FeatureBounds
from gfsbench.data.preprocessing.scaling import AsinhTransform, Normalization, Scaler
from gfsbench.data.raw import (
    CONSTANT_COLUMN,
    Categorical,
    Column,
    ColumnBlock,
    create_constant_column,
    get_column_names,
    to_categorical,
)
from gfsbench.data.schema import SourceSchema


class Preprocessor(BaseModel):
    """The parsing, encoding and scaling of a training graph.

    Attributes:
        read_options: The non-default keys of graph.yaml.
        source_schema, profiles: The parsing decisions and the column statistics. Both are None in
            a model that was saved in format 1.
        constant_features: They are set to their training value on every graph.
        bounds: The valid range of each feature. None in format 1.
        edge_type_ranks: The rank of each edge type name, in the order of the type indices.
        normalize, mean, std, asinh: The state of `scaler`.
    """

    read_options: dict[str, Any]
    source_schema: SourceSchema | None
    profiles: Profiles | None
    constant_features: ConstantFeatures
    bounds: FeatureBounds | None = None
    is_weighted: bool
    is_directed: bool
    edge_type_ranks: dict[str, int] | None = None
    encoding: Encoding
    normalize: Normalization
    mean: list[float]
    std: list[float]
    asinh: tuple[list[int], list[float], list[float]]

    @classmethod
    def from_dataset(cls, dataset: Dataset, scaler: Scaler) -> Self:
        """Return the preprocessor of the training `dataset` and its fitted `scaler`."""
        feature_indices, medians, scales = scaler.asinh
        edges = dataset.typed_edges
        return cls(
            read_options=dataset.read_options.model_dump(exclude_defaults=True),
            source_schema=dataset.schema,
            profiles=profile_columns(dataset.encoding, dataset.get_raw_columns()),
            constant_features=find_constant_features(dataset.matrix),
            bounds=FeatureBounds.fit(dataset.matrix),
            is_weighted=dataset.is_weighted,
            is_directed=dataset.is_directed,
            edge_type_ranks=dict(zip(edges.names, edges.ranks, strict=True)) if edges else None,
            encoding=dataset.encoding.fit_medians(dataset.matrix),
            normalize=scaler.method,
            mean=scaler.mean.tolist(),
            std=scaler.std.tolist(),
            asinh=(feature_indices.tolist(), medians.tolist(), scales.tolist()),
        )

    @property
    def variable_columns(self) -> list[str]:
        """The names of the columns that have a non-constant feature. Only these are parsed."""
        indices = np.delete(self.encoding.source_column_indices, list(self.constant_features))
        return [self.encoding.names[index] for index in np.unique(indices)]

    @property
    def required_columns(self) -> list[str]:
        """The feature and `link_by` columns that a new graph must have."""
        names = [] if has_structural_features(self.encoding.names) else self.encoding.names
        return [*names, *(key for key in self.read_options.get("link_by", []) if key not in names)]

    @property
    def scaler(self) -> Scaler:
        """The fitted scaler, to apply to the result of `transform`."""
        indices, medians, scales = self.asinh
        asinh = AsinhTransform(np.array(indices, np.int64), np.array(medians), np.array(scales))
        return Scaler(self.normalize, np.array(self.mean), np.array(self.std), asinh)

    def transform(
        self, columns: list[Column | ColumnBlock], node_ids: NDArray, diagnostics: LoadDiagnostics
    ) -> FeatureMatrix:
        """Return the unscaled features [N, M] of a new graph's `columns`.

        Args:
            node_ids: [N], for error messages.

        Raises:
            InputError: With all errors in `diagnostics`, including columns that contradict the
                training data.
        """
        is_featureless = self.encoding.names == [CONSTANT_COLUMN]
        if is_featureless and CONSTANT_COLUMN not in get_column_names(columns):
            columns = [*columns, create_constant_column(len(node_ids))]
        columns = self._conform_columns(columns, diagnostics)
        blocks, raw_columns = self.encoding.transform(columns, node_ids, diagnostics)
        self._check_drift(raw_columns, diagnostics)
        self._report_extra_columns(columns, diagnostics)
        diagnostics.raise_errors()
        matrix = set_constant_features(stack_blocks(blocks), self.constant_features)
        self._report_unknown_texts(matrix, raw_columns, diagnostics)
        if self.bounds is not None and not has_structural_features(self.encoding.names):
            self.bounds.check_features(matrix, self.encoding, node_ids, diagnostics)
            diagnostics.raise_errors()
        return matrix

    def _conform_columns(
        self, columns: list[Column | ColumnBlock], diagnostics: LoadDiagnostics
    ) -> list[Column | ColumnBlock]:
        """Map category variants to the training categories, and reset the constant columns."""
        encoding, profiles = self.encoding, self.profiles
        if profiles is None:
            return columns
        variable_keys = {name.casefold() for name in self.variable_columns}
        keys = [name.casefold() for name in encoding.names]
        indices = {key: index for index, key in enumerate(keys)}

        def conform_column(column: Column) -> Column:
            key = column.name.casefold()
            if (index := indices.get(key)) is None:
                return column
            categories = self._get_categories(index)
            if key not in variable_keys:  # any valid value works: its features are overwritten
                zeros = np.zeros(_count_rows(column), dtype=np.int64)
                values = Categorical(categories[:1], zeros) if categories else zeros
                return replace(column, values=values, is_date=encoding.get_numeric(index).is_date)
            if categories and index in profiles and keys.count(key) == 1:
                return replace_category_variants(column, categories, profiles[index], diagnostics)
            return column

        categorical_keys = {keys[index] for index in encoding.categorical}
        conformed: list[Column | ColumnBlock] = []
        for item in columns:
            if isinstance(item, Column):
                conformed.append(conform_column(item))
            elif categorical_keys.isdisjoint(map(str.casefold, item.names)):
                conformed.append(item)
            else:
                conformed += [conform_column(item.get_column(k)) for k in range(len(item.names))]
        return conformed

    def _get_categories(self, index: int) -> list[str]:
        categorical = self.encoding.categorical.get(index)
        return [] if categorical is None else categorical.categories

    def _check_drift(self, raw_columns: RawColumns, diagnostics: LoadDiagnostics) -> None:
        if self.profiles is None:
            return
        variable_names = set(self.variable_columns)
        for index, values in raw_columns.items():
            if (name := self.encoding.names[index]) in variable_names:
                profile = self.profiles.get(index, ColumnProfile())
                check_column_drift(name, values, self._get_categories(index), profile, diagnostics)

    def _report_unknown_texts(
        self, matrix: FeatureMatrix, raw_columns: RawColumns, diagnostics: LoadDiagnostics
    ) -> None:
        """Warn about the texts that have no word of the vocabulary."""
        for index in self.encoding.text:
            features = matrix.take(np.arange(*self.encoding.offsets[index : index + 2]), axis=1)
            texts, codes = to_categorical(raw_columns[index])
            is_nonempty = np.array(list(map(bool, texts)))[codes]
            is_unknown = is_nonempty & (compute_row_norms(features) == 0)
            if unknown_count := np.count_nonzero(is_unknown):
                diagnostics.add_warning(
                    f"{self.encoding.names[index]}: {unknown_count:,} of {len(codes):,} texts have "
                    "no word that the model was trained on, and are encoded as all zeros"
                )

    def _report_extra_columns(
        self, columns: list[Column | ColumnBlock], diagnostics: LoadDiagnostics
    ) -> None:
        """Warn about unused columns. Extra unnamed ones are an error, as they may shift others."""
        encoding = self.encoding
        expected_keys = {name.casefold() for name in [*encoding.names, *diagnostics.options.ignore]}
        extra = [name for name in get_column_names(columns) if name.casefold() not in expected_keys]
        unnamed = sorted(set(filter(str.isdigit, extra)) - set(encoding.excluded_names))
        is_positional = "0" in [*expected_keys, *encoding.excluded_names]
        if unnamed and is_positional and not encoding.index_list_ranges:
            diagnostics.report_error(
                "the graph has features that the model was not trained on: "
                f"{format_truncated_list(unnamed)}. "
                "Unnamed features must match the training features in number and order",
                code="unexpected_features",
                details={"features": unnamed},
            )
        else:
            diagnostics.add_list_warning("ignored columns that the model does not use", extra)


def _count_rows(column: Column) -> int:
    return len(column.values.codes if isinstance(column.values, Categorical) else column.values)
