"""The columns of runs.csv."""

from gfsbench.config.metrics import METRICS
from gfsbench.config.settings import SETTING_KEYS

REQUIRED_COLUMNS = (
    *("run_id", "dataset", "model", "selector", "ratio", "split", "seed", "metric", "val", "test"),
    *("best_epoch", "epochs", "parameters", "seconds", "status"),
)
# The results of a fit. Runs with the same `fit_id` share them.
OUTCOME_COLUMNS = (
    *("val", "test", "best_epoch", "parameters", "seconds", "status", "reason"),
    "error_code",
    *("train_nodes", "test_nodes", "precision", "peak_memory_mb"),
    *(metric.column for metric in METRICS.values()),
    "test_shifts",
    *("device", "threads", "gfsbench_version", "torch_version", "numba_version", "python_version"),
)
IDENTITY_COLUMNS = ("config_id", "fit_id", "dataset_checksum", "dataset_file", "finished")
COLUMNS = tuple(
    dict.fromkeys((*REQUIRED_COLUMNS, *SETTING_KEYS, *OUTCOME_COLUMNS, *IDENTITY_COLUMNS))
)
TEXT_COLUMNS = ("dataset", "dataset_file", "reason")
