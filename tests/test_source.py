"""Rules for the whole source tree. import-linter checks the order of the packages."""

import ast
import graphlib
import tomllib
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
SOURCE_PATHS = sorted((ROOT / "gfsbench").rglob("*.py"))


def test_modules_have_no_import_cycle():
    graph = grimp.build_graph("gfsbench", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    imports["gfsbench"] = set()  # it exports the public objects of every layer lazily
    import_order = list(graphlib.TopologicalSorter(imports).static_order())
    assert len(import_order) == len(SOURCE_PATHS)


def test_pyproject_lists_every_package():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    expected = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCE_PATHS}
    assert set(config["tool"]["setuptools"]["packages"]) == expected | {"gfsbench.suites"}


def test_input_errors_have_explicit_codes():
    calls = [
        (path.name, node)
        for path in SOURCE_PATHS
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("InputError", "TrainingError", ".report_error"))
    ]
    calls_without_code = [
        (file_name, call.lineno)
        for file_name, call in calls
        if not any(keyword.arg in ("code", None) for keyword in call.keywords)
    ]
    assert len(calls) > 200
    assert calls_without_code == []
