"""Fill the manual's generated passages from the code, and draw its figure: `make docs`.

A passage is the text between the lines `<!-- generated: NAME -->` and `<!-- end -->`. NAME is a key
of `PASSAGES`, or the path of a file to include.
"""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import typer

import gfsbench
from gfsbench import registry
from gfsbench.cli import app
from gfsbench.config import listing
from gfsbench.config.defaults import DEFAULTS, get_model_defaults
from gfsbench.config.metrics import METRICS
from gfsbench.config.run_id import RUN_ID_BASELINE
from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.registry.specs import ModelSpec, SelectorSpec
from gfsbench.reports.figures.build import build_figures
from gfsbench.reports.figures.style import save_figure, use_style
from gfsbench.reports.numbers import format_mean_and_std
from gfsbench.reports.report import Report, ReportOptions
from gfsbench.results.cells import read_results

ROOT = Path(__file__).parents[1]
_PASSAGE = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_ARGUMENT_HEADER = ("Argument", "Meaning")
_MIN_SHARED_COMMAND_COUNT = 3  # an argument of this many commands is described only once

Row = tuple[str, ...]


def format_commands() -> str:
    """Return a section per command, and one for the arguments that several commands share."""
    group: Any = typer.main.get_command(app)
    row_counts = Counter(
        _build_parameter_row(parameter)
        for command in group.commands.values()
        for parameter in command.params
    )
    shared_rows = [row for row, count in row_counts.items() if count >= _MIN_SHARED_COMMAND_COUNT]
    sections = [
        _format_command(name, command, shared_rows) for name, command in group.commands.items()
    ]
    shared_section = f"## Shared arguments\n\n{_format_table(_ARGUMENT_HEADER, shared_rows)}"
    return "\n\n".join([*sections, shared_section])


def _format_command(name: str, command: Any, shared_rows: Sequence[Row]) -> str:
    usage = " ".join(["gfsbench", name, *filter(None, map(_format_usage, command.params))])
    paragraphs = [f"## {name}", f"`{usage}`", inspect.cleandoc(command.help)]
    rows, shared_options = [], []
    for parameter in command.params:
        row = _build_parameter_row(parameter)
        if row not in shared_rows:
            rows.append(row)
        elif parameter.param_type_name == "option":
            shared_options.append(parameter.opts[0])
    if rows:
        paragraphs.append(_format_table(_ARGUMENT_HEADER, rows))
    if shared_options:
        paragraphs.append(f"[Shared options](#shared-arguments): {_format_names(shared_options)}.")
    return "\n\n".join(paragraphs)


def _format_syntax(parameter: Any) -> str:
    """Return `parameter` as it is written on a command line."""
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    if parameter.is_flag:
        return " / ".join([*parameter.opts, *parameter.secondary_opts])
    option = parameter.opts[0]
    return f"{option} {parameter.metavar or option.removeprefix('--').upper()}"


def _format_usage(parameter: Any) -> str:
    """Return the text of `parameter` in a usage line, which omits optional options."""
    if parameter.required:
        return _format_syntax(parameter)
    return f"[{_format_syntax(parameter)}]" if parameter.param_type_name == "argument" else ""


def _build_parameter_row(parameter: Any) -> Row:
    description = parameter.help
    if parameter.default is True:
        description += " Default: on"
    elif parameter.default is not None and parameter.default is not False:
        description += f" Default: {parameter.default}"
    return f"`{_format_syntax(parameter)}`", description.removesuffix(".")


def format_settings() -> str:
    """Return one table of the shared settings and their defaults, grouped by topic."""
    defaults = RUN_ID_BASELINE | DEFAULTS | {"ratio": "auto"}
    rows = []
    for topic, descriptions in listing.SETTING_DESCRIPTIONS.items():
        rows.append((f"**{topic}**", "", ""))
        for key, description in descriptions.items():
            rows.append((f"`{key}`", _format_value(defaults.get(key)), description))
    return _format_table(["Setting", "Default", "Meaning"], rows)


def format_method_settings() -> str:
    """Return the table of the hyperparameters that only some models and selectors have."""
    names_by_row = defaultdict(list)
    specs: dict[str, ModelSpec | SelectorSpec] = {**registry.MODELS, **registry.SELECTORS}
    for name, spec in specs.items():
        defaults = get_model_defaults(name) if name in registry.MODELS else {}
        for key, setting in spec.settings.items():
            default = _format_value(defaults.get(key, setting.default))
            names_by_row[f"`{key}`", default, setting.description].append(name)
    rows = [(*row, _format_names(names)) for row, names in names_by_row.items()]
    return _format_table(["Setting", "Default", "Meaning", "Used by"], rows)


def format_specs(kind: str, specs: Mapping[str, ModelSpec | SelectorSpec]) -> str:
    """Return a table of `specs` with their limitations. `kind` heads the column of names."""
    rows = [
        (f"`{name}`", ". ".join([spec.summary, *_list_limitations(spec)]))
        for name, spec in specs.items()
    ]
    return _format_table([kind, "Description"], rows)


def _list_limitations(spec: ModelSpec | SelectorSpec) -> list[str]:
    limitations = []
    if spec.classification_only:
        limitations.append("Classification only")
    if spec.ignored_edge_attributes:
        limitations.append(f"Ignores {' and '.join(spec.ignored_edge_attributes)}")
    if isinstance(spec, ModelSpec) and spec.transductive_only:
        limitations.append("Transductive")
    return limitations


