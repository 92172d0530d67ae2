"""The size heuristic: a run's relative work and memory, from its settings and its graph's sizes.

The formulas describe a GCN, or one pass over the data for a model without hidden layers. A model's
actual rate is measured: see `execution.workers.estimate`.
"""

import math

from gfsbench import registry
from gfsbench.config.memory import RUNTIME_BYTES, GraphSizes, estimate_layer_sizes, estimate_memory
from gfsbench.config.settings import Settings
from gfsbench.data.matrix import MAX_SPARSE_DENSITY, is_sparse_efficient
from gfsbench.experiments.dataset_info import DatasetInfo

_LAYER_OVERHEAD = 1e7  # the fixed cost of a layer's calls from Python, in multiplications
_VALUES_PER_NODE = 12_500  # a model with `synchronizes_threads` gets a thread per 50M values


def estimate_epoch_work(settings: Settings, info: DatasetInfo) -> float:
    """Return the cost of one epoch, in multiplications on a CPU."""
    spec = registry.get_model_spec(settings.model)
    edge_count = 0 if spec.uses_graph is False else 2 * info.edge_count
    if not spec.is_neural:
        return (
            10 * info.output_count * (_count_table_values(settings, info) + edge_count)
            + _LAYER_OVERHEAD
        )
    if settings.is_sampled:
        return _estimate_sampled_work(settings, info)

    input_work = count_stored_values(info) * settings.hidden / (settings.bins or 1)
    edge_work = 2 * settings.layers * edge_count * settings.hidden
    node_work, layer_count = 0, 0
    for depth, width in _list_branch_shapes(settings):
        node_work += depth * info.node_count * width * (2 * width + 100)
        layer_count += depth
    # The backward pass costs twice as much as the forward pass.
    return 3 * (input_work + edge_work + node_work) + _LAYER_OVERHEAD * (layer_count + 2)


def _estimate_sampled_work(settings: Settings, info: DatasetInfo) -> float:
    """Return the cost of an epoch's sampled steps, and of validation on complete neighbourhoods."""
    sizes, width = get_graph_sizes(info), settings.hidden

    def estimate_forward_work(target_count: float, fanout: int | None) -> float:
        layers = estimate_layer_sizes(settings, sizes, target_count, fanout)
        work = layers[0].source_count * width * (count_stored_values(info) / info.node_count + 100)
        for layer in layers:
            work += width * (layer.target_count * (2 * width + 100) + 20 * layer.edge_count)
        return work + _LAYER_OVERHEAD * (len(layers) + 2) / 3

    step_count = math.ceil(info.train_count / (settings.batch_size or info.train_count))
    step_work = 3 * estimate_forward_work(info.train_count / step_count, settings.fanout)
    return step_count * step_work + estimate_forward_work(info.train_count / 2, None)


def get_graph_sizes(info: DatasetInfo) -> GraphSizes:
    """Return the sizes from which `config.memory` estimates a run on the dataset of `info`."""
    return GraphSizes(
        node_count=info.node_count,
        edge_count=2 * info.edge_count,
        feature_count=info.feature_count,
        values_per_node=info.feature_count * (2 * info.density if _is_sparse(info) else 1),
        train_count=info.train_count,
        neighbor_degree=info.neighbor_degree,
    )


def _is_sparse(info: DatasetInfo) -> bool:
    shape = info.node_count, info.feature_count
    return is_sparse_efficient(round(info.density * math.prod(shape)), shape)


def estimate_epoch_count(settings: Settings) -> int:
    """Return `epochs`, or the typical length of a fit with early stopping if that is lower."""
    if settings.patience is None:
        return settings.epochs
    return min(settings.epochs, 100 + 2 * settings.patience)


def estimate_run_bytes(settings: Settings, info: DatasetInfo) -> float:
    """Return the peak memory of a run, without that of an idle worker."""
    if registry.get_model_spec(settings.model).supports_sampling:
        return estimate_memory(settings, get_graph_sizes(info), on_gpu=False).host - RUNTIME_BYTES
    value_count = 4 * count_stored_values(info) + 40 * info.edge_count
    if not registry.get_model_spec(settings.model).is_neural:
        if support_size := settings.method_params.get("support_size"):
            value_count += min(support_size, info.train_count) ** 2  # the kernel matrix
        return 4 * (value_count + 2 * _count_table_values(settings, info))
    for depth, width in _list_branch_shapes(settings):
        value_count += info.node_count * width * (5 * depth + 6)  # activations
        value_count += 5 * width * (info.feature_count + 2 * depth * width)  # weights and Adam
    return 4 * value_count


def get_parallel_size(settings: Settings, info: DatasetInfo) -> int:
    """Return the node count from which a run's thread count is chosen."""
    if not registry.get_model_spec(settings.model).synchronizes_threads:
        return info.node_count
    return max(1, math.ceil(_count_table_values(settings, info) / _VALUES_PER_NODE))


def count_stored_values(info: DatasetInfo) -> float:
    """Return the size of the feature matrix. A sparse one counts as a dense one of equal cost."""
    return info.node_count * info.feature_count * min(1.0, info.density / MAX_SPARSE_DENSITY)


def _count_table_values(settings: Settings, info: DatasetInfo) -> float:
    """Return the size of the features, with their neighbour aggregates if the graph is used."""
    copy_count = (
        1 + info.aggregate_count if registry.get_model_spec(settings.model).uses_graph else 1
    )
    return copy_count * count_stored_values(info)


def _list_branch_shapes(settings: Settings) -> list[tuple[int, int]]:
    """Return the depth and the width of the GNN branch, and of the MLP branch if there is one."""
    has_mlp_branch = settings.selector != "none" or settings.match == "gfs"
    return [(settings.layers, settings.hidden)] + [settings.mlp_shape] * has_mlp_branch
