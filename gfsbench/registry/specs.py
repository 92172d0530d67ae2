"""The specs of settings, models, selectors and embeddings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError

from gfsbench.errors import InputError
from gfsbench.utils.value_types import convert_validation_error

# The shared settings that only some models use.
SHAPE_KEYS = frozenset({"layers", "hidden", "dropout"})
_OPTIMIZER_KEYS = frozenset({"optimizer", "lr", "weight_decay", "scheduler", "warmup_epochs"})
TRAINING_KEYS = _OPTIMIZER_KEYS | {"epochs", "patience", "precision"}
INPUT_KEYS = frozenset({"normalize", "embedding", "selector", "match", "bins", "bin", "bins_by"})
OPTIONAL_KEYS = SHAPE_KEYS | TRAINING_KEYS | INPUT_KEYS | {"backend", "label_input"}
SAMPLING_KEYS = frozenset({"batch_size", "fanout"})  # see `ModelSpec.supports_sampling`

# The edge attributes that a model or a selector may ignore, as they appear in messages.
WEIGHTS = "weights"
DIRECTION = "direction"
# For a plug-in function, whose module's signature is unknown until it is built.
WEIGHTS_UNLESS_TAKEN = "weights, unless its forward takes edge_weight"


@dataclass(frozen=True, eq=False)
class SettingSpec:
    """The type and the baseline value of a setting.

    A run id omits a setting whose value is `default`, so a built-in `default` must never change.
    To give a model another default, use the `defaults` of its spec.

    Attributes:
        value_type: A type that pydantic can validate.
        default: The value if none is provided.
        description: A short description, for `gfsbench models`.
        parameter: For a plug-in, the keyword argument that receives the value.
    """

    value_type: Any
    default: Any
    description: str = ""
    parameter: str | None = None

    def validate(self, value: Any) -> Any:
        """Return the validated and normalized `value`. Text may be a number or `none`."""
        if isinstance(value, list | dict):
            raise InputError(
                "expected one value; put several under grid or search", code="expected_scalar"
            )
        if self.default is None and str(value).lower() in {"none", "null", ""}:
            return None
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            raise convert_validation_error(error) from error

    @cached_property
    def _adapter(self) -> TypeAdapter:
        return TypeAdapter(self.value_type)


class MemoryProfile(NamedTuple):
    """The tensors that a network holds at its peak. A row has `hidden` values.

    Attributes:
        source_rows, target_rows: Rows that each layer saves per source node and per target node.
        first_layer_rows: Further rows per source node of the first layer, such as gradients.
        edge_values: Values that each layer saves per edge and attention head.
        messages: Rows per edge, which a layer holds temporarily.
        inference_rows: Rows per node in a forward pass without gradients.
        hops_per_layer: The message-passing steps of each layer.
        is_global: Without sampling, every layer computes all nodes.
        is_merged: With sampling, every layer computes all nodes of the subgraph.
        power_key: The setting that counts the propagated copies of the features in its input.
    """

    source_rows: float = 0
    target_rows: float = 3
    first_layer_rows: float = 2
    edge_values: float = 0
    messages: float = 0
    inference_rows: float = 4
    hops_per_layer: int = 1
    is_global: bool = False
    is_merged: bool = False
    power_key: str | None = None


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model's settings and capabilities, which are available without importing it.

    Attributes:
        path: `module:object` of a `Block`, an `Architecture`, a network or an `Estimator`.
        summary: One line, for `gfsbench models`.
        settings: The specs of its model-specific settings, by name.
        paper_defaults: Its paper's hyperparameters, which replace all of gfsbench's defaults.
        defaults: Values that override individual defaults of gfsbench.
        search_space: The lists and ranges of `search: auto`, in a suite's syntax. If it is empty,
            `config.defaults.get_search_space` returns a general one.
        used_settings: The shared settings in `OPTIONAL_KEYS` that affect it.
        revision: Increase it when the model's results change, so that its runs are retrained.
        requires_divisible_hidden: Whether `hidden` must be divisible by `heads`.
        classification_only: Whether it supports only classification.
        ignored_edge_attributes: What it does not use: `WEIGHTS`, `DIRECTION` or both.
        transductive_only: Whether it has weights for each node, or is otherwise tied to one graph.
        reads_features: Whether its predictions depend on the features.
        reads_labels: Whether it predicts from the known labels of a graph without `label_input`.
        reads_edge_types: Whether it distinguishes edge types. Otherwise it uses their union.
        uses_graph: Whether its predictions depend on the edges. None for a plug-in function,
            whose module must be built first: see `registry.is_graph_model`.
        is_neural: Whether it trains a neural network, whose size determines its time and memory.
        warmup_setting: Its setting for the fraction of `epochs` that trains only part of it.
        has_postprocessing: Whether steps after the network's training change its validation score.
        uses_torch: Whether its estimator needs torch. Otherwise it accepts data without a device.
        reads_raw_columns: Whether it reads categories and missing values without their encoding.
        synchronizes_threads: Whether its threads synchronize so often that only a very large
            table benefits from more than one.
        supports_sampling: Whether it can train on mini-batches, with `batch_size` and `fanout`.
        memory_profile: The basis of the memory estimate in `config.memory`.
        is_plugin: Whether it is a user's code.
    """

    path: str
    summary: str
    settings: Mapping[str, SettingSpec] = field(default_factory=dict)
    paper_defaults: dict[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    search_space: Mapping[str, Any] = field(default_factory=dict)
    used_settings: frozenset[str] = OPTIONAL_KEYS
    revision: int = 1
    requires_divisible_hidden: bool = False
    classification_only: bool = False
    ignored_edge_attributes: tuple[str, ...] = ()
    transductive_only: bool = False
    reads_features: bool = True
    reads_labels: bool = False
    reads_edge_types: bool = False
    uses_graph: bool | None = True
    is_neural: bool = True
    warmup_setting: str | None = None
    has_postprocessing: bool = False
    uses_torch: bool = True
    reads_raw_columns: bool = False
    synchronizes_threads: bool = False
    supports_sampling: bool = False
    memory_profile: MemoryProfile = field(default_factory=lambda: MemoryProfile(is_global=True))
    is_plugin: bool = False

    @property
    def sampling_keys(self) -> frozenset[str]:
        """The settings in `SAMPLING_KEYS` that affect it."""
        if not self.supports_sampling:
            return frozenset()
        return SAMPLING_KEYS if self.memory_profile.hops_per_layer else SAMPLING_KEYS - {"fanout"}


@dataclass(frozen=True, eq=False)
class SelectorSpec:
    """A selector's settings and capabilities, which are available without importing it.

    Attributes:
        path: `module:object`. For `ranking`, a function from `Evidence` to scores of shape
            [features]. For `gate`, a module that learns each branch's weight for each feature.
        summary: One line, for `gfsbench models`.
        kind: `ranking` partitions the features by `ratio`. `gate` and `all` pass every feature to
            both branches, and `plain` has no MLP branch.
        settings: The specs of its selector-specific settings, by name.
        revision: Increase it when the scores change, so that its runs are retrained.
        is_reversed: Whether the top-scoring features go to the MLP branch.
        ignored_edge_attributes: What it does not use: `WEIGHTS`, `DIRECTION` or both.
        classification_only: Whether it supports only classification.
        uses_graph: Whether its scores depend on the edges.
        is_plugin: Whether it is a user's code.
        title: The label of its scores in tables, if that is not its name.
        information_estimator: The kind of estimator, if it is an `InformationSelector`, which has
            standard errors and a significance test. `knn` is slower and noisier.
        has_accuracy_bound: Whether `compute_accuracy_bound` applies to its scores.
    """

    path: str
    summary: str
    kind: Literal["ranking", "gate", "all", "plain"] = "ranking"
    settings: Mapping[str, SettingSpec] = field(default_factory=dict)
    revision: int = 1
    is_reversed: bool = False
    ignored_edge_attributes: tuple[str, ...] = ()
    classification_only: bool = False
    uses_graph: bool = True
    is_plugin: bool = False
    title: str = ""
    information_estimator: Literal["knn", "binned"] | None = None
    has_accuracy_bound: bool = False


@dataclass(frozen=True, eq=False)
class EmbeddingSpec:
    """The capabilities of a value of the setting `embedding`.

    Attributes:
        width: The number of features that replace the dataset's. None if they are not replaced.
        transductive_only: Whether it exists only for the nodes of the training graph.
        uses_graph: Whether it depends on the edges.
    """

    width: int | None = None
    transductive_only: bool = False
    uses_graph: bool = False
