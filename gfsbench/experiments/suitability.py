"""Checking models and selectors against a dataset before training."""

from collections import defaultdict
from collections.abc import Iterable

from gfsbench import registry
from gfsbench.config.settings import Settings
from gfsbench.data.dataset import Dataset
from gfsbench.registry.forward_signature import list_unfilled_parameters
from gfsbench.registry.specs import DIRECTION, WEIGHTS, WEIGHTS_UNLESS_TAKEN
from gfsbench.selection.selectors import check_selector_task
from gfsbench.utils.console import log_info


def check_methods(dataset: Dataset, models: Iterable[str], selectors: Iterable[str]) -> None:
    """Reject a selector that cannot score `dataset`, and log ignored edge attributes."""
    specs = {model: registry.get_model_spec(model) for model in models}
    ignored_by = {model: spec.ignored_edge_attributes for model, spec in specs.items()}
    for selector in selectors:
        check_selector_task(dataset, selector)
        spec = registry.get_selector_spec(selector)
        ignored_by[f"the selector {selector}"] = spec.ignored_edge_attributes
    is_present = {
        WEIGHTS: dataset.is_weighted,
        WEIGHTS_UNLESS_TAKEN: dataset.is_weighted,
        DIRECTION: dataset.is_directed,
    }
    for method, ignored in ignored_by.items():
        unused = [attribute for attribute in ignored if is_present[attribute]]
        if unused:
            log_info(f"{dataset.name}: {method} runs without the edges' {' and '.join(unused)}")
    untyped = [
        name for name, spec in specs.items() if spec.uses_graph and not spec.reads_edge_types
    ]
    if untyped and dataset.typed_edges and dataset.typed_edges.type_count > 1:
        log_info(
            f"{dataset.name}: the union of the {dataset.typed_edges.type_count:,} edge types is "
            f"used by {', '.join(untyped)}. gbdt-nfa, kernel-nfa and rgcn distinguish the types"
        )


def report_unused_inputs(cell_settings: Iterable[Settings]) -> None:
    """Log, once per model, inputs without effect and unfilled `forward` parameters."""
    cell_settings = list(cell_settings)
    _report_unused_transforms(cell_settings)
    for model in dict.fromkeys(item.model for item in cell_settings if item.label_input):
        if registry.get_model_spec(model).uses_graph is False:
            log_info(f"{model} reads no other node, so it trains as with label_input=false")
    for model, settings in {item.model: item for item in cell_settings}.items():
        if names := _list_unfilled_names(settings):
            log_info(
                f"{model}: gfsbench does not fill these parameters of forward, which keep their "
                f"defaults: {', '.join(names)}"
            )


def _report_unused_transforms(cell_settings: list[Settings]) -> None:
    names_by_model = defaultdict(list)
    for settings in cell_settings:
        for call in settings.transform_calls:
            if call.can_add_features or call.name == "feature_noise":
                names_by_model[settings.model].append(call.name)
    for model, names in names_by_model.items():
        if not registry.get_model_spec(model).reads_features:
            log_info(
                f"{model} reads no feature, so it ignores any features that these transforms add "
                f"or change: {', '.join(dict.fromkeys(names))}"
            )


def _list_unfilled_names(settings: Settings) -> list[str]:
    if not registry.get_model_spec(settings.model).is_plugin:
        return []
    network = registry.load_model(settings.model)
    if hasattr(network, "gfsbench_role"):  # a block or a layer
        return []
    if not hasattr(network, "forward"):
        try:
            network = registry.bind_probe_arguments(settings.model, settings.to_dict())()
            return [item.name for item in list_unfilled_parameters(network)]
        except Exception:  # the plug-in's first run reports its error, with the file and the line
            return []
    return [item.name for item in list_unfilled_parameters(network)]
