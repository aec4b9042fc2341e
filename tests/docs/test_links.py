"""Every relative link in the docs leads to a file, and every anchor to a heading."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: punctuation goes, spaces become dashes, and repeats are numbered."""
    headings = re.findall(r"^#+ +(.*)", prose(page), re.M)
    names = Counter(re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings)
    return {*names, *(f"{name}-{n}" for name, count in names.items() for n in range(1, count))}


def broken_links(page):
    def resolves(url):
        target = page.parent / unquote(url.path) if url.path else page
        return target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))

    links = re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page)))
    return [link for link in links if not (url := urlsplit(link)).scheme and not resolves(url)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_lost_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `auto` loss, again\n```sh\n# comment\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n[a](#top) [b](other.md#the-auto-loss-again) [c](https://example.com) `[d](code)`\n"
        "[e](#bottom) [f](other.md#comment) ![g](lost.png)"
    )
    assert broken_links(page) == ["#bottom", "other.md#comment", "lost.png"]
