"""Lists paths and adjustment sets. There may be exponentially many, so each search has a budget."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from heapq import heappop, heappush
from itertools import count, pairwise
from typing import NamedTuple, TypeVar

import networkx as nx

from causalrec.identify.criteria import minimal_separator
from causalrec.identify.paths import (
    Visit,
    ancestors,
    connected,
    in_order,
    on_paths,
    without_edges_from,
)
from causalrec.identify.question import Question
from causalrec.identify.wording import drawn

Entry = TypeVar("Entry")

WORK = 500_000
"""Steps that a search may take once it has found something: a second or two of work."""


class Listing(tuple[Entry, ...]):
    """A tuple, which is `complete` unless the search stopped at its limit or its budget."""

    complete: bool

    def __new__(cls, entries: Iterable[Entry], complete: bool = True) -> "Listing[Entry]":
        listing = super().__new__(cls, entries)
        listing.complete = complete
        return listing

    def __repr__(self) -> str:
        lines = [f"{{{', '.join(e)}}}" if isinstance(e, tuple) else str(e) for e in self]
        return "\n".join(lines + ["... and perhaps more"] * (not self.complete)) or "none"


class PathKind(StrEnum):
    CAUSAL = "causal"
    BACK_DOOR = "back-door"
    OTHER = "other"


@dataclass(frozen=True)
class GraphPath:
    """`nodes` includes the hidden cause behind each double arrow."""

    nodes: tuple[str, ...]
    kind: PathKind
    open: bool
    text: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.text}  ({self.kind}, {'open' if self.open else 'blocked'})"


class _Trail(NamedTuple):
    """A path so far, linked backwards so that longer ones share it."""

    last: Visit
    before: "_Trail | None" = None

    def nodes(self) -> list[str]:
        nodes, trail = [self.last.node], self.before
        while trail:
            nodes.append(trail.last.node)
            trail = trail.before
        return nodes[::-1]


def paths(
    question: Question, kind: PathKind | None, is_open: bool | None, limit: int
) -> Listing[GraphPath]:
    """Paths from a treatment to the outcome that meet no other treatment, shortest first."""
    dag, given = question.dag, set(question.conditions)
    opening = ancestors(dag, given)

    def passes(before: str, node: str, after: str) -> bool:
        is_collider = dag.has_edge(before, node) and dag.has_edge(after, node)
        return node in opening if is_collider else node not in given

    found: list[GraphPath] = []
    for nodes in _search(question, _steps(question, kind, opening if is_open else None)):
        if nodes is None:
            return Listing(found, complete=False)
        down = [dag.has_edge(*step) for step in pairwise(nodes)]
        own = PathKind.CAUSAL if all(down) else PathKind.OTHER if down[0] else PathKind.BACK_DOOR
        path = GraphPath(
            nodes, own, all(map(passes, nodes, nodes[1:], nodes[2:])), drawn(dag, nodes)
        )
        if kind in (None, path.kind) and is_open in (None, path.open):
            if len(found) == limit:
                return Listing(found, complete=False)
            found.append(path)
    return Listing(found)


def _steps(question: Question, kind: PathKind | None, opening: set[str] | None) -> nx.DiGraph:
    """Where a path may go from each visit. With `opening`, it goes only where it stays open."""
    dag, starts = question.dag, set(question.treatments)
    usable = on_paths(dag, starts, question.outcome) - starts
    steps = nx.DiGraph()
    for node in (node for node in dag if node in usable or node in starts):
        for upward in (True, False):
            falls, climbs = True, kind is not PathKind.CAUSAL
            if node in starts:
                falls, climbs = kind is not PathKind.BACK_DOOR, kind in (None, PathKind.BACK_DOOR)
            elif opening is not None:
                falls = node not in question.conditions
                climbs &= falls if upward else node in opening
            onward = [Visit(child, False) for child in dag.succ[node] if falls]
            onward += [Visit(parent, True) for parent in dag.pred[node] if climbs]
            steps.add_edges_from((Visit(node, upward), to) for to in onward if to.node in usable)
    return steps


def _search(question: Question, steps: nx.DiGraph) -> Iterator[tuple[str, ...] | None]:
    """A* over paths, guided by the shortest walks. None says that the budget ran out."""
    ends = [Visit(question.outcome, upward) for upward in (True, False)]
    steps.add_nodes_from(ends)
    layers = nx.bfs_layers(steps.reverse(copy=False), ends)
    left = {visit: distance for distance, layer in enumerate(layers) for visit in layer}
    order = count()
    starts = [visit for node in question.treatments if (visit := Visit(node, True)) in left]
    pending = sorted((left[visit], 0, next(order), _Trail(visit)) for visit in starts)
    work, started = 0, False
    while pending and work < WORK:
        trail = heappop(pending)[-1]
        nodes = trail.nodes()
        work += len(nodes) // 16 + len(steps[trail.last]) + 1 if started else 0
        if trail.last in ends:
            started = True
            yield tuple(nodes)
            continue
        visited = set(nodes)
        for visit in steps[trail.last]:
            if visit in left and visit.node not in visited:
                rank = len(nodes) + left[visit], -len(nodes), next(order)
                heappush(pending, (*rank, _Trail(visit, trail)))
    if pending:
        yield None


def adjustment_sets(question: Question, limit: int) -> Listing[tuple[str, ...]]:
    """The minimal back-door sets, from the one nearest the treatments towards the outcome.

    Each leads to the next ones by giving one of its members up to the treatments' side.
    """
    if question.affected_conditions:
        return Listing(())
    treatments, given = question.treatments, question.conditions
    dag, allowed = (
        without_edges_from(question.dag, treatments),
        question.measured - question.affected,
    )
    relevant = ancestors(dag, [*treatments, question.outcome, *given])
    found: dict[tuple[str, ...], None] = {}
    pending: deque[tuple[frozenset[str], str | None]] = deque([(allowed, None)])
    searches = max(1, WORK // (len(dag) + dag.number_of_edges()))
    while pending and searches and len(found) <= limit:
        searches -= 1
        beyond, dropped = pending.popleft()
        members = minimal_separator(dag, treatments, [question.outcome], given, beyond - {dropped})
        if members is not None and (listed := in_order(dag, members)) not in found:
            found[listed] = None
            near = connected(dag, treatments, members.union(given), colliders=relevant) - members
            beyond = allowed - near
            pending.extend((beyond, node) for node in listed if question.outcome not in dag[node])
    complete = not pending and len(found) <= limit
    return Listing(sorted(list(found)[:limit], key=len), complete)
