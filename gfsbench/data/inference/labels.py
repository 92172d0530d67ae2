"""Parsing a label column into classes or regression targets, and inferring the task.

Only training labels decide how the column is parsed. A held-out label can at most cause an error.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfsbench.config.metrics import TaskName
from gfsbench.data.diagnostics import LoadDiagnostics, format_truncated_list
from gfsbench.data.raw import Categorical, Column, RawGraph, to_categorical
from gfsbench.data.read_options import TASKS, ReadOptions
from gfsbench.data.splits import Split
from gfsbench.errors import InputError
from gfsbench.utils.console import format_count

MISSING_TOKENS = {
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "nil", "none", "?", "??", "???", "-"),
    *("--", "–", "—", ".", "unknown", "unk", "unlabeled", "unlabelled", "missing", "undefined"),
    *("tbd", "no label", "not available", "not known", "not labeled", "not labelled", "\\n"),
    *("inf", "-inf"),
}
_MISSING_TARGET_TOKENS = MISSING_TOKENS - {"inf", "-inf"}
# The results of casting NaN to an integer type.
_INTEGER_NANS = {Decimal(n) for n in (-(2**63), -(2**31), 2**63 - 1, 2**31 - 1, 2**63, 2**64 - 1)}
_CLASS_SENTINELS = {Decimal(n) for n in (99, 255, 999, 9999, 99999, 65535, 2**32 - 1)}
_TARGET_SENTINELS = (-1, -9, -99, -100, -999, -9999, -99999, 999, 9999, 99999, 999999)
_QUOTES = "\"'“”‘’"
_NUMBER = re.compile(r"[-+−]?(\d{1,30}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")
_UNIT = re.compile(r"\s*[$€£%]\s*")


class Labels(NamedTuple):
    """A parsed label column of N nodes."""

    class_indices: NDArray[np.int64]  # [N]; -1 for an unlabelled node, otherwise 0 in regression
    class_names: NDArray  # [C]
    targets: NDArray[np.float64] | None  # [N] in regression, with NaN for an unlabelled node


def parse_labels(
    raw: RawGraph, masks: NDArray[np.bool_] | None, diagnostics: LoadDiagnostics
) -> Labels:
    """Parse `raw.labels`, and record each error in `diagnostics`.

    Args:
        masks: [3, S, N], the source's splits. If None, splits are generated from the result.
    """
    column, options = raw.labels, diagnostics.options
    in_split = None if masks is None else np.asarray(masks.any(axis=(0, 1)))
    train_masks = [] if masks is None else [mask for mask in masks[0] if mask.any()]
    decisions = {is_regression(column.take_rows(np.flatnonzero(m)), options) for m in train_masks}
    decisions |= {True} if is_regression(column, options) else set()
    if len(decisions) > 1:
        diagnostics.report_error(
            f"{column.location}: the task is ambiguous: the training labels of a split are "
            "integers, but other labels are not",
            *({"task": task} for task in reversed(TASKS)),
            code="ambiguous_task",
        )
    if True not in decisions:
        in_training = np.any(train_masks, axis=0) if train_masks else None
        class_names, class_indices = parse_class_labels(raw, in_split, diagnostics, in_training)
        return Labels(class_indices, class_names, None)

    targets = np.full(len(raw.node_ids), np.nan)
    with diagnostics.collect_errors(column.location):
        targets = parse_regression_targets(column, diagnostics)
    if raw.class_names is not None:
        diagnostics.add_warning("ignored class_names, because the task is regression")
    distinct_count = len(np.unique(targets[~np.isnan(targets)]))
    if distinct_count < 2 and not diagnostics.errors:
        diagnostics.report_error(
            f"{column.location}: regression needs at least 2 distinct labels, got {distinct_count}",
            code="constant_target",
        )
    return Labels(np.where(np.isnan(targets), -1, 0), np.array([], dtype=str), targets)


def infer_task(labels: Labels, splits: Sequence[Split], diagnostics: LoadDiagnostics) -> TaskName:
    """Return the task, from the number of classes among each split's training nodes.

    Splits that imply different tasks are an error, because the training nodes of one split may be
    the test nodes of another.
    """
    if labels.targets is not None:
        return "regression"
    if diagnostics.options.task == "multiclass":
        return "multiclass"
    class_counts = [len(np.unique(labels.class_indices[split.train])) for split in splits]
    if max(class_counts, default=0) <= 2:
        return "binary"
    if 2 in class_counts and not diagnostics.is_trusted:
        diagnostics.report_error(
            f"the task is ambiguous: split {class_counts.index(2)} has 2 classes among its "
            f"training nodes, and another split has {max(class_counts)}",
            {"task": "multiclass"},
            code="ambiguous_task",
            details={"class_counts": class_counts},
        )
    return "multiclass"


def is_regression(labels: Column, options: ReadOptions) -> bool:
    """Return whether `options.task` is regression or, if unset, `labels` include non-integers."""
    if options.task:
        return options.task == "regression"
    if isinstance(labels.values, np.ndarray) and labels.values.dtype.kind not in "SU":
        return bool((labels.values[np.isfinite(labels.values)] % 1 != 0).any())
    categories, codes = to_categorical(labels.values)
    values = [categories[code] for code in np.unique(codes)]
    values = [_UNIT.sub("", value) for value in values if not _is_missing_label(value, options)]
    are_numbers = _are_numbers(value for value in values if value.lower() not in MISSING_TOKENS)
    return are_numbers and any(map(_has_fraction, values))


def find_nonmissing_labels(labels: Column, options: ReadOptions) -> NDArray[np.bool_]:
    """Return [N]: whether a label is not empty, a token such as `NA`, or in `unlabelled`."""
    values, codes = to_categorical(labels.values)
    is_missing = [
        _is_missing_label(value, options)
        and (not value or options.unlabelled != [])
        and value not in options.class_labels
        for value in values
    ]
    return ~np.array(is_missing, dtype=bool)[codes]


def parse_class_labels(
    raw: RawGraph,
    in_split: NDArray[np.bool_] | None,
    diagnostics: LoadDiagnostics,
    in_training: NDArray[np.bool_] | None = None,
) -> tuple[NDArray, NDArray[np.int64]]:
    """Return the class names [C] and the class indices [N], with -1 for an unlabelled node.

    Args:
        in_split: [N], the nodes in any user-provided split. None if there is no such split.
        in_training: [N], the training nodes of those splits.
    """
    options, origin = diagnostics.options, raw.labels.location
    values, codes = to_categorical(raw.labels.values)
    counts = dict(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True))

    def get_values(mask: NDArray[np.bool_]) -> set[str]:
        return {values[code] for code in np.unique(codes[mask])}

    unassigned = set() if in_split is None else set(values) - get_values(in_split)
    train_values = get_values(np.ones(len(codes), bool) if in_training is None else in_training)
    missing = _find_missing_labels(values, unassigned, train_values, options)
    if tokens := sorted(missing - {""}):
        _warn_unlabelled(
            sum(counts[token] for token in tokens), format_truncated_list(tokens), diagnostics
        )
    classes = [value for value in values if value not in missing]

    task_error = None if options.task else _find_task_error(classes, counts)
    if task_error:
        task_error.prefix_location(origin)
        diagnostics.add_error(task_error)
    elif ambiguous := _find_ambiguous_labels(classes, options):
        node_count = sum(counts[value] for value in ambiguous)
        diagnostics.report_error(
            f"{origin}: {format_truncated_list(list(map(repr, ambiguous)))} may be a class or a "
            f"missing label ({format_count(node_count, 'node')})",
            {"unlabelled": ambiguous},
            {"class_labels": ambiguous} if options.unlabelled else {"unlabelled": []},
            code="ambiguous_missing_label",
            details={"labels": ambiguous, "node_count": node_count},
        )
        classes = [value for value in classes if value not in ambiguous]
    _check_duplicate_labels(classes, missing, origin, diagnostics)

    classes.sort()
    if _are_numbers(train_values.intersection(classes)):
        classes.sort(key=lambda value: (_parse_number(value) is None, _parse_number(value) or 0))
    class_indices = {value: index for index, value in enumerate(classes)}
    labels = np.array([class_indices.get(value, -1) for value in values], dtype=np.int64)[codes]
    return _build_class_names(classes, raw, diagnostics), labels


def _find_missing_labels(
    values: list[str], unassigned: set[str], train_values: set[str], options: ReadOptions
) -> set[str]:
    """Return the `values` that unambiguously denote a missing label.

    Args:
        unassigned: The values that occur in no user-provided split.
        train_values: The values of the training nodes.
    """
    declared = {"", *(options.unlabelled or [])}
    declared_numbers = {_parse_number(value) for value in declared} - {None}
    missing = {v for v in values if v in declared or _parse_number(v) in declared_numbers}
    remaining = [value for value in values if value not in missing]
    are_numbers = _are_numbers(
        v for v in train_values.intersection(remaining) if v.lower() not in MISSING_TOKENS
    )
    for value in _find_ambiguous_labels(remaining, options):
        is_nan = _parse_number(value) in _INTEGER_NANS or (value.lower() == "nan" and are_numbers)
        if value in unassigned or is_nan:
            missing.add(value)
    if not are_numbers:  # among text labels, -1 cannot be a level of an ordinal scale
        undeclared = [value for value in remaining if value not in options.class_labels]
        missing.update(value for value in undeclared if _parse_number(value) == -1)
    return missing


def _find_ambiguous_labels(values: list[str], options: ReadOptions) -> list[str]:
    """Return the `values` that may denote a missing label and are not declared as classes."""
    if options.unlabelled == []:
        return []
    ambiguous = [value for value in values if value.lower() in MISSING_TOKENS]
    numbers = {value: number for value in values if (number := _parse_number(value)) is not None}
    distinct = set(numbers.values())
    regular = {n for n in distinct if 0 <= n < 99 or distinct & {n - 1, n + 1, -n}}
    # -1 is a class if the labels are ±1, or if they include -2.
    are_all_numeric = len(numbers) + len(ambiguous) == len(values)
    is_signed = (regular == {-1, 1} and are_all_numeric) or -2 in distinct
    for value, number in numbers.items():
        if number == -1:
            is_ambiguous = not is_signed
        else:
            is_negative_integer = number < 0 and number == int(number)
            is_sentinel = (
                is_negative_integer or number in _CLASS_SENTINELS or number in _INTEGER_NANS
            )
            is_ambiguous = is_sentinel and number not in regular
        if is_ambiguous and len(ambiguous) < 8:
            ambiguous.append(value)
    return [value for value in ambiguous if value not in options.class_labels]


def _find_task_error(classes: list[str], counts: dict[str, int]) -> InputError | None:
    """Return an error if `classes` have so few nodes in `counts` that they may be counts or IDs."""
    classes = [value for value in classes if value.lower() not in MISSING_TOKENS]
    class_count, node_count = len(classes), sum(counts[value] for value in classes)
    has_few_repeats = class_count > max(100, node_count / 2)
    details: dict[str, object] = {"class_count": class_count, "node_count": node_count}
    summary = f"the task is ambiguous: {class_count:,} distinct labels on {node_count:,} nodes"
    tasks: Sequence[str] = ["regression", "classification"]
    if classes and _are_numbers(classes):
        numbers = [float(_parse_number(value) or 0) for value in classes]
        are_indices = min(numbers) in {0, 1} and max(numbers) <= class_count
        mean_size = node_count / class_count
        has_few_repeats |= class_count > 20 and mean_size < (5 if are_indices else 20)
        has_few_repeats |= class_count > 50 and (mean_size < 20 or not are_indices)
        if not has_few_repeats:
            return None
        message = f"{summary}, all integers"
    else:
        non_numeric = [value for value in classes if _parse_number(value) is None]
        fraction_count = sum(map(_has_fraction, classes))
        if not (has_few_repeats or fraction_count > 10 * len(non_numeric) > 0):
            return None
        tasks = tasks if 2 * len(non_numeric) < class_count else TASKS
        message = f"{summary}, and {non_numeric[0]!r} is not a number. Correct it, or set the task"
        details["value"] = non_numeric[0]
    fixes = [{"task": task} for task in tasks]
    return InputError(message, fixes=fixes, code="ambiguous_task", details=details)


def _check_duplicate_labels(
    classes: list[str], missing: set[str], origin: str, diagnostics: LoadDiagnostics
) -> None:
    """Record an error for `classes` that nearly duplicate another class or a `missing` token."""
    undeclared = {value for value in classes if value not in diagnostics.options.class_labels}
    pairs = find_near_duplicates(undeclared | missing)
    if pairs := [pair for pair in pairs if undeclared.intersection(pair)]:
        diagnostics.report_error(
            f"{origin}: {format_near_duplicates(pairs)}",
            {
                "class_labels": [
                    second if second in undeclared else first for first, second in pairs
                ]
            },
            code="near_duplicate_labels",
            details={"pairs": pairs},
        )


def _build_class_names(classes: list[str], raw: RawGraph, diagnostics: LoadDiagnostics) -> NDArray:
    """Return the names [C] of `classes`: integers if all are canonical integers, else the text."""
    names = np.array(classes)
    if all(re.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0+)?", value) for value in classes):
        numbers = [int(Decimal(value)) for value in classes]
        if len(set(numbers)) == len(numbers):  # otherwise, 1 and 1.0 are distinct classes
            names = np.array(numbers, dtype=np.int64)
    elif isinstance(raw.labels.values, np.ndarray) and raw.labels.values.dtype == bool:
        names = names == "True"
    if raw.class_names is None:
        return names
    if names.dtype.kind == "i" and np.isin(names, np.arange(len(raw.class_names))).all():
        return raw.class_names[names]
    diagnostics.add_warning("ignored class_names, because the labels are not indices into it")
    return names


def find_near_duplicates(values: Iterable[str]) -> list[tuple[str, str]]:
    """Return pairs of `values` that differ only in case, spacing, quotes or number format."""
    first_by_key: dict[object, str] = {}
    pairs = []
    for value in sorted(values):
        visible = "".join(c for c in value if c.isprintable() or c.isspace())
        canonical = " ".join(unicodedata.normalize("NFKC", visible).casefold().split())
        canonical = canonical.rstrip(".").strip(_QUOTES)
        number = _parse_number(value.strip(_QUOTES))
        first = first_by_key.setdefault(canonical if number is None else number, value)
        if first != value:
            pairs.append((first, value))
    return pairs


def format_near_duplicates(pairs: list[tuple[str, str]]) -> str:
    """Return the error message for `pairs`, in ASCII escapes because they may look identical."""
    listing = format_truncated_list(
        [f"{first!a} and {second!a}" for first, second in pairs], max_count=4
    )
    return f"near-duplicate values: {listing}. Use one spelling, or declare them as distinct"


def parse_regression_targets(labels: Column, diagnostics: LoadDiagnostics) -> NDArray[np.float64]:
    """Return `labels` as targets [N], with NaN for an unlabelled node."""
    options = diagnostics.options
    targets = _parse_floats(labels, diagnostics)
    if len(overflow_rows := np.flatnonzero(np.abs(targets) > np.finfo(np.float32).max)):
        row = int(overflow_rows[0])
        raise InputError(
            f"{labels.format_row(row)}: expected a finite float32 label, got {targets[row]}",
            code="target_out_of_range",
            details={"row": row},
        )

    declared = [_parse_number(value) for value in options.unlabelled or []]
    for number in {float(number) for number in declared if number is not None}:
        if node_count := np.count_nonzero(targets == number):
            _warn_unlabelled(int(node_count), f"{number:g}", diagnostics)
            targets[targets == number] = np.nan
    if options.unlabelled != []:
        _check_target_sentinels(targets[~np.isnan(targets)], labels.location, diagnostics)
    if options.class_labels:
        diagnostics.report_error(
            "class_labels does not apply to regression. Remove it, or set task=classification",
            code="conflicting_keys",
            details={"keys": ["class_labels", "task"]},
        )
    reason = "" if options.task else ", because some labels are not integers"
    diagnostics.add_info(f"the task is regression{reason}")
    return targets


def clear_missing_labels(labels: Column, diagnostics: LoadDiagnostics) -> Categorical:
    """Return `labels` as text, with tokens such as `NA` replaced by the empty string."""
    values, codes = to_categorical(labels.values)
    is_missing = np.array([_is_missing_label(value, diagnostics.options) for value in values])
    is_token = is_missing & np.array([value != "" for value in values])
    if is_token.any():
        tokens = [values[index] for index in np.flatnonzero(is_token)]
        _warn_unlabelled(
            int(np.count_nonzero(is_token[codes])), format_truncated_list(tokens), diagnostics
        )
    return Categorical(["" if is_missing[k] else value for k, value in enumerate(values)], codes)


def _parse_floats(labels: Column, diagnostics: LoadDiagnostics) -> NDArray[np.float64]:
    if isinstance(labels.values, np.ndarray) and labels.values.dtype.kind not in "SU":
        return labels.values.astype(np.float64)
    values, codes = clear_missing_labels(labels, diagnostics)
    numbers = np.empty(len(values))
    for index, value in enumerate(values):
        try:
            numbers[index] = float(value or "nan")
        except ValueError as error:
            location = labels.format_row(int(np.argmax(codes == index)))
            raise InputError(
                f"{location}: regression needs numeric labels, got {value!r}",
                code="invalid_number",
                details={"value": value},
            ) from error
    return numbers[codes]


def _check_target_sentinels(
    targets: NDArray[np.float64], origin: str, diagnostics: LoadDiagnostics
) -> None:
    """Record an error for a value such as -999 that is the only negative target or an outlier."""
    for sentinel in _TARGET_SENTINELS:
        others = targets[targets != sentinel]
        if len(others) in {0, len(targets)}:
            continue
        is_only_negative = sentinel < 0 <= others.min()
        distance = max(others.min() - sentinel, sentinel - others.max())
        if is_only_negative or distance > np.ptp(others):
            node_count = len(targets) - len(others)
            diagnostics.report_error(
                f"{origin}: {sentinel} may be a target value or a missing label "
                f"({format_count(node_count, 'node')})",
                {"unlabelled": [str(sentinel)]},
                {"unlabelled": []},
                code="ambiguous_missing_label",
                details={"labels": [str(sentinel)], "node_count": node_count},
            )


def _warn_unlabelled(node_count: int, labels: str, diagnostics: LoadDiagnostics) -> None:
    diagnostics.add_warning(
        f"treated {format_count(node_count, 'node')} with the label {labels} as unlabelled"
    )


def _is_missing_label(value: str, options: ReadOptions) -> bool:
    is_token = value.lower() in _MISSING_TARGET_TOKENS
    return not value or is_token or value in (options.unlabelled or [])


def _parse_number(value: str) -> Decimal | None:
    if not _NUMBER.fullmatch(value):
        return None
    return Decimal(value.replace(",", ".").replace("−", "-"))


def _has_fraction(value: str) -> bool:
    number = _parse_number(value)
    return number is not None and number != int(number)


def _are_numbers(values: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(value) for value in values)
