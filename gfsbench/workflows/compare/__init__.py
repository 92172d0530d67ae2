"""`compare`: models with and without the graph on one dataset, within a time budget."""

from gfsbench.workflows.compare.result import ComparisonResult
from gfsbench.workflows.compare.workflow import compare_models

__all__ = ["ComparisonResult", "compare_models"]
