"""What a graph claims about its log: the conditional independences among measured nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import comb

import networkx as nx

from causalrec.identify.criteria import minimal_separator
from causalrec.identify.paths import in_order, separated
from causalrec.resolve.graph import Graph, Role

WORK = 400_000
"""Pairs examined, times the size of the graph. Every pair of about 60 nodes fits in it."""


@dataclass(frozen=True)
class Independence:
    """`left` is no effect of `right`, and no node can be dropped from `given`."""

    left: str
    right: str
    given: tuple[str, ...] = ()

    def __str__(self) -> str:
        given = f" | {', '.join(self.given)}" if self.given else ""
        return f"{self.left} ⊥ {self.right}{given}"

    def holds_in(self, dag: nx.DiGraph, filters: tuple[str, ...]) -> bool:
        return separated(dag, [self.left], [self.right], (*self.given, *filters))


def implied_independences(graph: Graph) -> tuple[Independence, ...]:
    """One statement for each pair of measured nodes that measured nodes can separate in the log.

    In a graph too large for every pair, those nearest each other in causal order are examined.
    """
    filters, order = filters_of(graph), _varying(graph)
    allowed, found = frozenset(order), []
    apart = (pair for pair in _nearest_first(order) if not graph.dag.has_edge(*pair))
    for left, right in islice(apart, _most_pairs(graph)):
        # Searching from the later node gives the set nearest to it, such as its own causes.
        given = minimal_separator(graph.dag, [right], [left], filters, allowed)
        if given is not None:
            found.append(Independence(left, right, in_order(graph.dag, given)))
    place = {node: index for index, node in enumerate(order)}
    return tuple(sorted(found, key=lambda each: (place[each.right], place[each.left])))


def unexamined_pairs(graph: Graph) -> int:
    """How many pairs `implied_independences` leaves out for the size of the graph."""
    varying = graph.dag.subgraph(_varying(graph))
    return max(0, comb(len(varying), 2) - varying.number_of_edges() - _most_pairs(graph))


def filters_of(graph: Graph) -> tuple[str, ...]:
    """The nodes that are 1 on every row of the log, so that each row is conditioned on them."""
    nodes = graph.nodes.values()
    return tuple(node.name for node in nodes if node.role is Role.SELECTION or node.is_logged)


def _varying(graph: Graph) -> list[str]:
    declared = {node: index for index, node in enumerate(graph.nodes)}
    order = nx.lexicographical_topological_sort(graph.dag, declared.get)
    return [n for n in order if graph.nodes[n].measured and not graph.nodes[n].is_logged]


def _most_pairs(graph: Graph) -> int:
    return WORK // (len(graph.nodes) + len(graph.edges))


def _nearest_first(order: list[str]) -> Iterator[tuple[str, str]]:
    for gap in range(1, len(order)):
        yield from zip(order, order[gap:], strict=False)
