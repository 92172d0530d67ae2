"""The transform of a saved model. Its stored text alone never causes an import."""

from gfsbench import registry
from gfsbench.errors import InputError
from gfsbench.plugins import loading
from gfsbench.registry.transforms import NO_TRANSFORM, list_plugin_transforms, normalize_transform
from gfsbench.serialization.metadata import ModelMetadata


def trust_transform(transform: str) -> None:
    """Record that the user has run the plug-ins of `transform`, so a saved model may load them."""
    if list_plugin_transforms(transform):
        loading.trust_plugin(_format_trust_key(transform))


def check_saved_transform(metadata: ModelMetadata, confirmed: str | None) -> None:
    """Raise `InputError` if a plug-in in the model's `transform` is not trusted, or has changed.

    Args:
        confirmed: The value that the user passed to `predict`. It must be the stored one, and it
            accepts a plug-in that is not trusted or whose source has changed.
    """
    stored = normalize_transform(metadata.settings.get("transform", NO_TRANSFORM))
    if confirmed is not None and normalize_transform(confirmed) != stored:
        raise InputError(
            f"the model was trained with transform={stored}, got {confirmed!r}",
            code="transform_mismatch",
            fixes=[{"transform": stored}],
        )
    if confirmed is not None or not list_plugin_transforms(stored):
        return
    if not loading.is_trusted(_format_trust_key(stored)):
        raise InputError(
            f"the saved model has the plug-in transform {stored!r}, and loading it would run that "
            "code. If you trust it, pass that text with --transform, or with transform= in Python",
            code="untrusted_plugin",
            fixes=[{"transform": stored}],
            details={"transform": stored},
        )
    state = metadata.transform
    if state is None or state.source_hash != registry.hash_transform_sources(stored):
        raise InputError(
            f"the source of the transform {stored!r} has changed since the model was saved. "
            "Retrain the model, or to accept the change pass that text with --transform",
            code="plugin_changed",
            fixes=[{"transform": stored}],
        )


def _format_trust_key(transform: str) -> str:
    """Return a key that includes the arguments, since they can make any function harmful."""
    return f"transform {normalize_transform(transform)}"
