"""Feature scores of a dataset, computed by a named ranking selector and cached by content."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gfsbench import registry
from gfsbench.config.run_id import RUN_ID_BASELINE
from gfsbench.config.settings import Settings
from gfsbench.data.dataset import Dataset
from gfsbench.data.preprocessing.scaling import Normalization, scale_features
from gfsbench.data.splits import derive_run_seed
from gfsbench.errors import InputError
from gfsbench.registry.signatures import get_setting_arguments
from gfsbench.selection.evidence import Evidence
from gfsbench.utils.storage import get_cached_array


def has_standard_errors(selector: str) -> bool:
    """Return whether `selector` can estimate the standard errors of its scores."""
    return registry.get_selector_spec(selector).information_estimator is not None


def compute_feature_scores(
    dataset: Dataset,
    selector: str = "tfi",
    *,
    split: int = 0,
    hops: int = 1,
    normalize: Normalization = "none",
    label_fraction: float = 1.0,
    seed: int = 0,
    thread_count: int = 1,
    selector_params: dict[str, Any] | None = None,
    standard_errors: bool = False,
) -> NDArray[np.float64]:
    """Return [M]: one score per feature, higher where graph convolution should help more.

    Args:
        split, hops, normalize, label_fraction, seed: See `build_evidence`.
        selector_params: Keyword arguments of the selector's function.
        standard_errors: Return the scores' standard errors instead. Requires
            `has_standard_errors(selector)`.
    """
    check_selector_task(dataset, selector)
    selector_params = selector_params or {}

    def compute_scores() -> NDArray[np.float64]:
        evidence = build_evidence(dataset, split, hops, normalize, label_fraction, seed)
        function = registry.load_selector(selector)
        if registry.get_selector_spec(selector).is_plugin:
            scores = function(_copy_graph(evidence), **selector_params)
            return _validate_scores(selector, scores, feature_count=dataset.matrix.shape[1])
        if standard_errors:
            return function.estimate_standard_errors(evidence, thread_count, **selector_params)
        return function(evidence, thread_count, **selector_params)

    version = registry.get_selector_spec(selector).path, registry.get_selector_version(selector)
    key = version, dataset.checksum, split, hops, normalize, label_fraction, seed, selector_params
    return get_cached_array("errors" if standard_errors else "scores", key, compute_scores)


def compute_run_scores(
    settings: Settings,
    dataset: Dataset,
    split: int,
    thread_count: int,
    *,
    standard_errors: bool = False,
) -> NDArray[np.float64]:
    """Call `compute_feature_scores` with the selector and the options of a run's `settings`."""
    selector = settings.scorer
    params = get_setting_arguments(
        registry.get_selector_spec(selector).settings, RUN_ID_BASELINE | settings.selector_params
    )
    options = get_evidence_options(settings)
    return compute_feature_scores(
        dataset,
        selector,
        split=split,
        thread_count=thread_count,
        selector_params=params,
        standard_errors=standard_errors,
        **options,
    )


def get_evidence_options(settings: Settings) -> dict[str, Any]:
    """Return the keyword arguments of `build_evidence` that `settings` determines."""
    values = RUN_ID_BASELINE | settings.selector_params
    return {
        "hops": values["hops"],
        "normalize": settings.normalize if values["score_on"] == "normalized" else "none",
        "label_fraction": values["label_fraction"],
        "seed": settings.seed,
    }


def check_selector_task(dataset: Dataset, selector: str) -> None:
    """Raise `InputError` if `selector` requires class labels and `dataset` is a regression."""
    if dataset.task == "regression" and registry.get_selector_spec(selector).classification_only:
        raise InputError(
            f"selector={selector} requires class labels, but {dataset.name} is a regression "
            "dataset. Use another selector, such as tfi or tfi-stable",
            code="classification_only",
            fixes=[{"selector": "tfi"}],
            details={"selector": selector},
        )


def build_evidence(
    dataset: Dataset,
    split: int,
    hops: int = 1,
    normalize: Normalization = "none",
    label_fraction: float = 1.0,
    seed: int = 0,
) -> Evidence:
    """Return the selector input for `split` of `dataset`.

    Args:
        hops: The number of aggregation steps.
        normalize: The normalization to apply to the features.
        label_fraction: The fraction of the training nodes whose labels are included.
        seed: With `split`, seeds the label sample and the selector.
    """
    split_seed = derive_run_seed(seed, split)
    shuffled_nodes = np.random.RandomState(split_seed).permutation(dataset.get_split(split).train)
    train = np.sort(shuffled_nodes[: math.ceil(label_fraction * len(shuffled_nodes))])
    evidence = Evidence.from_dataset(dataset, train, hops, split_seed)
    return replace(evidence, matrix=scale_features(dataset.matrix, normalize))


def draw_random_scores(evidence: Evidence, thread_count: int) -> NDArray[np.float64]:
    """Return [M]: uniform random scores. This is the control selector `random`."""
    feature_count = evidence.matrix.shape[1]
    return np.random.RandomState(evidence.seed).random_sample(size=(feature_count,))


def _copy_graph(evidence: Evidence) -> Evidence:
    """Return `evidence` with a copy of the graph, which a plug-in may modify in place."""
    links = None if evidence.links is None else evidence.links.copy()
    return replace(evidence, adjacency=evidence.adjacency.copy(), links=links)


def _validate_scores(selector: str, output: Any, feature_count: int) -> NDArray[np.float64]:
    """Return the `output` of the plug-in `selector` as a finite float64 array [feature_count]."""
    scores = np.asarray(output, dtype=np.float64)
    requirement = f"selector {selector} must return {feature_count} finite scores, one per feature"
    if scores.shape != (feature_count,):
        raise InputError(
            f"{requirement}, got an array of shape {list(scores.shape)}",
            code="invalid_selector_shape",
            details={
                "selector": selector,
                "shape": list(scores.shape),
                "expected": [feature_count],
            },
        )
    if not np.isfinite(scores).all():
        raise InputError(
            f"{requirement}, got NaN or infinity",
            code="non_finite_selector_scores",
            details={"selector": selector},
        )
    return scores
