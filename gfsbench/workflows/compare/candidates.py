"""The models that `compare` can train, and their hyperparameter search spaces."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gfsbench.config.settings import format_method_name
from gfsbench.experiments.dataset_info import DatasetInfo

SearchSpace = dict[str, list[Any]]

# The order and the first values follow benchmarks/portfolio.py. All networks share the width and
# the learning rate, so that a difference to the MLP is not due to them.
_NETWORK_SETTINGS = {"hidden": 64, "layers": 3, "lr": 1e-2, "weight_decay": 0.0}
_NETWORK_SETTINGS |= {"epochs": 300, "patience": 50}
_NETWORK_SPACE: SearchSpace = {"dropout": [0.2, 0.5], "layers": [3, 1], "weight_decay": [0.0, 3.0]}
_LABEL_INPUT_SPACE: SearchSpace = {"label_input": [True, False], "dropout": [0.2, 0.5]}
_LABEL_INPUT_SPACE |= {"layers": [3, 1]}
# An epoch of SIGN is cheap, and with `label_input` its validation score is noisy.
_SIGN_SETTINGS = _NETWORK_SETTINGS | {"layers": 2, "patience": 100}
_SIGN_SPACE: SearchSpace = {"dropout": [0.2, 0.5], "label_input": [True, False], "powers": [3, 1]}
_DEEP_SPACE: SearchSpace = {"dropout": [0.2, 0.5], "layers": [8, 4], "label_input": [False, True]}
_GFS_SPACE: SearchSpace = {"ratio": [0.5, 0.2, 0.8], "dropout": [0.2, 0.5]}
_COMPONENT_COUNTS = [32, 128]
_TREE_SETTINGS = {"patience": 30, "best_round_by": "loss", "components": _COMPONENT_COUNTS[0]}
_NFA_SETTINGS = {"label_input": True, "nfa_hops": 2}
_SMALL_TRAIN_COUNT = 5000  # below it, the first trial has small trees
_MIN_TREE_COLUMN_COUNT = 2  # a tree needs two columns to learn an interaction
_FIRST_TREE_COLUMN_COUNT = 10  # the minimum in the first trial


class CandidateSpec(NamedTuple):
    """A model and its search space.

    Attributes:
        space: The hyperparameters, in the order in which the search adds them. One that is not
            searched yet has its first value.
        fixed: The values of other settings.
        baseline: The name of the graph-free candidate of the same model family, which must be
            tuned at least as far as this one.
    """

    model: str
    space: SearchSpace
    fixed: Mapping[str, Any] = {}
    selector: str = "none"
    baseline: str | None = None

    @property
    def name(self) -> str:
        return format_method_name(self.model, self.selector)

    def fix_settings(self, values: Mapping[str, Any]) -> "CandidateSpec":
        """Return the candidate with the settings `values`, which it no longer searches."""
        space = {key: choices for key, choices in self.space.items() if key not in values}
        return self._replace(space=space, fixed={**self.fixed, **values})


# Candidates that enter the search, and are tuned, in the same step.
CandidateGroup = tuple[CandidateSpec, ...]
SAGE = CandidateSpec("sage", _LABEL_INPUT_SPACE, _NETWORK_SETTINGS)


def build_candidate_groups(
    info: DatasetInfo, column_count: int, has_edge_types: bool = False
) -> list[CandidateGroup]:
    """Return every candidate, in search order.

    A graph-free model shares its group with its counterpart that uses the graph. Both sides of
    the graph verdict therefore have the same model families, whatever the time budget.

    Args:
        info: The dataset's sizes.
        column_count: The number of columns that graph-free trees read.
        has_edge_types: Whether to include the relational GNN.
    """
    tree_space = _build_tree_space(column_count, info.train_count)
    nfa_space = _build_tree_space(column_count * (1 + info.aggregate_count), info.train_count)
    nfa_space = {key: nfa_space[key] for key in tree_space}  # equal trial counts
    trees = (
        CandidateSpec("gbdt", tree_space, _TREE_SETTINGS),
        CandidateSpec("gbdt-nfa", nfa_space, _TREE_SETTINGS | _NFA_SETTINGS),
    )
    is_wide = info.feature_count > _COMPONENT_COUNTS[-1]
    kernel_space: SearchSpace = {"components": _COMPONENT_COUNTS} if is_wide else {}
    kernels = (
        CandidateSpec("kernel", kernel_space),
        CandidateSpec("kernel-nfa", kernel_space, _NFA_SETTINGS),
    )
    mlp = CandidateSpec("mlp", _NETWORK_SPACE, _NETWORK_SETTINGS)
    networks = [
        *([CandidateSpec("rgcn", _LABEL_INPUT_SPACE, _NETWORK_SETTINGS)] if has_edge_types else []),
        CandidateSpec("strong-gcn", _DEEP_SPACE, _NETWORK_SETTINGS),
        SAGE,
        mlp._replace(model="correct-smooth"),
        mlp._replace(model="gcn"),
        mlp._replace(model="sage", space=_GFS_SPACE, selector="tfi-stable"),
    ]
    return [
        trees,
        kernels,
        (CandidateSpec("label-prop", {"spread": [0.8, 0.5, 0.95]}),),
        (mlp, CandidateSpec("sign", _SIGN_SPACE, _SIGN_SETTINGS)),
        *((network._replace(baseline="mlp"),) for network in networks),
    ]


def _build_tree_space(column_count: int, train_count: int) -> SearchSpace:
    """Return the space for trees. The first trial samples 30% of the columns of a wide table."""
    space: SearchSpace = {"leaves": [7, 31] if train_count < _SMALL_TRAIN_COUNT else [31, 7]}
    if column_count > _MIN_TREE_COLUMN_COUNT:
        first_share = round(min(1.0, max(0.3, _FIRST_TREE_COLUMN_COUNT / column_count)), 2)
        small_share = round(max(column_count**-0.5, _MIN_TREE_COLUMN_COUNT / column_count), 2)
        space["column_share"] = [first_share, 1.0 if first_share < 1 else small_share]
    return space | {"shrinkage": [0.1, 0.03]}
