"""What a graph takes for granted, which no test metric can check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
from markupsafe import Markup

from causalrec.evaluate.comparison import Contender
from causalrec.identify import Verdict, identify
from causalrec.identify.wording import is_implicit
from causalrec.plots.catalogue import attempted
from causalrec.plots.markup import inline_svg
from causalrec.render import draw, fits_a_page
from causalrec.render.typeset import as_html
from causalrec.resolve.graph import Graph
from causalrec.syntax import show

MOST_ABSENT_EDGES, SMALLEST_SCALE = 12, 0.53


@dataclass(frozen=True)
class Assumptions:
    name: str
    picture: Markup
    facts: list[tuple[str, str]]
    cautions: list[str]
    text: str

    @classmethod
    def of(cls, contender: Contender, prefix: str) -> "Assumptions":
        assert contender.fit
        graph = contender.fit.runnable.plan.graph
        found = identify(graph, confirm=False)
        verdict = found.verdicts[0]

        def picture() -> Markup:
            if not fits_a_page(graph):
                return Markup("<p>This graph is too large to be drawn here.</p>")
            svg = draw(graph, "svg", verdict)
            # Below this, its text cannot be read, and it scrolls instead.
            least = SMALLEST_SCALE * float(re.findall(rb'width="([\d.]+)pt"', svg)[0])
            return Markup('<div style="min-width: {:.0f}pt">{}</div>').format(
                least, inline_svg(svg, prefix)
            )

        facts = [*_facts(graph, verdict), ("Estimator", contender.records[0]["estimator"])]
        return cls(
            contender.name,
            attempted(f"the graph {contender.name}", picture),
            [(name, fact) for name, fact in facts if fact],
            [each.message for each in found.diagnostics],
            show(graph.program),
        )


def _facts(graph: Graph, verdict: Verdict) -> Iterator[tuple[str, str]]:
    yield "Serves", show(graph.queries[0].expr)
    yield (
        "Formula",
        Markup('<span class="formula">{}</span>').format(Markup(as_html(verdict.formula))),
    )
    yield "Verdict", f"{verdict.kind.value}. {verdict.explanation}"
    yield "Needs", "; ".join(verdict.needs)
    rested = dict.fromkeys(node for each in verdict.findings for node in each.mechanisms)
    yield "Rests on", "; ".join(show(graph.mechanisms[n]) for n in rested if n in graph.mechanisms)
    yield "Assumes", " ".join(_absences(graph))


def _absences(graph: Graph) -> Iterator[str]:
    """A graph's claims are the arrows that it leaves out."""
    yield "No two nodes share a cause that is not drawn."
    order = [name for name in nx.topological_sort(graph.dag) if not is_implicit(name)]
    pairs = (pair for pair in combinations(order, 2) if not graph.dag.has_edge(*pair))
    if absent := [" and ".join(pair) for pair in pairs]:
        more = len(absent) - MOST_ABSENT_EDGES
        listed = "; ".join(absent[:MOST_ABSENT_EDGES]) + f"; and {more} more pairs" * (more > 0)
        yield f"There is no direct effect between {listed}."