def format_model_defaults() -> str:
    """Return the table of the models whose defaults differ from `DEFAULTS`."""
    keys = list(listing.MODEL_SETTING_DESCRIPTIONS)
    names_by_row = defaultdict(list)
    for name, spec in registry.MODELS.items():
        if spec.paper_defaults or spec.defaults:
            values = RUN_ID_BASELINE | get_model_defaults(name)
            row = tuple(
                listing.format_value(values[key]) if key in spec.used_settings else ""
                for key in keys
            )
            names_by_row[row].append(name)
    rows = [(_format_names(names), *row) for row, names in names_by_row.items()]
    return _format_table(["Model", *(f"`{key}`" for key in keys)], rows)


def format_metrics() -> str:
    """Return the table of metrics."""
    rows = []
    for name, metric in METRICS.items():
        direction = "higher" if metric.higher_is_better else "lower"
        unit = metric.unit or "the target's"
        rows.append((f"`{name}`", ", ".join(metric.tasks), unit, direction))
    return _format_table(["Metric", "Tasks", "Unit", "Better"], rows)


def format_datasets() -> str:
    """Return the table of named datasets."""
    rows = []
    for name, entry in CATALOG.items():
        rows.append([f"`{name}`", *entry.format_sizes(), entry.citation])
    return _format_table(["Name", "Nodes", "Edges", "Features", "Classes", "Citation"], rows)


def format_functions() -> str:
    """Return the signature and docstring of each function of `gfsbench.api`."""
    sections = []
    for name in gfsbench.__all__:
        function = getattr(gfsbench, name)
        if function.__module__ == "gfsbench.api":
            parameters = [
                parameter.replace(annotation=parameter.empty)
                for parameter in inspect.signature(function).parameters.values()
            ]
            call = f"gfsbench.{name}{inspect.Signature(parameters)}"
            docstring = inspect.cleandoc(function.__doc__).partition("\n\nExample:")[0]
            sections.append(f"### {name}\n\n`{call}`\n\n{docstring}")
    return "\n\n".join(sections)


def format_headline() -> str:
    """Return the GCN rows of results/table1 and its controls, beside the published scores."""
    table1 = gfsbench.report(ROOT / "results" / "table1", vs_paper=True).query("model == 'gcn'")
    controls = gfsbench.report(ROOT / "results" / "table1-controls")
    datasets = sorted({*table1["dataset"], *controls["dataset"]})
    cells_by_title = {
        "GCN": table1.query("selector == 'none'"),
        "GCN+GFS": table1.query("selector == 'tfi'"),
        "Control: GCN at GFS's hyperparameters": controls.query("selector == 'none'"),
        "Control: a random partition": controls.query("selector == 'random'"),
    }
    rows = []
    for title, cells in cells_by_title.items():
        scores = {cell["dataset"]: _format_score(cell) for cell in cells.to_dict("records")}
        rows.append([title, *(scores.get(dataset, "-") for dataset in datasets)])
    return _format_table(["Test score, %", *datasets], rows)


def _format_score(cell: Mapping[Any, Any]) -> str:
    score = format_mean_and_std(cell["test_mean"], cell["test_std"], cell["metric"])
    if cell["finished_splits"] < cell["splits"]:
        score += f" ({cell['finished_splits']}/{cell['splits']})"
    if cell["search_unfinished"]:
        score += " †"
    if "paper_mean" in cell:
        score += f" (paper {cell['paper_mean']:.2f})"
    return score


def _format_file(path: Path) -> str:
    language = {".py": "python", ".yaml": "yaml"}[path.suffix]
    return f"```{language}\n{path.read_text(encoding='utf-8')}```"


def _format_value(value: Any) -> str:
    return "" if value is None else f"`{listing.format_value(value)}`"


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def format_row(row: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"

    separator = "|---" * len(header) + "|"
    return "\n".join([format_row(header), separator, *map(format_row, rows)])


PASSAGES: dict[str, Callable[[], str]] = {
    "headline": format_headline,
    "commands": format_commands,
    "functions": format_functions,
    "datasets": format_datasets,
    "metrics": format_metrics,
    "settings": format_settings,
    "method_settings": format_method_settings,
    "model_defaults": format_model_defaults,
    "backbones": partial(format_specs, "Model", registry.BACKBONES),
    "architectures": partial(format_specs, "Model", registry.ARCHITECTURES),
    "estimators": partial(format_specs, "Model", registry.ESTIMATORS),
    "selectors": partial(format_specs, "Selector", registry.SELECTORS),
}


def fill_passages(text: str) -> str:
    """Return the page `text`, with each generated passage rebuilt from the current code."""

    def format_passage(match: re.Match[str]) -> str:
        start_marker, name, end_marker = match.groups()
        passage = PASSAGES[name]() if name in PASSAGES else _format_file(ROOT / name)
        return f"{start_marker}\n{passage}\n\n{end_marker}"

    return _PASSAGE.sub(format_passage, text)


def save_bins_figure(path: Path) -> None:
    """Write the figure of results/roman-bins, GCN's difference from the MLP by bin, to `path`."""
    (results,) = read_results([ROOT / "results" / "roman-bins"])
    with use_style():
        figures = build_figures(Report(results, ReportOptions()))
        save_figure(figures["gap"], path)


if __name__ == "__main__":
    save_bins_figure(ROOT / "docs" / "images" / "roman-bins-gap.png")
    for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        path.write_text(fill_passages(path.read_text(encoding="utf-8")), encoding="utf-8")
