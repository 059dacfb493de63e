"""A report as one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from html import escape

from causalrec.evaluate.text import Grid

_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
.lead { font-size: 1.15rem; margin: 0.3rem 0; }
.wide { overflow-x: auto; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem; }
dt { font-weight: 600; }
dd { margin: 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 0.25rem 1.2rem 0.25rem 0; border-bottom: 1px solid #8884; }
td { white-space: nowrap; }
pre { white-space: pre-wrap; }
"""


def page(
    title: str,
    sentences: Sequence[str],
    facts: Sequence[tuple[str, str]],
    tables: Mapping[str, Grid],
    notes: Sequence[str],
) -> str:
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{_element('title', title)}\n<style>{_STYLE}</style>\n</head>\n<body>",
        _element("h1", title),
        *(f'<p class="lead">{escape(sentence)}</p>' for sentence in sentences),
        f"<dl>{''.join(_element('dt', name) + _element('dd', fact) for name, fact in facts)}</dl>",
        *(_element("pre", note) for note in notes),
        *(f"{_element('h2', heading)}\n{_table(grid)}" for heading, grid in tables.items()),
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _table(grid: Grid) -> str:
    rows = (
        f"<tr>{''.join(_element('td' if place else 'th', cell) for cell in row)}</tr>\n"
        for place, row in enumerate(grid)
    )
    return f'<div class="wide"><table>\n{"".join(rows)}</table></div>'


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"
