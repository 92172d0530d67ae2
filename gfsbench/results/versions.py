"""Whether two cells come from the same version of a suite, and are therefore comparable."""

from collections.abc import Mapping

from gfsbench.config.dataset_spec import READ_OPTION_KEYS
from gfsbench.config.settings import GFS_ONLY_KEYS
from gfsbench.config.usage import get_unused_keys
from gfsbench.results.manifest import CellRecord, Manifest

# Compared cells are expected to differ in these settings.
_COMPARED_KEYS = {"dataset", "model", "selector", "code", *GFS_ONLY_KEYS}


def is_same_version(first: CellRecord, second: CellRecord) -> bool:
    """Return whether one sweep could have produced both cells.

    A suite may give a method and its baseline different hyperparameters. Differences between two
    sweeps, from `--set` or from an edit to the suite, a plug-in or the data, make two versions.
    """
    if _is_outdated(first, _get_source_hashes(second)):
        return False
    are_searched = first.trials > 1 and second.trials > 1
    if are_searched and first.choose != second.choose:
        return False
    if first.suite_hash == second.suite_hash:
        grid_keys = {*(first.grid_keys or ()), *(second.grid_keys or ())}
        return first.grid == second.grid or _has_equal_settings(first, second, grid_keys)
    if first.suite_hash and second.suite_hash:
        return False
    # One record has no suite hash, such as one inferred from another program's rows.
    keys = {*first.settings, *first.searched, *second.settings, *second.searched}
    return _has_equal_settings(first, second, keys)


def merge_swept_cells(manifest: Manifest, swept_cells: Mapping[str, CellRecord]) -> Manifest:
    """Return `manifest` with `swept_cells` added, and the cells of other versions marked stale.

    A cell's key is its grid position, followed by a space and its dataset's path if it has one.
    """
    if not swept_cells:
        return manifest
    sources = dict(manifest.sources)
    for cell in swept_cells.values():
        sources |= _get_source_hashes(cell)
    suite_hashes = {cell.suite_hash for cell in swept_cells.values()}
    positions = {_get_grid_position(key) for key in swept_cells}
    contents = {(_get_grid_position(key), cell.checksum) for key, cell in swept_cells.items()}
    cells = {}
    for key, cell in (manifest.cells | dict(swept_cells)).items():
        was_moved = (_get_grid_position(key), cell.checksum) in contents
        lacks_path = cell.dataset_file is None and _get_grid_position(key) in positions
        if key in swept_cells or not (was_moved or lacks_path):
            is_stale = cell.suite_hash not in suite_hashes or _is_outdated(cell, sources)
            cells[key] = cell.model_copy(update={"is_stale": is_stale})
    return manifest.model_copy(update={"cells": cells, "sources": sources})


def _get_grid_position(key: str) -> str:
    return key.partition(" ")[0]


def _get_source_hashes(cell: CellRecord) -> dict[str, str]:
    """Return the content hash of each plug-in and dataset file that `cell` uses."""
    hashes = dict(cell.plugins)
    if cell.dataset_file:
        options = [
            f"{key}={cell.settings[key]}" for key in READ_OPTION_KEYS if key in cell.settings
        ]
        hashes[" ".join(["dataset", cell.dataset_file, *options])] = cell.checksum
    return hashes


def _is_outdated(cell: CellRecord, current_hashes: Mapping[str, str]) -> bool:
    hashes = _get_source_hashes(cell)
    return any(hashes[name] != current_hashes[name] for name in hashes.keys() & current_hashes)


def _has_equal_settings(first: CellRecord, second: CellRecord, keys: set[str]) -> bool:
    """Return whether the cells have equal values for those of `keys` that both use."""
    shared_keys = keys - _COMPARED_KEYS
    for cell in (first, second):
        shared_keys -= set(get_unused_keys(cell.settings))
    return all(str(first.get_setting(key)) == str(second.get_setting(key)) for key in shared_keys)
