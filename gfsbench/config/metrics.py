"""The metric registry. Importing this module imports neither torch nor scikit-learn.

To add a metric, add an entry to `METRICS`. It becomes a valid value of the setting `metric`, and
every run of a matching task stores it in the column `test_NAME`.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from gfsbench.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

Score = TypeVar("Score", float, "Tensor")

TaskName = Literal["binary", "multiclass", "regression"]
DEFAULT_METRICS: dict[TaskName, str] = {
    "binary": "roc_auc",
    "multiclass": "accuracy",
    "regression": "r2",
}
_BINARY = ("binary",)
_CLASSIFICATION = ("binary", "multiclass")
_REGRESSION = ("regression",)


@dataclass(frozen=True)
class Metric:
    """An evaluation metric.

    Attributes:
        name: The identifier in settings and in runs.csv.
        title: The display name in tables and figures.
        function: `module:name` of a scikit-learn style function of (y_true, y_pred).
        tasks: The names of the tasks that the metric applies to.
        prediction_type: The content of y_pred. `decision`: each node's predicted class or value.
            `ranking`: a score that increases with the probability of the positive class.
        options: Keyword arguments of `function`.
        higher_is_better: Whether model selection maximizes the metric.
        unit: With `%`, the value of `function` is multiplied by 100.
        device_scorer: The name of an equivalent scorer factory in `tasks.device_metrics`. Without
            one, each epoch calls `function` on the host, which rules out CUDA graphs.
    """

    name: str
    title: str
    function: str
    tasks: tuple[str, ...] = _CLASSIFICATION
    prediction_type: Literal["decision", "ranking"] = "decision"
    options: Mapping[str, Any] = field(default_factory=dict)
    higher_is_better: bool = True
    unit: Literal["%", ""] = "%"
    device_scorer: str | None = None

    @property
    def label(self) -> str:
        """The title and the unit, such as `ROC AUC in %`."""
        return f"{self.title} in {self.unit}" if self.unit else self.title

    @property
    def column(self) -> str:
        """The runs.csv column of the test score, which is stored regardless of a run's `metric`."""
        return f"test_{self.name}"

    def score(self, y_true: Any, y_pred: Any) -> float:
        """Return the metric of `y_pred` [n] against `y_true` [n], in `unit`."""
        value = float(pkgutil.resolve_name(self.function)(y_true, y_pred, **self.options))
        return 100 * value if self.unit == "%" else value

    def to_signed_score(self, score: Score) -> Score:
        """Return `score`, negated if lower is better, so that the best score is the maximum."""
        return score if self.higher_is_better else -score


_BUILTIN_METRICS = (
    Metric(
        "accuracy",
        "accuracy",
        "sklearn.metrics:accuracy_score",
        device_scorer="make_accuracy_scorer",
    ),
    Metric(
        "balanced_accuracy",
        "balanced accuracy",
        "sklearn.metrics:recall_score",
        # A class that is absent from y_true is excluded from the mean.
        options={"average": "macro", "zero_division": float("nan")},
        device_scorer="make_balanced_accuracy_scorer",
    ),
    Metric(
        "macro_f1",
        "macro F1",
        "sklearn.metrics:f1_score",
        options={"average": "macro"},
        device_scorer="make_macro_f1_scorer",
    ),
    Metric(
        "roc_auc",
        "ROC AUC",
        "sklearn.metrics:roc_auc_score",
        tasks=_BINARY,
        prediction_type="ranking",
        device_scorer="make_roc_auc_scorer",
    ),
    Metric(
        "average_precision",
        "average precision",
        "sklearn.metrics:average_precision_score",
        tasks=_BINARY,
        prediction_type="ranking",
        device_scorer="make_average_precision_scorer",
    ),
    Metric(
        "r2", "R²", "sklearn.metrics:r2_score", tasks=_REGRESSION, device_scorer="make_r2_scorer"
    ),
    Metric(
        "mae",
        "MAE",
        "sklearn.metrics:mean_absolute_error",
        tasks=_REGRESSION,
        higher_is_better=False,
        unit="",
        device_scorer="make_mae_scorer",
    ),
    Metric(
        "rmse",
        "RMSE",
        "sklearn.metrics:root_mean_squared_error",
        tasks=_REGRESSION,
        higher_is_better=False,
        unit="",
        device_scorer="make_rmse_scorer",
    ),
)
METRICS = {metric.name: metric for metric in _BUILTIN_METRICS}


def get_stored_metric(name: str) -> Metric:
    """Return the metric `name` of a result row. For an unregistered name, higher is better."""
    return METRICS.get(name) or Metric(name, title=name, function="", tasks=())


def get_task_metrics(task_name: TaskName) -> list[Metric]:
    """Return the metrics that apply to the task `task_name`."""
    return [metric for metric in METRICS.values() if task_name in metric.tasks]


def get_metric(name: str, task_name: TaskName) -> Metric:
    """Return the metric `name`, which must apply to the task `task_name`."""
    metric = METRICS[name]
    if task_name not in metric.tasks:
        valid_names = [valid_metric.name for valid_metric in get_task_metrics(task_name)]
        raise InputError(
            f"metric={name} requires a {' or '.join(metric.tasks)} task, but the dataset's task "
            f"is {task_name}. Use one of: {', '.join(valid_names)}",
            code="metric_task_mismatch",
            fixes=[{"metric": valid_name} for valid_name in valid_names],
            details={"metric": name, "task": task_name},
        )
    return metric
