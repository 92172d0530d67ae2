"""The manual agrees with the code, and with itself."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from docs.generate import PASSAGES, ROOT, fill_passages
from gfsbench.config.listing import SETTING_DESCRIPTIONS
from gfsbench.config.settings import Settings
from gfsbench.data.read_options import ReadOptions
from gfsbench.experiments.options import Slurm
from gfsbench.experiments.suite import list_packaged_suites

DOC_PAGES = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "README.md", *DOC_PAGES]


def read_page(page):
    return page.read_text(encoding="utf-8")


def read_prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read_page(page))


@cache
def find_anchors(page):
    """Return the anchors that GitHub generates from the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    slugs = Counter(
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
    )
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def iter_links(page):
    """Yield the file and the anchor of each relative link in `page`."""
    for target in re.findall(r"\]\(([^)\s]+)\)", read_prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_is_current_and_links_resolve(page):
    assert read_page(page) == fill_passages(read_page(page)), "run: make docs"
    for file, anchor in iter_links(page):
        assert file.exists()
        assert not anchor or anchor in find_anchors(file), f"{file.name} has no #{anchor}"


def test_readme_links_to_every_page():
    assert {page.resolve() for page in DOC_PAGES} <= {file for file, _ in iter_links(PAGES[0])}


def test_manual_includes_every_passage_and_setting():
    manual = "".join(map(read_page, PAGES))
    assert [name for name in PASSAGES if f"<!-- generated: {name} -->" not in manual] == []
    described = {key for descriptions in SETTING_DESCRIPTIONS.values() for key in descriptions}
    assert described == Settings.model_fields.keys() - {"code"}  # computed, never set by a user


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("suites.md", list_packaged_suites()),
        ("own-data.md", ReadOptions.model_fields),
        ("slurm.md", Slurm.model_fields),
    ],
    ids=["packaged suites", "keys of graph.yaml", "keys of slurm"],
)
def test_manual_table_lists_every_name(page, names):
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", read_page(ROOT / "docs" / page)))
    assert [name for name in names if f"`{name}`" not in first_cells] == []


def test_source_references_existing_pages():
    sources = [*(ROOT / "gfsbench").rglob("*.py"), *(ROOT / "suites").glob("*.yaml")]
    page_paths = {
        Path(name) for file in sources for name in re.findall(r"docs/[\w/-]+\.md", read_page(file))
    }
    assert page_paths
    assert [name for name in page_paths if not (ROOT / name).exists()] == []
