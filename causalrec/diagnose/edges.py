"""From refuted statements to the few edges whose absence explains them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import networkx as nx

from causalrec.diagnose.outcomes import Outcome, Result
from causalrec.diagnostics import Diagnostic
from causalrec.identify import identify
from causalrec.identify.independences import filters_of
from causalrec.identify.wording import listed
from causalrec.resolve.graph import Edge, Graph, Role


@dataclass(frozen=True)
class MissingEdge:
    """`explains` holds the refuted statements that the edge accounts for, the strongest first."""

    cause: str
    effect: str
    explains: tuple[Result, ...]

    def __str__(self) -> str:
        return f"{self.cause} -> {self.effect}"

    def to_json(self) -> dict[str, object]:
        return {
            "cause": self.cause,
            "effect": self.effect,
            "line": str(self),
            "effect_size": self.explains[0].effect_size,
            "explains": [str(each.statement) for each in self.explains],
        }


def missing_edges(graph: Graph, results: Sequence[Result]) -> Iterator[MissingEdge]:
    """Dependence fades along a path, so the strongest lies on the missing edge itself.

    That edge is added, the statements that the graph then no longer makes are set aside, and the
    search goes on with the rest.
    """
    dag, filters = graph.dag.copy(), filters_of(graph)
    refuted = [each for each in results if each.outcome is Outcome.REFUTED]
    refuted.sort(key=lambda each: -each.evidence)
    while refuted:
        cause, effect = _directed(graph, dag, refuted[0])
        dag.add_edge(cause, effect)
        explained = [each for each in refuted if not each.statement.holds_in(dag, filters)]
        yield MissingEdge(cause, effect, tuple(explained))
        refuted = [each for each in refuted if each not in explained]


def _directed(graph: Graph, dag: nx.DiGraph, result: Result) -> tuple[str, str]:
    """No cycle; then outcomes come last and ids first; and only then does the data decide."""

    def lateness(node: str, other: str) -> tuple[bool, ...]:
        role = graph.nodes[node].role
        follows = nx.has_path(dag, other, node)
        return follows, role is Role.OUTCOME, role is not Role.USER, node != result.cause

    left, right = result.statement.left, result.statement.right
    return (left, right) if lateness(left, right) <= lateness(right, left) else (right, left)


def warning_for(graph: Graph, edge: MissingEdge) -> Diagnostic:
    strongest, *others = edge.explains
    given = strongest.statement.given
    evidence = strongest.reason or (
        f"{edge.cause} and {edge.effect} go together{f' given {listed(given)}' if given else ''} "
        f"(partial correlation {strongest.effect_size:.2f} in {strongest.rows:,} rows)"
    )
    message = f"the edge {edge} is probably missing: {evidence}, which the graph rules out"
    if others:
        message += f"; it would explain {len(others)} more of the refuted independences"
    ways = [Edge(edge.cause, edge.effect)]
    alternatives = f"`{edge.cause} <-> {edge.effect}` for a hidden common cause"
    if not nx.has_path(graph.dag, edge.cause, edge.effect):
        ways.append(Edge(edge.effect, edge.cause))
        alternatives = f"`{edge.effect} -> {edge.cause}` if it runs that way, or {alternatives}"
    hint = f"add the line `{edge}`; or {alternatives}. {_consequence(graph, ways)}"
    return Diagnostic("warning", message, graph.nodes[edge.effect].span, hint)


def _consequence(graph: Graph, ways: Sequence[Edge]) -> str:
    before = identify(graph, confirm=False).verdicts[0]
    for way in ways:
        after = identify(replace(graph, edges=(*graph.edges, way)), confirm=False).verdicts[0]
        if (before.kind, before.formula) != (after.kind, after.formula):
            verdict = f"{after.kind}: {after.formula}" if after.formula else after.kind
            return f"With {way.cause} -> {way.effect}, the served query is {verdict}"
    return "The edge does not change the served query's formula"
