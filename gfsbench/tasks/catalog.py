"""The `Task` class of each task name."""

from gfsbench.config.metrics import get_metric
from gfsbench.data.dataset import Dataset
from gfsbench.tasks.base import Task
from gfsbench.tasks.classification import BinaryTask, MulticlassTask
from gfsbench.tasks.regression import RegressionTask

TASKS: dict[str, type[Task]] = {
    "binary": BinaryTask,
    "multiclass": MulticlassTask,
    "regression": RegressionTask,
}


def make_task(dataset: Dataset, split: int, metric: str | None = None) -> Task:
    """Return the `Task` on `split` of `dataset`. `metric` defaults to `dataset.metric`."""
    task_type = TASKS[dataset.task_name]
    return task_type.fit(dataset, split, get_metric(metric or dataset.metric, dataset.task_name))
