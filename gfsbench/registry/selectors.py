"""The built-in selectors, in the order of a report's rows."""

from typing import Annotated

from pydantic import Field

from gfsbench.registry.specs import DIRECTION, WEIGHTS, SelectorSpec, SettingSpec
from gfsbench.utils.value_types import Count, UnitInterval, make_choice_type

HOPS = {"hops": SettingSpec(Annotated[Count, Field(le=64)], 1, "Steps of aggregation")}
SCORE_ON = {
    "score_on": SettingSpec(
        make_choice_type("kind of features", "raw", "normalized"),
        "raw",
        "Which features are scored",
    )
}
LABEL_FRACTION = {
    "label_fraction": SettingSpec(
        Annotated[UnitInterval, Field(gt=0)],
        1.0,
        "The fraction of the training labels that it uses",
    )
}
EVIDENCE_SETTINGS = HOPS | SCORE_ON | LABEL_FRACTION  # they shape the `Evidence` itself
# The spec of a plug-in selector whose code is not imported, such as that of a stored run.
UNLOADED_SELECTOR = SelectorSpec("", "A plug-in", settings=EVIDENCE_SETTINGS)
DEFAULT_SELECTOR = "tfi"

SELECTORS = {
    "none": SelectorSpec("", "The plain model, without GFS", kind="plain", uses_graph=False),
    "tfi": SelectorSpec(
        "gfsbench.selection.tfi:tfi",
        "Mutual information of the label and a feature's aggregate (the GFS paper)",
        settings=EVIDENCE_SETTINGS,
        title="TFI",
        information_estimator="knn",
        has_accuracy_bound=True,
    ),
    "tfi-stable": SelectorSpec(
        "gfsbench.selection.stable:tfi_stable",
        "The same quantity, by an estimator with less noise",
        settings=EVIDENCE_SETTINGS,
        information_estimator="binned",
    ),
    "h-ge": SelectorSpec(
        "gfsbench.selection.homophily:compute_edge_homophily",
        "Generalised edge homophily",
        settings=SCORE_ON,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    "h-attr": SelectorSpec(
        "gfsbench.selection.homophily:compute_attribute_homophily",
        "Attribute homophily",
        settings=SCORE_ON,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    "h-sim-cos": SelectorSpec(
        "gfsbench.selection.homophily:compute_cosine_similarity",
        "Local similarity, by cosine",
        settings=SCORE_ON,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    "h-sim-euc": SelectorSpec(
        "gfsbench.selection.homophily:compute_euclidean_similarity",
        "Local similarity, by Euclidean distance",
        settings=SCORE_ON,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    "h-ctf": SelectorSpec(
        "gfsbench.selection.homophily:compute_class_controlled_homophily",
        "Class-controlled feature homophily",
        settings=SCORE_ON | LABEL_FRACTION,
        classification_only=True,
        ignored_edge_attributes=(WEIGHTS, DIRECTION),
    ),
    "soft": SelectorSpec(
        "gfsbench.models.gates:SoftGate",
        "Learned branch weights for each feature",
        kind="gate",
        uses_graph=False,
    ),
    "hard": SelectorSpec(
        "gfsbench.models.gates:HardGate",
        "A learned branch for each feature",
        kind="gate",
        uses_graph=False,
    ),
    "random": SelectorSpec(
        "gfsbench.selection.selectors:draw_random_scores",
        "A control: a random partition of the features",
        uses_graph=False,
    ),
    "swap": SelectorSpec(
        "gfsbench.selection.tfi:tfi",
        "A control: TFI's top features go to the MLP",
        settings=EVIDENCE_SETTINGS,
        is_reversed=True,
        information_estimator="knn",
    ),
    "both": SelectorSpec(
        "", "A control: both branches get every feature", kind="all", uses_graph=False
    ),
}
