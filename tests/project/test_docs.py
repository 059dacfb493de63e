import inspect
import json
import re
import runpy

import pytest
from project.examples import COMMANDS, PAGES, README, ROOT, blocks, options_of

import causalrec
from causalrec.resources import shipped_graphs

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def prose_of(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        cells = (cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown")
        return "\n".join("".join(cell["source"]) for cell in cells)
    return re.sub(r"```.*?```", "", text, flags=re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*PAGES, *NOTEBOOKS], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", prose_of(page))
    for link, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)", text):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (link, anchor)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_graphs_compile(page):
    for text in (text for language, text in blocks(page) if language == "cgraph"):
        assert "class Model" in causalrec.parse(re.sub(r"^%%cgraph.*", "", text)).compile()


def test_the_readme_lists_every_page_and_notebook():
    readme = README.read_text(encoding="utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in [*PAGES[1:], *NOTEBOOKS]]
    assert [path for path in paths if path not in readme] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_documented(command):
    own_page = {"simulate": "simulation", "loop": "simulation", "sensitivity": "sensitivity"}
    pages = {"commands", own_page.get(command, "commands")}
    text = "".join(prose_of(ROOT / "docs" / f"{page}.md") for page in pages)
    assert f"| `{command} " in text
    assert options_of(command) - set(re.findall(r"--?[a-z][\w-]*", text)) == set()


def test_every_public_call_is_documented():
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    names = list(causalrec.__all__)
    for owner, kind in {"graph": causalrec.CausalGraph, "model": causalrec.FittedModel}.items():
        names += [f"{owner}.{name}" for name, _ in inspect.getmembers(kind) if name[0] != "_"]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []


def test_the_gallery_is_up_to_date():
    page = runpy.run_path(str(ROOT / "scripts" / "gallery.py"))["page"]()
    assert (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8") == page
    assert {path.stem for path in ROOT.glob("docs/gallery/*.svg")} == set(shipped_graphs())
