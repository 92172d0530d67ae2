"""NumPy arrays as text, for the checkpoint of a model that loads without torch."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray


def encode_arrays(arrays: Mapping[str, NDArray]) -> str:
    """Return the Base64 text of an .npz archive of `arrays`."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return base64.b64encode(buffer.getvalue()).decode()


def decode_arrays(text: str) -> dict[str, NDArray]:
    """Return the inverse of `encode_arrays`."""
    with np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False) as archive:
        return dict(archive)
