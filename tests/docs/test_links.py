"""The links between Markdown files lead somewhere, and reach every page of the docs."""

import os
import re
from pathlib import Path

import pytest

from pages import ROOT, read


def is_generated(folder):
    """Build output, a cache or a virtual environment."""
    is_hidden = folder.name.startswith(".") and folder.name != ".github"
    is_output = folder.name in ("build", "dist")
    return is_hidden or is_output or (folder / "pyvenv.cfg").exists()


def markdown_files():
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [s for s in subfolders if not is_generated(Path(folder, s))]
        for name in names:
            if name.endswith(".md"):
                yield str(Path(folder, name).relative_to(ROOT))


def without_code_blocks(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", read(page))


def relative_links(page):
    prose = re.sub(r"`[^`]*`", "", without_code_blocks(page))
    links = re.findall(r"\]\(([^)\s]+)", prose)
    return [link for link in links if not re.match(r"\w+:", link)]


def target_of(page, link):
    """The file that a link on `page` names, and its anchor if it has one."""
    path, _, anchor = link.partition("#")
    target = (ROOT / page).parent / path if path else ROOT / page
    return target.resolve(), anchor


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", without_code_blocks(page))
    names = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    # A repeated heading gets a number: name, name-1, name-2.
    return {*names, *(f"{n}-{i}" for n in names for i in range(1, names.count(n)))}


def resolves(page, link):
    target, anchor = target_of(page, link)
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", sorted(markdown_files()))
def test_every_relative_link_resolves(page):
    assert [link for link in relative_links(page) if not resolves(page, link)] == []


@pytest.mark.parametrize(
    ("index", "folder"),
    [
        ("README.md", "docs/guide"),
        ("README.md", "docs/dev"),
        ("docs/reference/README.md", "docs/reference"),
    ],
)
def test_every_page_is_in_an_index(index, folder):
    linked = {target_of(index, link)[0] for link in relative_links(index)}
    pages = {path.resolve() for path in (ROOT / folder).rglob("*.md")}
    assert pages - linked - {(ROOT / index).resolve()} == set()
