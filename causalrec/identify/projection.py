"""The latent projection: the graph as it looks from the measured nodes alone."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from causalrec.identify.paths import ancestors

Nodes = frozenset[str]


@dataclass(frozen=True)
class Projection:
    """`order` is topological. `spouses` are the nodes that share a hidden cause."""

    order: tuple[str, ...]
    parents: Mapping[str, Nodes]
    spouses: Mapping[str, Nodes]

    @cached_property
    def position(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.order)}

    def sorted(self, nodes: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(nodes, key=self.position.__getitem__))

    def ancestors(self, nodes: Iterable[str], within: Nodes) -> Nodes:
        return _closure(nodes, self.parents, within)

    def district(self, nodes: Iterable[str], within: Nodes) -> Nodes:
        """The nodes, and all that chains of hidden causes tie them to."""
        return _closure(nodes, self.spouses, within)

    def districts(self, within: Nodes) -> Iterator[Nodes]:
        remaining = set(within)
        for node in self.sorted(within):
            if node in remaining:
                yield frozenset(_take([node], self.spouses, remaining))


def project(dag: nx.DiGraph, measured: Collection[str], targets: Iterable[str]) -> Projection:
    """The projection of the targets' ancestors, since no other node bears on them."""
    relevant = ancestors(dag, targets)
    declared = {node: index for index, node in enumerate(dag)}
    order = [n for n in nx.lexicographical_topological_sort(dag, declared.get) if n in relevant]

    # The measured nodes that each node reaches first; a measured node reaches only itself.
    below: dict[str, Nodes] = {}
    for node in reversed(order):
        children = [below[child] for child in dag.successors(node) if child in relevant]
        below[node] = frozenset([node]) if node in measured else _union(children)

    parents: dict[str, Nodes] = {}
    spouses: dict[str, Nodes] = {}
    for node in order:
        causes = list(dag.predecessors(node))
        parents[node] = _union([frozenset([c]) if c in measured else parents[c] for c in causes])
        inherited = [spouses[cause] for cause in causes if cause not in measured]
        spouses[node] = _union(inherited if node in measured else [below[node], *inherited])
    return Projection(tuple(node for node in order if node in measured), parents, spouses)


def _union(sets: list[Nodes]) -> Nodes:
    return sets[0] if len(sets) == 1 else frozenset().union(*sets)


def _closure(start: Iterable[str], step: Mapping[str, Nodes], within: Nodes) -> Nodes:
    return frozenset(_take(start, step, set(within)))


def _take(start: Iterable[str], step: Mapping[str, Nodes], remaining: set[str]) -> list[str]:
    """Moves what `start` reaches out of `remaining`, whose shrinking keeps cliques cheap."""
    taken = list(start)
    remaining.difference_update(taken)
    for node in taken:
        fresh = remaining & step[node]
        remaining -= fresh
        taken += fresh
    return taken
