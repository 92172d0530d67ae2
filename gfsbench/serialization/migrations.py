"""Migrations of model.pt and model.json from each released format to the current one."""

import re
from typing import Any

from gfsbench import registry

CHECKPOINT_FORMAT = 2
# The module attributes of the architectures, from format 1 to format 2.
_RENAMED_ATTRIBUTES = {
    "own": "self_layers",
    "neighbours": "neighbor_layers",
    "means": "neighbor_layers",
    "kept": "residual_weight",
    "from_features": "feature_layer",
    "from_links": "adjacency_layer",
}
# `Encoding` migrates its fields itself, because cached datasets also store it.
_RENAMED_PREPROCESSOR_FIELDS = {"recipe": "read_options", "tails": "asinh"}


def migrate_checkpoint(checkpoint: dict[str, Any], model: str) -> dict[str, Any]:
    """Return the content of the model.pt of `model` in the current format.

    Format 1 has no key `format`. It calls the branches `channels`, and stores an architecture's
    matrices as [in_features, out_features].
    """
    if "format" in checkpoint or "weights" not in checkpoint:
        return checkpoint
    weights = {}
    for key, weight in checkpoint["weights"].items():
        path = re.sub(r"^channels\.", "branches.", key).split(".")
        is_in_first_branch = path[:2] == ["branches", "0"]
        # Without GNN columns, the first branch is the MLP's residual stack.
        if model in registry.ARCHITECTURES and is_in_first_branch and path[2] != "blocks":
            path[2] = _RENAMED_ATTRIBUTES.get(path[2], path[2])
            if path[-1] == "weight" and weight.ndim == 2:
                weight = weight.T
        weights[".".join(path)] = weight
    return checkpoint | {"format": CHECKPOINT_FORMAT, "weights": weights}


def migrate_metadata(content: Any) -> Any:
    """Return the parsed model.json `content` in the current format.

    Content that is not in an earlier format is returned unchanged, for validation to report.
    """
    is_format_1 = isinstance(content, dict) and content.get("format") == 1
    if not is_format_1 or not isinstance(content.get("preprocessor"), dict):
        return content
    # Format 1 stores no parsing decisions, so such a model infers them from each input file.
    missing_fields: dict[str, Any] = {
        "source_schema": None,
        "profiles": None,
        "constant_features": {},
    }
    fields = content["preprocessor"].items()
    preprocessor = {_RENAMED_PREPROCESSOR_FIELDS.get(key, key): value for key, value in fields}
    return content | {"format": 2, "preprocessor": preprocessor | missing_fields}
