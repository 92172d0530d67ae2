"""Reading and downloading datasets outside a suite."""

from collections.abc import Mapping, Sequence
from typing import Any

from gfsbench.config.dataset_spec import (
    GENERATED_DATASETS,
    READ_OPTION_KEYS,
    SIZE_KEYS,
    DatasetSpec,
)
from gfsbench.data.dataset import Dataset
from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.data.datasets.download import download_dataset
from gfsbench.data.load import read_dataset
from gfsbench.errors import InputError
from gfsbench.experiments.options import normalize_keys
from gfsbench.experiments.schema import SettingsParser, SettingsSchema
from gfsbench.utils.console import log_info


def read_dataset_with_options(dataset: str, options: Mapping[str, Any]) -> Dataset:
    """Return the dataset with the name or path `dataset`.

    `options` are the sizes of a generated dataset, or else keys of graph.yaml.
    """
    parser = SettingsParser(SettingsSchema())
    settings = parser.parse_mapping({"dataset": dataset}, parser.parse_value)
    if settings["dataset"] in GENERATED_DATASETS:
        spec_options, read_options = normalize_keys(options, (*SIZE_KEYS, *READ_OPTION_KEYS)), {}
    else:
        spec_options = {key: value for key, value in options.items() if key in READ_OPTION_KEYS}
        read_options = {key: value for key, value in options.items() if key not in READ_OPTION_KEYS}
    settings |= parser.parse_mapping(spec_options, parser.parse_value)
    return read_dataset(DatasetSpec.from_settings(settings), **read_options)


def download_datasets(names: Sequence[str], mirror: str | None) -> None:
    """Download the built-in datasets among `names`, from `mirror` if it is set.

    A failure does not stop the other downloads. One `InputError` then reports all failures.
    """
    errors = {}
    for name in names:
        try:
            if name in CATALOG:
                download_dataset(CATALOG[name], mirror)
        except InputError as error:
            errors[name] = error
        else:
            log_info(f"{name} is ready")
    if errors:
        first_error, *_ = errors.values()
        other_names = ", ".join(list(errors)[1:])
        raise InputError(
            f"{first_error}. Also failed: {other_names}" if other_names else str(first_error),
            code=first_error.code,
            details=first_error.details | {"datasets": list(errors)},
            errors=errors.values(),
        )
