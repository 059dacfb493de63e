"""Warnings for verdicts that say less than they seem to."""

import re
from collections.abc import Iterable, Iterator

from causalrec.diagnostics import Diagnostic
from causalrec.identify.paths import between, reach, separated, shortest_path, without_edges_into
from causalrec.identify.verdict import Finding, Kind, Rule
from causalrec.identify.wording import drawn, listed
from causalrec.resolve.graph import SERVED, Contrast, Graph, Node, Query, Role
from causalrec.syntax import tree

_DERIVED_FROM_NODES = {"popularity", "history", "forecast", "logged"}
_PLACEMENT = re.compile(r"(?<![a-z])(position|slot|placement)(?![a-z])|^(pos|rank)$", re.IGNORECASE)


def cautions(graph: Graph, query: Query, finding: Finding) -> Iterator[Diagnostic]:
    if finding.kind in (Kind.ASSOCIATION, Kind.UNIDENTIFIED):
        return
    yield from _without_overlap(graph, finding)
    yield from _ignored_confounders(graph, finding)
    yield from _effect_by_conditioning(graph, query, finding)
    if query.name == SERVED:
        yield from _through_the_ranker(graph, query, finding)


def _without_overlap(graph: Graph, finding: Finding) -> Iterator[Diagnostic]:
    for confounder in (graph.nodes[name] for name in finding.adjustment):
        for treatment in finding.estimand.treatments:
            if _is_computed_from(confounder, graph.nodes[treatment]):
                yield Diagnostic(
                    "warning",
                    f"{confounder.name} is adjusted for but computed from {treatment}, so there is "
                    f"no overlap: the log never shows one {treatment} with every {confounder.name}",
                    confounder.span,
                    f"the answer leans on the mechanism of {finding.estimand.outcome} for the "
                    "pairs that never occur; test it on random traffic if you have any",
                )


def _is_computed_from(node: Node, source: Node) -> bool:
    calls = [p for column in node.columns for p in tree.walk(column) if isinstance(p, tree.Call)]
    if derived := [call for call in calls if call.function in _DERIVED_FROM_NODES]:
        return any(tree.Name(source.name) in call.positional for call in derived)
    columns = _columns_read(node)
    return bool(columns) and columns <= _column_names(source.columns)


def _ignored_confounders(graph: Graph, finding: Finding) -> Iterator[Diagnostic]:
    """An adjusted node that the edges carry to the outcome, but the mechanisms drop on the way."""
    outcome, treated = finding.estimand.outcome, set(finding.estimand.treatments)
    if not finding.adjustment or not graph.mechanisms:
        return

    def parents(node: str) -> tuple[str, ...]:
        return () if node in treated else graph.parents(node)

    def inputs(node: str) -> tuple[str, ...]:
        if node in treated or node not in graph.mechanisms:
            return parents(node)
        return graph.nodes_read(graph.mechanisms[node].expr)

    read = reach([outcome], inputs)
    for confounder in finding.adjustment:
        if confounder not in read and (route := shortest_path([outcome], [confounder], parents)):
            first_lost = next(index for index, node in enumerate(route) if node not in read)
            reader, lost = route[first_lost - 1], route[first_lost]
            yield Diagnostic(
                "warning",
                f"adjusting for {confounder} changes nothing, because the mechanism of {reader} "
                f"ignores {lost}",
                graph.mechanisms[reader].span,
                f"read {lost} here, or delete the mechanism to get a default that does",
            )


def _effect_by_conditioning(graph: Graph, query: Query, finding: Finding) -> Iterator[Diagnostic]:
    if finding.kind is not Kind.NO_EFFECT or finding.rule is not Rule.ID:
        return
    estimand = finding.estimand
    cut = without_edges_into(graph.dag, estimand.treatments)
    if not separated(cut, estimand.treatments, [estimand.outcome], estimand.conditions):
        causes = listed(estimand.treatments)
        yield Diagnostic(
            "warning",
            f"nothing leads from {causes} to {estimand.outcome}, yet the answer varies with "
            f"{causes}, because the query conditions on a common effect",
            estimand.span or query.span,
            f"drop the conditions that descend from {causes}",
        )


def _through_the_ranker(graph: Graph, query: Query, finding: Finding) -> Iterator[Diagnostic]:
    estimand = finding.estimand
    if graph.item is None or (isinstance(estimand, Contrast) and estimand.kind == "NDE"):
        return
    for name in between(graph.dag, estimand.treatments + estimand.conditions, estimand.outcome):
        if not is_placement(graph.nodes[name]):
            continue

        def free_children(node: str) -> list[str]:
            return [each for each in graph.dag[node] if each not in estimand.conditions]

        if route := shortest_path(estimand.treatments, [name], free_children):
            yield Diagnostic(
                "warning",
                f"the served effect runs through {name} ({drawn(graph.dag, route)}), which the "
                "ranker itself sets, so the new ranking inherits the old one's choices",
                estimand.span or query.span,
                f"hold {name} fixed, with do({name}=1)",
            )


def is_placement(node: Node) -> bool:
    """Edges cannot tell a position from a visit, so this goes by the names of the columns."""
    is_position = node.role is Role.OBSERVED and any(map(_PLACEMENT.search, _columns_read(node)))
    return is_position or node.role is Role.SELECTION


def _columns_read(node: Node) -> set[str]:
    return _column_names(part for column in node.columns for part in tree.walk(column))


def _column_names(parts: Iterable[tree.Syntax]) -> set[str]:
    named = (part for part in parts if isinstance(part, tree.Name | tree.Text))
    return {part.text if isinstance(part, tree.Name) else part.value for part in named}
