import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import HfApi
from huggingface_hub.hf_api import RepoFile

from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.data.datasets.dgl_binary import read_dgl_graph
from gfsbench.data.datasets.download import download_dataset
from gfsbench.data.load import load_dataset
from tests.errors import raises_input_error
from tests.graphs import needs_dgl


@needs_dgl
@pytest.mark.parametrize("layout", [["coo"], ["csr"], ["csc"], ["coo", "csr"], ["csr", "csc"]])
@pytest.mark.parametrize("id_dtype", [torch.int32, torch.int64])
def test_read_dgl_graph_reads_every_sparse_layout(tmp_path, layout, id_dtype):
    import dgl

    edges = np.random.default_rng(0).integers(30, size=(80, 2))
    graph = dgl.graph(tuple(edges.T), num_nodes=33, idtype=id_dtype)
    graph.ndata["x"] = torch.randn(33, 4)
    dgl.save_graphs(str(tmp_path / "g.pt"), [graph], {"y": torch.ones(1)}, formats=layout)
    node_count, actual_edges = read_dgl_graph(tmp_path / "g.pt")
    assert (node_count, sorted(actual_edges.tolist())) == (33, sorted(edges.tolist()))


def test_read_dgl_graph_reads_published_files(shared):
    node_count, edges = read_dgl_graph(shared / "data/cs-tag-format/Cornell.pt")
    assert (node_count, len(edges), edges[:3].tolist()) == (191, 292, [[0, 166], [1, 121], [2, 7]])
    node_count, edges = read_dgl_graph(shared / "data/cs-tag-format/Wisconsin.pt")
    assert (node_count, len(edges)) == (265, 510)


@pytest.fixture
def photo_mirror(shared, tmp_path, monkeypatch):
    """A mirror in which CS-TAG's small Cornell replaces Photo."""
    directory = tmp_path / "mirror/cs-tag/Photo"
    (directory / "Feature").mkdir(parents=True)
    for suffix in ("pt", "csv"):
        shutil.copyfile(
            shared / f"data/cs-tag-format/Cornell.{suffix}", directory / f"Photo.{suffix}"
        )
    np.save(directory / "Feature/Photo_roberta_base_512_cls.npy", np.ones((191, 768), "f2"))
    monkeypatch.setenv("GFSBENCH_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setitem(CATALOG, "photo", replace(CATALOG["photo"], node_count=191, class_count=5))
    return directory


def test_read_cstag_reproduces_gfs_paper_splits(photo_mirror):
    dataset = load_dataset("photo")
    torch.manual_seed(0)
    for split in dataset.splits:
        ranks = torch.randperm(191).numpy()
        assert split.train.tolist() == np.flatnonzero(ranks <= 95).tolist()
        assert split.test.tolist() == np.flatnonzero(ranks > 143).tolist()


def test_download_discards_corrupt_or_mismatched_dataset(photo_mirror, data_directory):
    with raises_input_error("dataset_size_mismatch"):
        download_dataset(replace(CATALOG["photo"], node_count=48362))
    (photo_mirror / "Photo.pt").write_bytes((photo_mirror / "Photo.pt").read_bytes()[:5000])
    with raises_input_error("unreadable_file"):
        download_dataset(CATALOG["photo"])
    assert not (data_directory / "cs-tag").exists()


@pytest.mark.parametrize("is_copied_by_hand", [False, True])
def test_download_replaces_truncated_file(photo_mirror, data_directory, is_copied_by_hand):
    download_dataset(CATALOG["photo"])
    if is_copied_by_hand:
        (data_directory / "cs-tag/Photo/sizes.json").unlink()
    for file in CATALOG["photo"].files:
        content = (data_directory / file).read_bytes()
        (data_directory / file).write_bytes(content[: len(content) // 2])
        download_dataset(CATALOG["photo"])
        assert (data_directory / file).read_bytes() == content


def test_download_reports_file_missing_from_hub(monkeypatch):
    listing = [
        RepoFile(path=f"Photo/Photo.{suffix}", size=1, oid="0" * 40) for suffix in ("pt", "csv")
    ]
    monkeypatch.setattr(HfApi, "list_repo_tree", lambda *args, **kwargs: listing)
    monkeypatch.delenv("GFSBENCH_MIRROR")
    with raises_input_error("file_not_found", files=["Photo_roberta_base_512_cls.npy"]):
        download_dataset(CATALOG["photo"])


@pytest.mark.parametrize("source", ["mirror", "data_directory", "hub"])
def test_read_cstag_uses_only_npy_file_as_features(
    photo_mirror, data_directory, monkeypatch, source
):
    next(photo_mirror.glob("Feature/*.npy")).rename(photo_mirror / "Feature/other.npy")
    if source == "data_directory":
        shutil.move(photo_mirror.parents[1], data_directory)
    if source == "hub":
        serve_as_hub(photo_mirror.parent, monkeypatch)
    np.testing.assert_array_equal(load_dataset("photo").features, np.ones((191, 768)))


def serve_as_hub(repository, monkeypatch):
    def describe_file(path):
        content = path.read_bytes()
        blob_id = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        return RepoFile(
            path=path.relative_to(repository).as_posix(), size=len(content), oid=blob_id
        )

    def copy_file(_, name, *, local_dir, **options):
        (local_dir / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copyfile(repository / name, local_dir / name)

    listing = list(map(describe_file, repository.rglob("*.*")))
    monkeypatch.setattr(HfApi, "list_repo_tree", lambda *args, **kwargs: listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", copy_file)
    monkeypatch.delenv("GFSBENCH_MIRROR")
