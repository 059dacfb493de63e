"""HTML for notebooks. Text takes the page's own colour, so it suits light and dark themes."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from causalrec.diagnostics import Diagnostic, Source
from causalrec.identify import Verdict, identify
from causalrec.render.dot import fits_a_page
from causalrec.render.highlight import GraphCode, PythonCode
from causalrec.render.image import draw
from causalrec.render.typeset import as_html
from causalrec.resolve.graph import Graph
from causalrec.syntax import show

_RULES = {"error": "#d55e00", "warning": "#e69f00", "note": "#999999"}
_MATHS = "font-family:'STIX Two Text','Cambria Math','Times New Roman',serif;font-size:1.25em"


def checked(
    graph: Graph,
    verdicts: Sequence[Verdict],
    diagnostics: Iterable[Diagnostic] = (),
    defaults: str = "",
) -> str:
    """The picture is that of the first refused query, or else of the first."""
    refused = (verdict for verdict in verdicts if not verdict.formula)
    return _card(
        _picture(graph, next(refused, verdicts[0])),
        *(_verdict(graph, verdict) for verdict in verdicts),
        *(_diagnostic(each, graph.source) for each in diagnostics),
        _folded("Defaults", GraphCode(defaults)._repr_html_()) if defaults else "",
    )


def fitted(
    graph: Graph,
    title: str,
    facts: Mapping[str, object],
    code: str,
    notes: Iterable[Diagnostic] = (),
) -> str:
    """A trained model. `graph` has its defaults and tuned values written out."""
    served = identify(graph, confirm=False).verdicts[0]
    return _card(
        _section(escape(title), {name: escape(str(fact)) for name, fact in facts.items() if fact}),
        _picture(graph, served),
        *(_diagnostic(note, None) for note in notes if note.severity != "note"),
        _folded("The graph as fitted", GraphCode(show(graph.program))._repr_html_()),
        _folded("Generated code", PythonCode(code)._repr_html_()),
    )


def _card(*parts: str) -> str:
    # The classes keep MathJax away from any dollar signs in a user's text.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _picture(graph: Graph, verdict: Verdict) -> str:
    if not fits_a_page(graph):
        return "<p>The graph is too large to show here. <code>render</code> draws it.</p>"
    drawn = draw(graph, "svg", verdict).decode().partition("<svg ")[2]
    return f'<svg style="max-width:100%;height:auto;border-radius:6px" {drawn}'


def _verdict(graph: Graph, verdict: Verdict) -> str:
    asked = show(graph.query(verdict.name).expr)
    facts = {
        "verdict": f"<b>{verdict.kind}</b>. {escape(verdict.explanation)}",
        "formula": verdict.formula and f'<span style="{_MATHS}">{as_html(verdict.formula)}</span>',
        **{name: escape(nodes) for name, nodes in verdict.sets.items()},
    }
    return _section(f"{escape(verdict.name)}: <code>{escape(asked)}</code>", facts)


def _section(title: str, facts: Mapping[str, str]) -> str:
    """The title and the facts are HTML already."""
    rows = (
        '<div style="display:flex;align-items:baseline;margin:.15em 0">'
        f'<div style="flex:0 0 7em;opacity:.7">{escape(name)}</div><div>{fact}</div></div>'
        for name, fact in facts.items()
        if fact
    )
    heading = f'<div style="font-weight:bold">{title}</div>'
    return f'<div style="margin:.8em 0">{heading}{"".join(rows)}</div>'


def _diagnostic(diagnostic: Diagnostic, source: Source | None) -> str:
    rule = f"border-left:4px solid {_RULES[diagnostic.severity]};padding-left:.7em"
    look = f"{rule};margin:.5em 0;white-space:pre-wrap"
    return f'<pre style="{look}">{escape(diagnostic.render(source))}</pre>'


def _folded(summary: str, body: str) -> str:
    return f'<details><summary style="cursor:pointer">{summary}</summary>{body}</details>'
