"""`FeatureBlock`: named input columns for a tabular model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class FeatureBlock(NamedTuple):
    """W columns of n nodes. NaN is a missing value."""

    names: Sequence[str]  # [W]
    values: NDArray[np.float32] | sparse.csr_array  # [n, W]
    categorical_indices: Sequence[int] = ()  # the columns whose values are category indices

    @classmethod
    def from_columns(cls, columns: Mapping[str, NDArray]) -> Self:
        """Return the dense block of numeric `columns`, each [n], by name."""
        return cls(list(columns), np.stack(list(columns.values()), axis=1, dtype=np.float32))
