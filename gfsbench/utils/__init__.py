"""Utilities with no graph logic: logging, storage, compilation, limits and value parsing."""
