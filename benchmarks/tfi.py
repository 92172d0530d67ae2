"""TFI of 300 features on 11,000 training nodes, against SciPy with scikit-learn's estimator."""

import os
import statistics

import numpy as np
from scipy import sparse
from sklearn.feature_selection import mutual_info_classif

from benchmarks.cases import print_table, time_function
from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.selection.evidence import Evidence
from gfsbench.selection.tfi import tfi


def main() -> None:
    dataset = load_dataset(DatasetSpec("synthetic", 22_000, 3, 300, 18))
    train, core_count = dataset.get_split(0).train, os.cpu_count() or 1
    evidence = Evidence(dataset.adjacency, dataset.features, train, dataset.labels[train])

    def compute_baseline(job_count: int) -> np.ndarray:
        scale = sparse.diags_array(dataset.adjacency.sum(axis=1).clip(min=1) ** -0.5)
        x = (scale @ dataset.adjacency @ scale)[train] @ dataset.features
        return mutual_info_classif(x, evidence.labels, n_jobs=job_count)

    tfi(evidence, 1)  # loads the kernel
    rows = []
    for thread_count in (1, core_count):
        functions = (
            lambda n=thread_count: tfi(evidence, n),
            lambda n=thread_count: compute_baseline(n),
        )
        rounds = [[time_function(function) for function in functions] for _ in range(3)]
        gfsbench_seconds, sklearn_seconds = map(statistics.median, zip(*rounds, strict=True))
        rows.append(
            {
                "threads": thread_count,
                "gfsbench": gfsbench_seconds,
                "sklearn": sklearn_seconds,
                "speedup": sklearn_seconds / gfsbench_seconds,
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
