"""Compare the default `gbdt` and `mlp` with scikit-learn's defaults on generated tables.

    python -m benchmarks.baselines [--csv FILE]

Both libraries train on the same training nodes, and are scored on the same test nodes. Rows that
the CSV file already has are skipped. The exit status is 1 if a model is more than `TOLERANCE`
points below scikit-learn.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import gfsbench
from benchmarks.generated_tables import (
    TableSpec,
    generate_random_edges,
    generate_table,
    write_graph,
)
from gfsbench.data.splits import Split

TOLERANCE = 3.0
MAX_REFERENCE_CATEGORIES = 255  # scikit-learn's boosting rejects more, so it gets their codes
REFERENCE_MODELS = {  # a classifier and a regressor for each model
    "gbdt": (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
    "mlp": (neural_network.MLPClassifier, neural_network.MLPRegressor),
}
TABLES = (
    TableSpec(80, 1, "linear", "binary"),
    TableSpec(80, 2, "product", "regression"),
    TableSpec(80, 3, "category", "binary", category_count=6),
    TableSpec(80, 5, "linear", "multiclass"),
    TableSpec(80, 500, "linear", "binary"),
    TableSpec(200, 1, "category", "regression", category_count=12),
    TableSpec(200, 2, "product", "binary"),
    TableSpec(300, 4, "category_slope", "regression", category_count=6),
    TableSpec(300, 20, "linear", "multiclass"),
    TableSpec(400, 2, "category", "regression", category_count=100),
    TableSpec(500, 100, "linear", "regression"),
    TableSpec(1000, 1, "waves", "multiclass"),
    TableSpec(1000, 5, "category_slope", "binary", category_count=30),
    TableSpec(1000, 30, "product", "regression"),
    TableSpec(2000, 3, "category", "multiclass", category_count=45),
    TableSpec(2000, 500, "linear", "binary"),
    TableSpec(3000, 2, "category", "regression", category_count=400),
    TableSpec(5000, 2, "waves", "regression"),
    TableSpec(5000, 50, "product", "binary"),
    TableSpec(10_000, 8, "category_slope", "multiclass", category_count=10),
    TableSpec(50_000, 1, "waves", "binary"),
    TableSpec(50_000, 10, "product", "regression"),
)


def score_reference(model: str, spec: TableSpec, table: pd.DataFrame, split: Split) -> float:
    """Return the test score in percent of scikit-learn's counterpart of `model`."""
    features, labels = table.drop(columns="label"), table["label"].to_numpy()
    if model == "mlp":
        features = pd.DataFrame(scale(pd.get_dummies(features, dtype=float).to_numpy(copy=True)))
    elif spec.category_count > MAX_REFERENCE_CATEGORIES:
        features = features.assign(x0=features["x0"].cat.codes)
    estimator = REFERENCE_MODELS[model][spec.task == "regression"](random_state=0)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator.fit(features.iloc[split.train], labels[split.train])
        test_features, test_labels = features.iloc[split.test], labels[split.test]
        if spec.task != "binary":
            return 100 * estimator.score(test_features, test_labels)
        probabilities = estimator.predict_proba(test_features)[:, 1]
        return 100 * metrics.roc_auc_score(test_labels, probabilities)


def measure_model(
    model: str, spec: TableSpec, split_count: int, directory: Path
) -> dict[str, object]:
    """Return the mean test scores of `model` and its counterpart, over `split_count` splits."""
    table = generate_table(spec)
    graph = write_graph(directory / spec.name, spec, table, generate_random_edges(spec))
    runs = gfsbench.train(
        graph, model, splits=split_count, out=graph.parent / "results", device="cpu", jobs=1
    )
    splits = gfsbench.load_dataset(graph).splits[:split_count]
    score = runs["test"].mean()
    reference_score = np.mean([score_reference(model, spec, table, split) for split in splits])
    return spec._asdict() | {
        "model": model,
        "splits": split_count,
        "metric": runs["metric"].iloc[0],
        "gfsbench": round(score, 2),
        "scikit_learn": round(reference_score, 2),
        "difference": round(score - reference_score, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", type=Path, default=Path(__file__).with_suffix(".csv"))
    csv_path = parser.parse_args().csv
    rows = pd.read_csv(csv_path).to_dict("records") if csv_path.exists() else []
    finished = {(row["model"], *map(row.get, TableSpec._fields)) for row in rows}
    with tempfile.TemporaryDirectory() as directory:
        for spec in TABLES:
            split_count = int(np.clip(4000 // spec.row_count, 1, 10))
            for model in REFERENCE_MODELS:
                if (model, *spec) not in finished:
                    rows.append(measure_model(model, spec, split_count, Path(directory)))
                    pd.DataFrame(rows).to_csv(csv_path, index=False)
    results = pd.DataFrame(rows)
    print(results.to_string(index=False))
    sys.exit(int(results["difference"].min() < -TOLERANCE))


if __name__ == "__main__":
    main()
