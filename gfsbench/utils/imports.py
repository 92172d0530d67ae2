"""Imports of large packages."""

import gc
import importlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


def import_without_gc(name: str) -> ModuleType:
    """Import the module `name`. Collections during a large import would rescan the same objects."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def skip_optional_imports(package: str, dependencies: Iterable[str]) -> Iterator[None]:
    """Make the block import `package` as if its optional `dependencies` were not installed.

    That copy of `package` stays private to the modules that the block imports. A later import,
    such as a plug-in's, creates a complete one.
    """
    hidden_names = [name for name in dependencies if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden_names))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in list(sys.modules):
            if name in hidden_names or name.partition(".")[0] == package:
                del sys.modules[name]
