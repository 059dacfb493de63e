import re
import runpy
from pathlib import Path

import pytest

import causalrec
from causalrec.resources import shipped_graphs

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_graphs_compile(page):
    text = page.read_text(encoding="utf-8")
    links = re.findall(
        r"\]\((?!http)([\w./-]+)", re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.S)
    )
    assert [link for link in links if not (page.parent / link).exists()] == []
    for graph in re.findall(r"```cgraph\n(.*?)```", text, flags=re.S):
        assert "class Model" in causalrec.parse(graph).compile()


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_gallery_is_up_to_date():
    page = runpy.run_path(str(ROOT / "scripts" / "gallery.py"))["page"]()
    assert (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8") == page
    assert {path.stem for path in ROOT.glob("docs/gallery/*.svg")} == set(shipped_graphs())
