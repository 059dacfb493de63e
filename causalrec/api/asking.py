"""Questions about a graph's structure, with the caller's names checked."""

from collections.abc import Iterable

from causalrec.diagnostics import UsageError, did_you_mean
from causalrec.identify import listing
from causalrec.identify.confirm import confirm_closed
from causalrec.identify.independences import Independence, implied_independences, unexamined_pairs
from causalrec.identify.listing import GraphPath, Listing, PathKind
from causalrec.identify.question import Question
from causalrec.resolve.graph import Graph

Nodes = str | Iterable[str]


def paths(
    graph: Graph,
    cause: Nodes | None,
    effect: str | None,
    given: Nodes | None,
    kind: str | None,
    is_open: bool | None,
    limit: int,
) -> Listing[GraphPath]:
    kinds = {spelled: each for each in PathKind for spelled in (each, each.replace("-", ""))}
    if kind is not None and kind not in kinds:
        raise UsageError(f"there are no {kind} paths", f"the kinds are {', '.join(PathKind)}")
    question = _question(graph, cause, effect, given)
    return listing.paths(question, kinds[kind] if kind else None, is_open, _checked(limit))


def adjustment_sets(
    graph: Graph, cause: Nodes | None, effect: str | None, given: Nodes | None, limit: int
) -> Listing[tuple[str, ...]]:
    question = _question(graph, cause, effect, given)
    if hidden := [node for node in question.conditions if graph.nodes[node].role == "latent"]:
        raise UsageError(f"{hidden[0]} is latent, so it cannot be given", "declare it observed")
    found = listing.adjustment_sets(question, _checked(limit))
    for members in found:
        closing = members + question.conditions
        confirm_closed(graph.dag, question.treatments, [question.outcome], closing)
    return found


def independences(graph: Graph) -> Listing[Independence]:
    return Listing(implied_independences(graph), complete=not unexamined_pairs(graph))


def _question(
    graph: Graph, cause: Nodes | None, effect: str | None, given: Nodes | None
) -> Question:
    """What is left unsaid comes from the served query; its conditions come only with its causes."""
    served = next((each for each in graph.queries[0].estimands if each.treatments), None)
    if served and cause is None:
        cause, given = served.treatments, served.conditions if given is None else given
    if served and effect is None:
        effect = served.outcome
    causes, conditions = _nodes(graph, cause or ()), _nodes(graph, given or ())
    if not causes or not isinstance(effect, str):
        raise UsageError("name one or more causes, and one effect", 'as in ("X", "Y")')
    named = [*causes, *_nodes(graph, effect), *conditions]
    if twice := next((node for node in (*causes, effect) if named.count(node) > 1), None):
        raise UsageError(f"{twice} can be only one of the cause, the effect and what is given")
    measured = frozenset(name for name, node in graph.nodes.items() if node.measured)
    return Question(graph.dag, measured, causes, effect, conditions)


def _nodes(graph: Graph, names: Nodes) -> tuple[str, ...]:
    nodes = (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
    for node in nodes:
        if node not in graph.nodes:
            raise UsageError(f"the graph has no node {node}", did_you_mean(str(node), graph.nodes))
    return nodes


def _checked(limit: int) -> int:
    if limit < 1:
        raise UsageError(f"limit must be at least 1, not {limit}")
    return limit
