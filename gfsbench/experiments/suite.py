"""Loading a suite from a file, a packaged name or a mapping, with its includes and `--set`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from gfsbench import registry
from gfsbench.data.read_options import ReadOptions
from gfsbench.errors import InputError, normalize_name, prefix_errors, resolve_name
from gfsbench.experiments.model_spaces import MODEL_SPACE_KEYS
from gfsbench.experiments.options import Range, Slurm, Strategy
from gfsbench.experiments.schema import AUTO, SettingsParser, SettingsSchema, Space, Values
from gfsbench.experiments.suite_config import AutoSpace, Override, SuiteConfig
from gfsbench.utils.storage import compute_hash
from gfsbench.utils.value_types import validate_model
from gfsbench.utils.yaml_file import read_yaml

_MAX_INCLUDE_DEPTH = 4
# What `--set` accepts besides settings: `seeds=3`, or `strategy.trials=5`.
_SCALAR_KEYS = ("name", "splits", "seeds", "reference", "margin", "store_predictions")
_NESTED_KEYS = ("strategy", "slurm")


class Version(NamedTuple):
    """Hashes by which a report decides whether two cells are comparable."""

    suite_hash: str  # of what the cells share: defaults, search, overrides and strategy
    grid_hash: str  # of the grid, with the values of `--set`


@dataclass(frozen=True)
class Suite:
    """A `SuiteConfig` merged with its includes and `--set`, and the origin of its values."""

    name: str
    splits: int | None = None  # None: all splits of each dataset
    seeds: int = 1  # pooled in each cell, from its `seed` on
    defaults: Values = field(default_factory=dict)
    grid: list[dict[str, list[Any]]] = field(default_factory=lambda: [{}])
    search: Space = field(default_factory=dict)
    uses_model_spaces: bool = False  # `search: auto`, to which `search` adds the values of `--set`
    overrides: list[Override] = field(default_factory=list)
    strategy: Strategy = field(default_factory=Strategy)
    slurm: Slurm = field(default_factory=Slurm)
    statistics: bool = False  # compute dataset statistics, and train nothing
    tsne: bool = False  # also compute a t-SNE projection for each winner
    store_predictions: bool = False  # keep each winner's validation and test outputs
    description: Any = None
    reference: str | None = None  # the method under test, as a `RowPattern`
    margin: float | None = None  # a difference within it is `equal`
    names: dict[str, str] = field(default_factory=dict)  # display names of rows and datasets
    math_names: bool = False  # whether `$...$` in `names` is math

    origin: str = ""  # the file, for error locations
    schema: SettingsSchema = field(default_factory=SettingsSchema)
    config: SuiteConfig = field(default_factory=SuiteConfig)  # the file, without its includes
    as_written: "Suite | None" = None  # before `--set`
    changed_keys: tuple[str, ...] = ()  # the settings of `--set`
    changes_origin: str = ""

    @property
    def version(self) -> Version:
        written = self.as_written or self
        overrides = [(item.where, item.set, _dump_space(item.search)) for item in written.overrides]
        basis = compute_hash(written.defaults, overrides, written._dump_search())
        # Most values of `--set` define new cells. A changed search redefines the existing ones.
        has_new_search = any(written.search.get(key) != v for key, v in self.search.items())
        if has_new_search or self._dump_strategy() != written._dump_strategy():
            basis = compute_hash(basis, self._dump_search())
        return Version(basis, compute_hash(self.grid))

    def _dump_search(self) -> tuple[Any, Any]:
        space = _dump_space(self.search)
        return (AUTO, space) if self.uses_model_spaces else space, self._dump_strategy()

    def _dump_strategy(self) -> dict[str, Any]:
        """Omit `choose`: each cell records it, and it does not affect a cell without a search."""
        return self.strategy.model_dump(exclude_defaults=True, exclude={"choose"})


def _dump_space(space: Space) -> dict[str, Any]:
    return {key: v.model_dump() if isinstance(v, Range) else v for key, v in space.items()}


class _SuiteFile(NamedTuple):
    content: Any
    directory: Path
    location: str  # the chain of includes that leads to it


def list_packaged_suites() -> list[str]:
    files = resources.files("gfsbench.suites").iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def load_suite(suite: str, changes: Mapping[str, Any] | None = None) -> Suite:
    """Load the file or packaged suite named `suite`, and apply the `--set` values `changes`."""
    path = _find_suite_file(suite, Path())
    with prefix_errors(suite):
        content = read_yaml(path)
    return make_suite(content, changes, origin=suite, name=path.stem, directory=path.parent)


def make_suite(
    content: Any,
    changes: Mapping[str, Any] | None = None,
    *,
    origin: str = "",
    name: str = "suite",
    directory: Path = Path(),
    changes_origin: str = "--set",
) -> Suite:
    """Validate a suite, and resolve its includes.

    Args:
        content: A mapping with the keys of `SuiteConfig`.
        changes: The values of `--set`.
        origin: The location of an error in `content`.
        name: The suite's name, unless `content` has one.
        directory: The base of the relative paths and plug-ins in `content`.
        changes_origin: The location of an error in `changes`.
    """
    registry.clear_plugin_cache()
    schema = SettingsSchema()
    with prefix_errors(origin):
        files = _read_includes(_SuiteFile(content, directory, ""))
        for file in files:
            schema.register_plugin_settings(file.content, file.directory)
    with prefix_errors(changes_origin):
        schema.register_plugin_settings(changes, Path())

    written = Suite(name, origin=origin, schema=schema)
    for file in reversed(files):
        with prefix_errors(origin), prefix_errors(file.location):
            parser = SettingsParser(schema, file.directory)
            config = validate_model(SuiteConfig, file.content, parser)
            written = _merge_config(replace(written, name=name), config)

    suite = replace(written, as_written=written, changes_origin=changes_origin)
    with prefix_errors(changes_origin):
        for key, value in (changes or {}).items():
            suite = _apply_change(suite, key, value)
    for key in suite.search:
        if any(key in grid for grid in suite.grid):
            raise InputError(
                f"{key} is in both grid and search; remove it from one",
                code="duplicate_key",
                location=origin,
                details={"key": key},
            )
    return suite


def _find_suite_file(suite: str, directory: Path) -> Path:
    path = Path(suite).expanduser()
    if (directory / path).is_file():
        return directory / path
    if path.parent not in {Path(), Path("suites")}:
        raise InputError("no such file", code="file_not_found", location=suite)
    name = resolve_name(
        "file or packaged suite", path.name.removesuffix(".yaml"), list_packaged_suites()
    )
    return Path(str(resources.files("gfsbench.suites") / f"{name}.yaml"))


def _read_includes(root: _SuiteFile) -> list[_SuiteFile]:
    """Return `root`, the file that it includes, and so on."""
    files = [root]
    while (name := _get_include(files[-1].content)) is not None:
        location = f"{files[-1].location}: include: {name}".removeprefix(": ")
        if len(files) > _MAX_INCLUDE_DEPTH:
            raise InputError(
                f"include is cyclic or exceeds the maximum depth of {_MAX_INCLUDE_DEPTH}",
                code="include_too_deep",
                location=location,
            )
        with prefix_errors(location):
            path = _find_suite_file(name, files[-1].directory)
            files.append(_SuiteFile(read_yaml(path), path.parent, location))
    return files


def _get_include(content: Any) -> str | None:
    if isinstance(content, Mapping):
        for key, value in content.items():
            if normalize_name(str(key)) == "include":
                return str(value)
    return None


def _merge_config(included: Suite, config: SuiteConfig) -> Suite:
    """Apply `config` to the suite that it includes.

    Its `defaults`, `overrides` and `names` extend the included ones. Other keys replace them.
    """
    keys = config.model_fields_set - {"include", "set", "add"}
    sections = {key: getattr(config, key) for key in keys}
    if "search" in keys:
        sections["uses_model_spaces"] = isinstance(config.search, AutoSpace)
    sections["defaults"] = included.defaults | config.defaults
    sections["overrides"] = included.overrides + config.overrides
    sections["names"] = included.names | config.names
    suite = replace(included, **sections, config=config)
    for key, values in config.set.items():
        suite = _set_values(suite, key, values)
    for key, values in config.add.items():
        suite = _add_values(suite, key, values)
    return suite


def is_suite_option(name: str) -> bool:
    """Return whether `--set NAME=VALUE` changes a key of the suite, as opposed to a setting."""
    section = normalize_name(name.partition(".")[0])
    return section in {*_SCALAR_KEYS, *_NESTED_KEYS}


def _apply_change(suite: Suite, name: str, value: Any) -> Suite:
    """Apply one `--set NAME=VALUE`."""
    parser = SettingsParser(suite.schema)
    section, _, option = name.partition(".")
    valid_names = (*suite.schema.keys, *_SCALAR_KEYS, *_NESTED_KEYS)
    if section in ReadOptions.model_fields and section not in valid_names:
        raise InputError(
            f"{section!r} is a key of the dataset's graph.yaml, not a setting. Put it in that file",
            code="unknown_name",
            details={"kind": "setting", "name": section, "suggestion": None},
        )
    key = resolve_name("setting", section, valid_names)
    with prefix_errors(key):
        if key in _NESTED_KEYS:
            current = getattr(suite, key)
            option = resolve_name("key", option, type(current).model_fields)
            value = current.model_dump(exclude_unset=True) | {option: value}
        elif option:
            raise InputError(
                f"{key} is a single value and has no key {option!r}",
                code="unknown_name",
                details={"name": option},
            )
        if key in suite.schema.keys:
            suite = _set_values(suite, key, parser.parse_option_values(key, value))
            return replace(suite, changed_keys=(*suite.changed_keys, key))
    config = validate_model(SuiteConfig, {key: value}, parser)
    return replace(suite, **{key: getattr(config, key)})


def _set_values(suite: Suite, key: str, values: list[Any]) -> Suite:
    """Replace every value of `key`. Several `values` are searched if `key` was searched."""
    was_searched = key in suite.search or any(key in item.search for item in suite.overrides)
    if suite.uses_model_spaces and key in MODEL_SPACE_KEYS:
        was_searched |= not any(key in values for values in (suite.defaults, *suite.grid))
    grid = suite.grid
    search = {other: space for other, space in suite.search.items() if other != key}
    if was_searched and len(values) > 1:
        search[key] = SettingsParser(suite.schema).parse_search_values(key, values)
    else:
        grid = [entry | {key: values} for entry in grid]
    overrides = [override.drop_key(key) for override in suite.overrides]
    return replace(suite, grid=grid, search=search, overrides=overrides)


def _add_values(suite: Suite, key: str, values: list[Any]) -> Suite:
    """Append `values` to those of `key` in each entry of the grid."""
    defaults = {"selector": "none"} | suite.defaults
    grid = []
    for entry in suite.grid:
        if key not in entry and key not in defaults:
            raise InputError(
                f"the grid has no {key} to extend; use `set` instead",
                code="missing_setting",
                location=f"add: {key}",
                details={"key": key},
            )
        existing = entry[key] if key in entry else [defaults[key]]
        grid.append(entry | {key: list(dict.fromkeys(existing + values))})
    return replace(suite, grid=grid)
