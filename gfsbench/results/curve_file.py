"""curves.parquet: each fit's training loss and validation score, epoch by epoch."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, parquet

from gfsbench.results.curve import Curve
from gfsbench.utils.console import log_info
from gfsbench.utils.storage import write_atomically

_SCHEMA = pa.schema(
    {
        "fit_id": pa.string(),
        "epochs": pa.list_(pa.int32()),
        "loss": pa.list_(pa.float32()),
        "val": pa.list_(pa.float32()),
    }
)


def read_curves(path: Path) -> dict[str, Curve]:
    """Return the curves in the file at `path`, by `fit_id`."""
    return {row.pop("fit_id"): Curve(**row) for row in _read_table(path).to_pylist()}


def add_curves(path: Path, curves: Mapping[str, Curve]) -> None:
    """Add `curves` to the file at `path`, replacing those with the same `fit_id`."""
    rows = [{"fit_id": fit_id, **curve._asdict()} for fit_id, curve in curves.items()]
    added = pa.Table.from_pylist(rows, _SCHEMA)
    retained = _read_table(path).filter(~compute.field("fit_id").isin(list(curves)))
    with write_atomically(path) as file:
        parquet.write_table(pa.concat_tables([retained, added]), file, compression="zstd")


def _read_table(path: Path) -> pa.Table:
    try:
        with parquet.ParquetFile(path) as file:
            return file.read().cast(_SCHEMA)
    except FileNotFoundError:
        return _SCHEMA.empty_table()
    except pa.ArrowInvalid:
        log_info(f"{path} is corrupt, so its learning curves are ignored. It holds no scores")
        return _SCHEMA.empty_table()
