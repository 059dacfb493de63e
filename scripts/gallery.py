"""Writes docs/gallery.md and its pictures from the shipped graphs."""

from itertools import groupby, takewhile
from pathlib import Path

import causalrec
from causalrec.identify import identify
from causalrec.resources import shipped_graphs
from causalrec.syntax import show

DOCS = Path(__file__).parent.parent / "docs"


def page() -> str:
    lines = [
        "# Gallery",
        "",
        "Every shipped graph. `scripts/gallery.py` writes this page from `graphs/`.",
    ]
    for kind, graphs in groupby(shipped_graphs().items(), key=lambda each: each[1].parent.name):
        lines += ["", f"## {kind.capitalize()}"]
        for name, path in graphs:
            graph = causalrec.load(path)
            comment = takewhile(lambda line: line.startswith("#"), str(graph).splitlines())
            verdict = identify(graph.resolved, confirm=False).verdicts[0]
            lines += [
                "",
                f"### [{name}](../graphs/{kind}/{name}.cgraph)",
                "",
                *(line.removeprefix("#").strip() for line in comment),
                "",
                f"![The graph {name}](gallery/{name}.svg)",
                "",
                f"`serve {show(graph.resolved.queries[0].expr)}`: **{verdict.kind}**.",
                verdict.explanation,
            ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (DOCS / "gallery").mkdir(exist_ok=True)
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")
    for name, path in shipped_graphs().items():
        (DOCS / "gallery" / f"{name}.svg").write_bytes(causalrec.load(path).render())
