"""The built-in models, in the order of a report's rows."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gfsbench.registry.model_settings import HEADS, NORM, RESIDUAL, Weight
from gfsbench.registry.published_baselines import PUBLISHED_BASELINES
from gfsbench.registry.specs import (
    DIRECTION,
    SHAPE_KEYS,
    TRAINING_KEYS,
    WEIGHTS,
    MemoryProfile,
    ModelSpec,
    SettingSpec,
)
from gfsbench.utils.value_types import Count, UnitInterval

_Edges = Annotated[Count, Field(le=1000)]
_Steps = Annotated[Count, Field(le=10**5)]
_STRONG_SETTINGS = NORM | {
    "input_layer": SettingSpec(bool, False, "Whether a linear layer comes before the first"),
}

_CLASSIC_DEFAULTS: dict[str, Any] = {
    "optimizer": "adam",
    "lr": 1e-2,
    "weight_decay": 5e-4,
    "dropout": 0.5,
    "hidden": 64,
    "normalize": "row",
    "patience": 100,
}
_STRONG_DEFAULTS: dict[str, Any] = {
    "optimizer": "adam",
    "lr": 1e-2,
    "layers": 12,
    "hidden": 64,
    "epochs": 2000,
    "normalize": "none",
    "mlp_layers": 2,
}
# It covers the values that Luo et al., 2024, chose on their smaller graphs.
_STRONG_SEARCH: dict[str, Any] = {
    "layers": [1, 2, 3, 4, 6, 10],
    "hidden": [64, 256, 512],
    "lr": [1e-3, 5e-3, 1e-2],
    "weight_decay": [0.0, 5e-5, 5e-4, 1e-3, 1e-2],
    "dropout": [0.2, 0.3, 0.5, 0.7],
    "norm": ["none", "layer", "batch"],
    "residual": [False, True],
}

# The GFS paper's backbones: each is one block of the same residual stack.
BACKBONES = {
    "mlp": ModelSpec(
        "gfsbench.models.layers:MLPBlock",
        "The residual stack, without the graph",
        # Chosen on generated tables, where a deeper stack without weight decay overfits.
        defaults={"layers": 1, "hidden": 128, "dropout": 0.1, "lr": 3e-3, "weight_decay": 10.0},
        uses_graph=False,
        supports_sampling=True,
        memory_profile=MemoryProfile(target_rows=4, hops_per_layer=0, inference_rows=5),
    ),
    "gcn": ModelSpec(
        "gfsbench.models.backbones:GCN",
        "Graph convolution (Kipf and Welling, 2017)",
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=1, target_rows=3, inference_rows=5),
    ),
    "gat": ModelSpec(
        "gfsbench.models.backbones:GAT",
        "Graph attention (Veličković et al., 2018)",
        settings=HEADS,
        requires_divisible_hidden=True,
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=3, target_rows=3, edge_values=3, inference_rows=6),
    ),
    "sage": ModelSpec(
        "gfsbench.models.backbones:SAGE",
        "A node concatenated with its neighbours' mean (Hamilton et al., 2017)",
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=1, target_rows=4, inference_rows=7),
    ),
    "gt": ModelSpec(
        "gfsbench.models.backbones:GT",
        "Graph transformer (Shi et al., 2021)",
        settings=HEADS,
        requires_divisible_hidden=True,
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=4, target_rows=2, edge_values=2, inference_rows=6),
    ),
    "sgc": ModelSpec(
        "gfsbench.models.backbones:SGC",
        "Convolution without weights (Wu et al., 2019)",
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=1, target_rows=0),
    ),
    "appnp": ModelSpec(
        "gfsbench.models.backbones:APPNP",
        "Personalised PageRank (Gasteiger et al., 2019)",
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=1, target_rows=1, hops_per_layer=2),
    ),
    "acmgcn": ModelSpec(
        "gfsbench.models.backbones:ACMGCN",
        "A mix of low-pass, high-pass and no filter (Luan et al., 2022)",
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=2, target_rows=5, inference_rows=7),
    ),
    "fagcn": ModelSpec(
        "gfsbench.models.backbones:FAGCN",
        "Signed gates on the edges (Bo et al., 2021)",
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=2, target_rows=0, edge_values=3),
    ),
}
# Models with a custom architecture.
ARCHITECTURES = {
    # LG-GNN and its baselines.
    "classic-mlp": ModelSpec(
        "gfsbench.models.architectures.classic:ClassicMLP",
        "An MLP without skips or norms",
        paper_defaults=_CLASSIC_DEFAULTS,
        uses_graph=False,
    ),
    "classic-gcn": ModelSpec(
        "gfsbench.models.architectures.classic:ClassicGCN",
        "GCN as in its paper",
        paper_defaults=_CLASSIC_DEFAULTS | {"hidden": 16},
    ),
    "classic-gat": ModelSpec(
        "gfsbench.models.architectures.classic:ClassicGAT",
        "GAT as in its paper",
        settings=HEADS,
        paper_defaults=_CLASSIC_DEFAULTS | {"lr": 5e-3, "dropout": 0.6},
        requires_divisible_hidden=True,
    ),
    "h2gcn": ModelSpec(
        "gfsbench.models.architectures.h2gcn:H2GCN",
        "Concatenated 1-hop and 2-hop aggregations (Zhu et al., 2020)",
        paper_defaults=_CLASSIC_DEFAULTS,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    "goal": ModelSpec(
        "gfsbench.models.architectures.rewiring.goal:GOAL",
        "New edges to similar and dissimilar nodes (Zheng et al., 2023)",
        settings={
            "own_weight": SettingSpec(Weight, 1.0, "α, the weight of a node itself"),
            "like_weight": SettingSpec(Weight, 1.0, "β, the weight of its similar nodes"),
            "unlike_weight": SettingSpec(Weight, 1.0, "γ, the weight of its dissimilar nodes"),
            "cross_weight": SettingSpec(
                Weight, 1.0, "δ, the weight of its dissimilar nodes' similar nodes"
            ),
            "unlike_edges": SettingSpec(_Edges, 10, "Edges from each node to dissimilar nodes"),
            "embedding_steps": SettingSpec(_Steps, 30, "Pretraining steps, to find the new edges"),
        },
        paper_defaults=_CLASSIC_DEFAULTS | {"hidden": 512, "dropout": 0.0, "normalize": "none"},
        revision=2,
        classification_only=True,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
        transductive_only=True,
    ),
    "simga": ModelSpec(
        "gfsbench.models.architectures.rewiring.simga:SIMGA",
        "One aggregation by SimRank (Liu et al., 2023)",
        settings={
            "feature_share": SettingSpec(
                UnitInterval, 0.78, "δ, the weight of the features against the edges"
            ),
            "skip_weight": SettingSpec(Weight, 2.0, "The weight of a node itself, beside SimRank"),
        },
        paper_defaults=_CLASSIC_DEFAULTS | {"weight_decay": 1e-3, "normalize": "none"},
        revision=2,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
        transductive_only=True,
    ),
    "hog-gcn": ModelSpec(
        "gfsbench.models.architectures.rewiring.hog_gcn:HOGGCN",
        "Learned homophily of the pairs within two hops (Wang et al., 2022)",
        classification_only=True,
        paper_defaults=_CLASSIC_DEFAULTS | {"hidden": 256, "lr": 1e-3, "normalize": "none"},
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
        transductive_only=True,
    ),
    "bm-gcn": ModelSpec(
        "gfsbench.models.architectures.rewiring.bm_gcn:BMGCN",
        "Edges weighted by a block model of the classes (He et al., 2022)",
        classification_only=True,
        paper_defaults=_CLASSIC_DEFAULTS
        | {"layers": 3, "lr": 1e-3, "dropout": 0.7, "normalize": "none"},
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
        transductive_only=True,
    ),
    "ordered-gnn": ModelSpec(
        "gfsbench.models.architectures.ordered_gnn:OrderedGNN",
        "Gates that assign each hop separate units (Song et al., 2023)",
        paper_defaults=_CLASSIC_DEFAULTS
        | {"layers": 8, "hidden": 256, "lr": 5e-3, "weight_decay": 5e-6, "dropout": 0.2},
    ),
    "lg-gnn": ModelSpec(
        "gfsbench.models.architectures.rewiring.lg_gnn:LGGNN",
        "SimRank mixed with a learned local ranking (the LG-GNN paper)",
        classification_only=True,
        settings={
            "alpha": SettingSpec(Weight, 0.2, "The weight of the local matrix"),
            "beta": SettingSpec(Weight, 0.4, "The weight of SimRank"),
            "gamma": SettingSpec(Weight, 1.0, "The weight of the edges"),
            "mu": SettingSpec(UnitInterval, 0.5, "The weight of a node itself"),
            "local_mass": SettingSpec(Weight, 8.0, "The sum of each row of the local matrix"),
            **RESIDUAL,
        },
        paper_defaults=_CLASSIC_DEFAULTS | {"hidden": 256, "lr": 1e-3, "normalize": "none"},
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    # The tuned plain backbones of Luo et al., 2024.
    "strong-gcn": ModelSpec(
        "gfsbench.models.architectures.strong:StrongGCN",
        "A deep GCN with skips and norms (Luo et al., 2024)",
        settings=_STRONG_SETTINGS | RESIDUAL,
        paper_defaults=_STRONG_DEFAULTS,
        search_space=_STRONG_SEARCH,
        supports_sampling=True,
        memory_profile=MemoryProfile(is_global=True),
    ),
    "strong-sage": ModelSpec(
        "gfsbench.models.architectures.strong:StrongSAGE",
        "A deep SAGE with norms (Luo et al., 2024)",
        settings=_STRONG_SETTINGS,
        paper_defaults=_STRONG_DEFAULTS | {"layers": 15},
        search_space=_STRONG_SEARCH,
        supports_sampling=True,
        memory_profile=MemoryProfile(is_global=True),
    ),
    "strong-gat": ModelSpec(
        "gfsbench.models.architectures.strong:StrongGAT",
        "A deep GAT with skips and norms (Luo et al., 2024)",
        settings=HEADS | _STRONG_SETTINGS | RESIDUAL,
        paper_defaults=_STRONG_DEFAULTS | {"layers": 15, "heads": 1},
        search_space=_STRONG_SEARCH,
        requires_divisible_hidden=True,
        supports_sampling=True,
        memory_profile=MemoryProfile(source_rows=1, target_rows=2, edge_values=3, is_global=True),
    ),
    **PUBLISHED_BASELINES,
    "rgcn": ModelSpec(
        "gfsbench.models.architectures.rgcn:RGCN",
        "A weight matrix for each edge type and direction (Schlichtkrull et al., 2018)",
        settings={
            "bases": SettingSpec(
                Annotated[Count, Field(le=64)], 4, "B, the matrices that all edge types combine"
            ),
            **NORM,
        },
        defaults={"hidden": 64, "lr": 1e-2, "dropout": 0.2, "norm": "layer"},
        search_space={
            "layers": [1, 2, 3],
            "hidden": [32, 64, 128],
            "lr": [1e-3, 3e-3, 1e-2],
            "weight_decay": [0.0, 1e-2, 1.0],
            "dropout": [0.0, 0.2, 0.5],
            "bases": [2, 4, 8, 16],
        },
        reads_edge_types=True,
    ),
}
_ROUNDS = frozenset({"epochs", "patience"})
_TREES = {
    "shrinkage": SettingSpec(
        Annotated[UnitInterval, Field(gt=0)], 0.05, "The weight of each new tree"
    ),
    "leaves": SettingSpec(Annotated[Count, Field(ge=2, le=4096)], 31, "Maximum leaves per tree"),
    "leaf_size": SettingSpec(
        Annotated[Count, Field(le=10**9)] | Literal["auto"],
        20,
        "Minimum nodes per leaf. auto: a tenth of the training nodes, from 2 to 20, "
        "and fewer if most columns are rarely nonzero",
    ),
    "column_share": SettingSpec(
        Annotated[UnitInterval, Field(gt=0)],
        0.5,
        "The fraction of the columns that each tree samples",
    ),
    "best_round_by": SettingSpec(
        Literal["score", "loss"],
        "score",
        "Which validation value selects the number of rounds. The loss is less noisy",
    ),
}
_NFA_HOPS = {
    "nfa_hops": SettingSpec(
        Annotated[Count, Field(le=2)], 1, "2 adds the means over two hops, and neighbours' degrees"
    )
}
_COMPONENTS = {
    "components": SettingSpec(
        Annotated[Count, Field(le=1024)],
        None,
        "The number of singular vectors that summarize words, rare categories and embeddings",
    )
}
_KERNEL = _COMPONENTS | {
    "support_size": SettingSpec(
        Annotated[Count, Field(le=20_000)],
        6000,
        "The maximum number of training nodes. Time grows with its cube",
    )
}
_TREE_DEFAULTS = {
    "epochs": 2000,
    "patience": 50,
    "shrinkage": 0.1,
    "leaf_size": "auto",
    "column_share": 1.0,
}
_SPREAD = {
    "spread": SettingSpec(
        Annotated[UnitInterval, Field(gt=0)], 0.8, "The weight of each further propagation step"
    )
}
# Baselines that are not GNNs.
ESTIMATORS = {
    "gbdt": ModelSpec(
        "gfsbench.estimators.tabular.trees:BoostedTrees",
        "Boosted trees on the node's features (LightGBM)",
        settings=_TREES | _COMPONENTS,
        defaults=_TREE_DEFAULTS,
        used_settings=_ROUNDS,
        is_neural=False,
        revision=2,
        uses_torch=False,
        reads_raw_columns=True,
        synchronizes_threads=True,
        uses_graph=False,
    ),
    "gbdt-nfa": ModelSpec(
        "gfsbench.estimators.tabular.nfa:TreesWithAggregates",
        "Boosted trees that also have the neighbours' mean, maximum and minimum, and degrees",
        settings=_TREES | _COMPONENTS | _NFA_HOPS,
        defaults=_TREE_DEFAULTS,
        used_settings=_ROUNDS | {"label_input"},
        reads_edge_types=True,
        is_neural=False,
        revision=3,
        uses_torch=False,
        reads_raw_columns=True,
        synchronizes_threads=True,
    ),
    "kernel": ModelSpec(
        "gfsbench.estimators.tabular.kernel:KernelEstimator",
        "Kernel ridge regression on the node's features, with a learned weight for each",
        settings=_KERNEL,
        defaults={"epochs": 10, "patience": 2, "components": 32},
        used_settings=_ROUNDS,
        is_neural=False,
        uses_torch=False,
        uses_graph=False,
    ),
    "kernel-nfa": ModelSpec(
        "gfsbench.estimators.tabular.nfa:KernelWithAggregates",
        "Kernel ridge regression that also has the neighbourhood columns of gbdt-nfa",
        settings=_KERNEL | _NFA_HOPS,
        defaults={"epochs": 10, "patience": 2, "components": 32, "nfa_hops": 2},
        used_settings=_ROUNDS | {"label_input"},
        reads_edge_types=True,
        is_neural=False,
        uses_torch=False,
    ),
    "label-prop": ModelSpec(
        "gfsbench.estimators.propagation:LabelPropagation",
        "Known labels propagated along the edges, without features (Zhou et al., 2003)",
        settings=_SPREAD,
        defaults={"epochs": 50},
        reads_features=False,
        reads_labels=True,
        used_settings=_ROUNDS,
        is_neural=False,
    ),
    "correct-smooth": ModelSpec(
        "gfsbench.estimators.propagation:CorrectAndSmooth",
        "An MLP, corrected by propagating its residuals and the labels (Huang et al., 2021)",
        settings=_SPREAD,
        used_settings=SHAPE_KEYS | TRAINING_KEYS | {"normalize"},
        reads_labels=True,
        has_postprocessing=True,
    ),
}
NETWORKS = BACKBONES | ARCHITECTURES
MODELS = NETWORKS | ESTIMATORS
MLP_BRANCH_MODEL = "mlp"  # the model of GFS's second branch
