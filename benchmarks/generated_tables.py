"""Seeded node tables with a known signal, and edges that are random or informative."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Signal = Literal["linear", "product", "waves", "category", "category_slope"]
TaskName = Literal["binary", "multiclass", "regression"]
NOISE_STD = 0.3  # relative to the standard deviation of the signal
CLASS_COUNT = 4  # of a multiclass task
MEAN_DEGREE = 6


class TableSpec(NamedTuple):
    """The parameters of a generated table.

    Attributes:
        signal: The function of the first columns that determines the label. All other columns are
            noise. `product` and `category_slope` are pure interactions of two columns.
        category_count: If positive, the first column is text with this many values.
    """

    row_count: int
    column_count: int
    signal: Signal
    task: TaskName
    category_count: int = 0
    seed: int = 0

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


def generate_table(spec: TableSpec) -> pd.DataFrame:
    """Return the feature columns and the column `label`."""
    rng = np.random.default_rng([spec.seed, spec.row_count, spec.column_count])
    x = rng.normal(size=(spec.row_count, spec.column_count))
    codes = rng.integers(max(1, spec.category_count), size=spec.row_count)
    signal = _compute_signal(spec, x, codes, rng)
    target = signal / signal.std() + NOISE_STD * rng.normal(size=spec.row_count)

    units = 10.0 ** rng.integers(0, 3, spec.column_count)
    table = pd.DataFrame((x * units).round(4)).add_prefix("x")
    if spec.category_count:
        table["x0"] = pd.Categorical([f"group {code}" for code in codes])
    return table.assign(label=_to_labels(target, spec.task))


def generate_random_edges(spec: TableSpec) -> NDArray[np.int64]:
    """Return [E, 2] node indices, drawn uniformly and independently of the table."""
    rng = np.random.default_rng([spec.seed, spec.row_count, 0, 1])
    return rng.integers(spec.row_count, size=(MEAN_DEGREE * spec.row_count // 2, 2))


def generate_homophilous_edges(labels: pd.Series) -> NDArray[np.int64]:
    """Return [E, 2] node indices that join nodes with similar labels."""
    rng = np.random.default_rng(0)
    order = labels.sample(frac=1, random_state=0).sort_values(kind="stable").index.to_numpy()
    sources = rng.integers(len(order), size=MEAN_DEGREE * len(order) // 2)
    offsets = rng.integers(-len(order) // 20, len(order) // 20, size=len(sources))
    targets = (sources + offsets).clip(0, len(order) - 1)
    return np.column_stack([order[sources], order[targets]])


def write_graph(
    directory: Path, spec: TableSpec, table: pd.DataFrame, edges: NDArray[np.int64]
) -> Path:
    """Write nodes.csv, edges.csv and graph.yaml to `directory`, and return it."""
    directory.mkdir(parents=True, exist_ok=True)
    table.to_csv(directory / "nodes.csv", index_label="id")
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(directory / "edges.csv", index=False)
    task = "regression" if spec.task == "regression" else "classification"
    (directory / "graph.yaml").write_text(f"task: {task}\nunlabelled: []\nkeep: [x0]\n")
    return directory


def _compute_signal(
    spec: TableSpec, x: NDArray[np.float64], codes: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.float64]:
    """Shapes: x [N, columns], codes [N] → [N]."""
    effects = rng.permutation(np.linspace(-1, 1, max(1, spec.category_count)))[codes]
    if spec.signal == "category":
        return effects
    if spec.signal == "category_slope":
        return effects * x[:, 1]
    if spec.signal == "product":
        return x[:, -1] * x[:, -2]
    if spec.signal == "waves":
        return np.sin(2 * x[:, -2:].sum(axis=1))
    return x[:, -10:].sum(axis=1)


def _to_labels(target: NDArray[np.float64], task: TaskName) -> NDArray:
    if task == "regression":
        return target.round(4)
    class_count = 2 if task == "binary" else CLASS_COUNT
    return np.char.add("class ", pd.qcut(target, class_count, labels=False).astype(str))
