"""Static analysis of the source files that a module depends on.

No file is executed, so an import inside a function counts even if the function is never called.
"""

import ast
import dis
import importlib.util
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import gfsbench

_IMPORT_FUNCTIONS = {"import_module", "__import__"}


class _Imports(NamedTuple):
    modules: tuple[str, ...]  # may include names that are attributes of a module
    parent_packages: tuple[str, ...]  # those that `import a.b.c` binds: a and a.b
    has_dynamic_imports: bool  # a module name is computed at run time


def read_sources(entry_module: str) -> dict[str, str]:
    """Return the source of `entry_module` and of its imports from its package or user code."""
    sources: dict[str, str] = {}
    visited, pending = set(), [entry_module]
    while pending:
        name = pending.pop()
        if name in visited:
            continue
        visited.add(name)
        path = _find_source_path(name)
        is_same_package = _get_top_package(name) == _get_top_package(entry_module)
        if not path or not (is_same_package or is_user_module(name)):
            continue
        sources[name] = _read_source(path)
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        imports = _parse_imports(sources[name], package)
        pending += imports.modules
        for parent in imports.parent_packages:
            if (init_path := _find_source_path(parent)) and _read_source(init_path):
                pending.append(parent)
        if imports.has_dynamic_imports and is_user_module(name):
            pending += _iter_modules([str(path.parent)], package)
    return sources


def read_user_files(entry_module: str) -> dict[str, bytes]:
    """Return the user files that importing `entry_module` needs, by relative path."""
    modules = {
        name for root in (*_get_parents(entry_module), entry_module) for name in read_sources(root)
    }
    files = {}
    for name in sorted(filter(is_user_module, modules)):
        if path := _find_source_path(name):
            files[path.relative_to(get_root_directory(name)).as_posix()] = path.read_bytes()
    return files


def find_code_imports(code: CodeType) -> set[str]:
    """Return the names that `code` may import, for a function without a source file."""
    names, module = set(), ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
            names |= {module, *_get_parents(module)}
        elif instruction.opname == "IMPORT_FROM":
            names.add(f"{module}.{instruction.argval}")
    if _IMPORT_FUNCTIONS.intersection(code.co_names):
        names |= {constant for constant in code.co_consts if isinstance(constant, str)}
    return names


def is_user_module(module: str) -> bool:
    """Return whether `module` is outside site-packages, the standard library and gfsbench."""
    if _get_top_package(module) == "gfsbench" or not (path := _find_source_path(module)):
        return False
    return _is_user_file(path)


def find_user_frame(error: BaseException) -> str:
    """Return the file and line of the innermost user frame in the traceback, or ""."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if not frame.filename.startswith("<frozen") and _is_user_file(path):
            line = f": {frame.line}" if frame.line else ""
            return f"{frame.filename}, line {frame.lineno}{line}"
    return ""


def _is_user_file(path: Path) -> bool:
    if {"site-packages", "dist-packages"}.intersection(path.parts):
        return False
    library_directories = Path(sysconfig.get_path("stdlib")), Path(gfsbench.__file__).parent
    return not any(path.is_relative_to(directory) for directory in library_directories)


def contains_module(module: str, directory: str) -> bool:
    """Return whether `directory` has a top-level module or package named `module`."""
    spec = PathFinder.find_spec(module, [directory])
    return bool(spec and spec.origin)


def get_root_directory(module: str) -> Path:
    """Return the directory that contains the top-level package of `module`."""
    path = _find_source_path(module) or Path()
    package = path.parent if path.stem == "__init__" else path
    return package.parents[module.count(".")]


def unload_modules(modules: Iterable[str]) -> None:
    """Unload the user modules among `modules`, so that the next import reads their files."""
    paths = {
        name: path for name in modules if is_user_module(name) and (path := _find_source_path(name))
    }
    for name, path in paths.items():
        # Cached bytecode stays valid after an edit with the same size and mtime in seconds.
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()
        parent, _, child = name.rpartition(".")
        if sys.modules.pop(name, None) and parent in sys.modules:
            vars(sys.modules[parent]).pop(child, None)


def _get_top_package(module: str) -> str:
    return module.partition(".")[0]


def _get_parents(module: str) -> list[str]:
    components = module.split(".")
    return [".".join(components[:depth]) for depth in range(1, len(components))]


def _read_source(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


def _find_source_path(module: str) -> Path | None:
    """Return the file of `module`, if it is written in Python."""
    spec = _find_spec(module)
    path = Path(spec.origin or "") if spec else Path()
    return path if path.suffix == ".py" and path.is_file() else None


def _find_spec(module: str) -> ModuleSpec | None:
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, child = module.rpartition(".")
    if not child.isidentifier():
        return None
    if not parent:
        return importlib.util.find_spec(module)  # for a submodule, it would run the parent
    package = _find_spec(parent)
    if not package or not package.submodule_search_locations:
        return None
    return PathFinder.find_spec(child, list(package.submodule_search_locations))


def _iter_modules(directories: list[str], package: str) -> Iterator[str]:
    """Yield all modules in the `directories` of `package`, and in its subpackages."""
    for module in pkgutil.iter_modules(directories, f"{package}." if package else ""):
        yield module.name
        if module.ispkg and (spec := _find_spec(module.name)):
            yield from _iter_modules(list(spec.submodule_search_locations or ()), module.name)


@lru_cache(maxsize=4096)
def _parse_imports(source: str, package: str) -> _Imports:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Python reports it, if the module is ever imported
        return _Imports((), (), has_dynamic_imports=False)
    import_functions = _IMPORT_FUNCTIONS | _find_import_function_aliases(tree)
    modules, parent_packages, has_dynamic_imports = [], [], False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                modules += [alias.name for alias in aliases]
                parent_packages += [
                    parent
                    for alias in aliases
                    if not alias.asname
                    for parent in _get_parents(alias.name)
                ]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                base = _resolve_name("." * level + (module or ""), package)
                modules += [base, *(f"{base}.{alias.name}" for alias in aliases)]
            case ast.Call(func=ast.Name(id=function_name) | ast.Attribute(attr=function_name)) if (
                function_name in import_functions
            ):
                match node.args:
                    case [ast.Constant(value=str(name)), *_]:
                        modules.append(_resolve_name(name, package))
                    case _:
                        has_dynamic_imports = True
                if len(node.args) + len(node.keywords) > 1:  # a package or a fromlist adds to it
                    has_dynamic_imports = True
    return _Imports(tuple(modules), tuple(parent_packages), has_dynamic_imports)


def _find_import_function_aliases(tree: ast.Module) -> set[str]:
    """Return names such as `load`, after `from importlib import import_module as load`."""
    aliases = [node for node in ast.walk(tree) if isinstance(node, ast.alias)]
    return {alias.asname for alias in aliases if alias.asname and alias.name in _IMPORT_FUNCTIONS}


def _resolve_name(name: str, package: str) -> str:
    """Return the absolute name, or "" if the relative `name` leaves `package`."""
    try:
        return importlib.util.resolve_name(name, package)
    except ImportError:
        return ""
