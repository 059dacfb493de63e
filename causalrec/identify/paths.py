"""Reachability and d-separation, each in one pass over the edges and without recursion.

networkx has these too, but its `is_d_separator` takes exponential time on layered graphs and
`find_minimal_d_separator` quadratic time on long ones.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, TypeVar

import networkx as nx

Place = TypeVar("Place")


class Visit(NamedTuple):
    """A walk's arrival at a node: from one of its children if `upward`, else from a parent."""

    node: str
    upward: bool


def reach(start: Iterable[str], step: Callable[[str], Iterable[str]]) -> set[str]:
    """`start` and everything that repeated steps lead to."""
    found = set(start)
    pending = list(found)
    while pending:
        fresh = set(step(pending.pop())) - found
        found |= fresh
        pending.extend(fresh)
    return found


def ancestors(dag: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    """The nodes and their ancestors."""
    return reach(nodes, dag.predecessors)


def descendants(dag: nx.DiGraph, nodes: Iterable[str]) -> set[str]:
    """The nodes and their descendants."""
    return reach(nodes, dag.successors)


def in_order(dag: nx.DiGraph, nodes: Collection[str]) -> tuple[str, ...]:
    """The nodes as they were declared."""
    chosen = set(nodes)
    return tuple(node for node in dag if node in chosen)


def without_edges_into(dag: nx.DiGraph, nodes: Iterable[str]) -> nx.DiGraph:
    return _without(dag, set(dag.in_edges(list(nodes))))


def without_edges_from(dag: nx.DiGraph, nodes: Iterable[str]) -> nx.DiGraph:
    return _without(dag, set(dag.out_edges(list(nodes))))


def between(dag: nx.DiGraph, treatments: Collection[str], outcome: str) -> tuple[str, ...]:
    """The nodes inside directed paths from a treatment to the outcome that meet no other one."""
    treated = set(treatments)
    upstream = reach([outcome], lambda node: () if node in treated else dag.predecessors(node))
    downstream = reach(treated & upstream, lambda node: upstream.intersection(dag.succ[node]))
    return in_order(dag, downstream - treated - {outcome})


def on_paths(skeleton: nx.Graph, sources: Iterable[str], target: str) -> set[str]:
    """The nodes on undirected paths from a source to the target, which leaves out dead ends.

    They are what lies on a cycle with the target, once the sources are joined to it.
    """
    joined, start, joint = nx.Graph(skeleton.edges), object(), object()
    joined.add_edges_from([(joint, start), (joint, target), *((start, each) for each in sources)])
    blocks = (
        block for block in nx.biconnected_components(joined) if {start, joint, target} <= block
    )
    return next(blocks, set()) - {start, joint}


def open_walks(
    dag: nx.DiGraph,
    sources: Iterable[str],
    given: Collection[str],
    colliders: Collection[str] | None = None,
) -> set[Visit]:
    """Every arrival of a walk from `sources` that is open given `given` (Bayes ball).

    A walk turns from a parent to another parent only at `colliders`, by default the given nodes.
    """
    blocking = set(given)
    turning = blocking if colliders is None else set(colliders)
    visits = {Visit(node, True) for node in sources}
    pending = deque(visits)
    while pending:
        node, upward = pending.popleft()
        steps = []
        if node not in blocking:
            steps += [Visit(child, False) for child in dag.successors(node)]
        if node not in blocking if upward else node in turning:
            steps += [Visit(parent, True) for parent in dag.predecessors(node)]
        pending.extend(step for step in steps if step not in visits)
        visits.update(steps)
    return visits


def connected(
    dag: nx.DiGraph,
    sources: Iterable[str],
    given: Collection[str],
    colliders: Collection[str] | None = None,
) -> set[str]:
    """The nodes that `open_walks` arrives at."""
    return {visit.node for visit in open_walks(dag, sources, given, colliders)}


def separated(
    dag: nx.DiGraph, xs: Iterable[str], ys: Iterable[str], given: Iterable[str] = ()
) -> bool:
    """Whether `xs` and `ys` are d-separated by `given`.

    The sets may be empty or overlap. A given node is independent of everything, and any other
    node depends on itself.
    """
    known = set(given)
    return connected(dag, set(xs) - known, known).isdisjoint(set(ys) - known)


def shortest_path(
    sources: Iterable[Place], targets: Collection[Place], step: Callable[[Place], Iterable[Place]]
) -> tuple[Place, ...]:
    """The first of the shortest paths, in the order of `sources` and `step`. Empty if none."""
    previous: dict[Place, Place | None] = dict.fromkeys(sources)
    pending = deque(previous)
    while pending:
        node = pending.popleft()
        if node in targets:
            path = [node]
            while (before := previous[path[-1]]) is not None:
                path.append(before)
            return tuple(reversed(path))
        for following in step(node):
            if following not in previous:
                previous[following] = node
                pending.append(following)
    return ()


def _without(dag: nx.DiGraph, edges: set[tuple[str, str]]) -> nx.DiGraph:
    rest = nx.DiGraph()
    rest.add_nodes_from(dag)
    rest.add_edges_from(edge for edge in dag.edges if edge not in edges)
    return rest
