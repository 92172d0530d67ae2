"""Download of CS-TAG's files with the Hugging Face Hub's client.

The client sends the user's token, and retries after a rate limit.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gfsbench.data.datasets.catalog import CatalogEntry
from gfsbench.data.datasets.cstag import REPOSITORY, choose_feature_file
from gfsbench.errors import InputError

_SUBDIRECTORY = "cs-tag"  # the repository's root within the data directory


def fetch_from_hub(entry: CatalogEntry, root: Path) -> None:
    """Download the files of `entry` below `root`, and verify them against the Hub's listing."""
    from huggingface_hub import hf_hub_download

    names = [file.removeprefix(f"{_SUBDIRECTORY}/") for file in entry.files]
    checksums = _list_checksums(entry)
    names[-1] = choose_feature_file(names[-1], checksums)
    if missing := [name for name in names if name not in checksums]:
        raise InputError(
            f"{entry.source} has no {', '.join(Path(name).name for name in missing)}; "
            f"available files: {', '.join(Path(name).name for name in checksums)}",
            code="file_not_found",
            details={"files": [Path(name).name for name in missing]},
        )
    for name in names:
        with _convert_client_errors(f"cannot download {name} from {entry.source}"):
            path = hf_hub_download(
                REPOSITORY, name, repo_type="dataset", local_dir=root / _SUBDIRECTORY
            )
        if not _has_checksum(Path(path), checksums[name]):
            raise InputError(
                f"{name} from {entry.source} does not match its checksum {checksums[name]}",
                code="corrupt_download",
                details={"source": name},
            )
    (root / _SUBDIRECTORY / names[-1]).replace(root / entry.files[-1])


def _list_checksums(entry: CatalogEntry) -> dict[str, str]:
    """Return the checksum of each file of the dataset, by its path in the repository."""
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile

    directory = entry.name.title()
    with _convert_client_errors(f"cannot list {entry.source}"):
        tree = HfApi().list_repo_tree(REPOSITORY, directory, recursive=True, repo_type="dataset")
        files = [item for item in tree if isinstance(item, RepoFile)]
    return {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files}


def _has_checksum(path: Path, checksum: str) -> bool:
    """Return whether `path` has `checksum`: a git blob's SHA-1, or an LFS file's SHA-256."""
    blob_header = b"blob %d\0" % path.stat().st_size
    hasher = hashlib.sha1(blob_header) if len(checksum) == 40 else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hasher).hexdigest() == checksum


@contextmanager
def _convert_client_errors(message_prefix: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's transport, and so its errors, vary by release
        raise InputError(
            f"{message_prefix} ({error}). To use a mirror, set GFSBENCH_MIRROR",
            code="download_failed",
        ) from error
