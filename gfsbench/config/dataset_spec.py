"""The settings that identify a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gfsbench.config.run_id import SHARED_BASELINE

GENERATED_DATASETS = ("synthetic", "synthetic-parity")
SIZE_KEYS = ("nodes", "degree", "features", "classes")  # the settings of a generated dataset
READ_OPTION_KEYS = ("task", "split_name")  # the settings that only affect a dataset's content


@dataclass(frozen=True)
class DatasetSpec:
    """The argument of `read_dataset`.

    Attributes:
        name: A name, a path or a plug-in.
        node_count: The nodes of a generated graph. Other datasets ignore the four sizes.
        degree: Its mean degree.
        feature_count: Its features.
        class_count: Its classes.
        task: Replaces `task` of graph.yaml, unless it is None.
        split_name: Replaces `split` of graph.yaml, or selects a Planetoid split.
    """

    name: str
    node_count: int = SHARED_BASELINE["nodes"]
    degree: float = SHARED_BASELINE["degree"]
    feature_count: int = SHARED_BASELINE["features"]
    class_count: int = SHARED_BASELINE["classes"]
    task: str | None = None
    split_name: str | None = None

    @classmethod
    def from_settings(cls, values: Mapping[str, Any]) -> Self:
        """Build the spec from validated settings, of which only `dataset` is required."""
        used_keys = get_dataset_keys(values["dataset"])
        values = SHARED_BASELINE | {key: values[key] for key in used_keys if key in values}
        return cls(
            name=values["dataset"],
            node_count=values["nodes"],
            degree=values["degree"],
            feature_count=values["features"],
            class_count=values["classes"],
            task=values["task"],
            split_name=values["split_name"],
        )


def get_dataset_keys(dataset: str) -> tuple[str, ...]:
    """Return the settings that affect the content of `dataset`."""
    return (
        ("dataset", *READ_OPTION_KEYS, *SIZE_KEYS)
        if dataset in GENERATED_DATASETS
        else ("dataset", *READ_OPTION_KEYS)
    )
