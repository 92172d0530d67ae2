"""The generated graphs have their documented structure."""

import numpy as np
import pytest

import gfsbench
from tests.errors import raises_input_error


def test_synthetic_checksum_is_stable():
    assert gfsbench.load_dataset("synthetic").checksum == "b0fb0bd680ce6997"


@pytest.mark.parametrize("class_count", [4, 6])
def test_synthetic_parity_plants_community_and_parity_bit(class_count):
    dataset = gfsbench.load_dataset("Synthetic_Parity", features=8, classes=class_count)
    bit, community = np.divmod(dataset.labels, class_count // 2)
    sources, targets = dataset.adjacency.nonzero()
    assert np.mean(community[sources] == community[targets]) == pytest.approx(
        0.8 + 0.4 / class_count, abs=0.02
    )
    assert np.mean(bit[sources] == bit[targets]) == pytest.approx(0.5, abs=0.02)

    # Noise of deviation 0.5 flips a sign with p = 0.023, and the product of three with 0.065.
    x = dataset.features
    assert np.mean((x[:, -3:].prod(axis=1) > 0) == bit) == pytest.approx(0.935, abs=0.02)
    assert np.mean((x[:, -2:].prod(axis=1) > 0) == bit) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("size", [{"classes": 2}, {"classes": 5}, {"features": 3}])
def test_synthetic_parity_rejects_invalid_sizes(size):
    ((key, value),) = size.items()
    with raises_input_error("invalid_value", key=key, value=value):
        gfsbench.load_dataset("synthetic-parity", **size)
