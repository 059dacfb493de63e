"""What each node's model reads, and which nodes follow from which."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from causalrec.identify import separated
from causalrec.identify.paths import connected
from causalrec.resolve.graph import Contrast, Graph, Role
from causalrec.schema import Category, InputType, Number, Schema
from causalrec.syntax import tree

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Factor:
    """A node's mechanism or, with `given`, its regression on those nodes."""

    node: str
    given: tuple[str, ...] | None = None


class Structure:
    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph, self.schema = graph, schema

    @cached_property
    def order(self) -> dict[str, int]:
        """Causes before effects, and otherwise as declared."""
        declared = {name: place for place, name in enumerate(self.graph.nodes)}
        ordered = nx.lexicographical_topological_sort(self.graph.dag, key=declared.get)
        return {name: place for place, name in enumerate(ordered)}

    def ordered(self, nodes: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(nodes, key=self.order.__getitem__))

    def descendants(self, nodes: Collection[str]) -> set[str]:
        return _reached(self.graph.dag, nodes)

    def between(self, treatments: Collection[str], outcome: str) -> tuple[str, ...]:
        return self.ordered(self.descendants(treatments) & nx.ancestors(self.graph.dag, outcome))

    def is_latent(self, node: str) -> bool:
        return self.graph.nodes[node].role is Role.LATENT

    def is_modelled(self, node: str) -> bool:
        """Whether a mechanism can read this node. Nothing computes a hidden cause."""
        if not self.is_latent(node):
            return self.graph.nodes[node].measured
        return node in self._modelled_latents

    def usable_parents(self, node: str) -> tuple[str, ...]:
        return self.ordered(filter(self.is_modelled, self.graph.parents(node)))

    def inputs(self, node: str, stop: Collection[str] = ()) -> set[str]:
        """Measured parents, and those behind latent ones. `stop` counts as measured."""
        return self._frontier(node, stop, only_read=False)

    def reads(self, node: str, stop: Collection[str] = ()) -> set[str]:
        """The inputs that the node's mechanism does not ignore."""
        return self._frontier(node, stop, only_read=True)

    def read_parents(self, node: str) -> tuple[str, ...]:
        mechanism = self.graph.mechanisms.get(node)
        return self.graph.nodes_read(mechanism.expr) if mechanism else self.usable_parents(node)

    def known(self, treatments: Collection[str], conditions: Collection[str]) -> set[str]:
        """The nodes that a query fixes, and those that follow from a fixed user or item."""
        fixed = {*treatments, *conditions}
        owner_nodes = {"user": self.graph.user, "item": self.graph.item}
        uncut = nx.restricted_view(self.graph.dag, (), list(self.graph.dag.in_edges(fixed)))
        known = set(fixed)
        for role, owner in owner_nodes.items():
            if owner in fixed:
                owned = {n for n in self.graph.nodes if self.schema.owners.get(n) == role}
                if owner in treatments:
                    owned &= self.descendants([owner])
                known |= owned - _reached(uncut, set(treatments) - set(owner_nodes.values()))
        return known

    def can_follow(self, node: str, conditions: Collection[str]) -> bool:
        """Whether the node is better predicted from the conditions than looked up among rows."""
        return (
            self.has_few_columns(node)
            and self.graph.nodes[node].role not in (Role.USER, Role.ITEM)
            and not self.graph.nodes[node].is_logged
            and node in self.descendants(conditions)
            and self.descendants([node]).isdisjoint(conditions)
            and self.inputs(node) <= {*conditions, *self.descendants(conditions)}
            and (
                node in self.graph.mechanisms
                or not {self.graph.user, self.graph.item}.isdisjoint(conditions)
            )
        )

    def has_few_columns(self, node: str) -> bool:
        """Whether the node has a distribution that can be summed over."""
        kind = self.schema.types[node]
        return isinstance(kind, Number) or (
            isinstance(kind, Category) and kind.size <= MOST_CLASSES
        )

    def can_model(self, node: str) -> bool:
        return self.has_few_columns(node) and node not in (self.graph.user, self.graph.item)

    def relevant(self, nodes: Collection[str], given: tuple[str, ...]) -> tuple[str, ...]:
        """Those of `given` that say something about the nodes which the others do not."""
        reached = connected(self.graph.dag, set(nodes) - set(given), given)
        return tuple(node for node in given if node in reached)

    def factor(self, node: str, given: set[str]) -> Factor:
        """The regression on `given`, unless the node's mechanism is that very regression."""
        inputs = self.inputs(node)
        if not self.regression(node, given) and (
            inputs <= given and separated(self.graph.dag, {node}, given - inputs, inputs)
        ):
            return Factor(node)
        return Factor(node, self.ordered(given))

    def regression(self, node: str, given: Collection[str]) -> tree.Regression | None:
        wanted = (node, set(given))
        return next(
            (
                r
                for r in self.graph.regressions
                if (r.node.text, {n.text for n in r.given}) == wanted
            ),
            None,
        )

    @cached_property
    def _modelled_latents(self) -> set[str]:
        graph = self.graph
        estimands = [each for query in graph.queries for each in query.estimands]
        modelled = {node for each in estimands for node in each.treatments}
        if not (graph.user or graph.item or self._speaks_of_latents()):
            return modelled  # a regression on measured nodes assumes less than a made-up latent
        for node in self.order:
            if self.is_latent(node) and (
                node in graph.mechanisms
                or any(graph.nodes[p].measured or p in modelled for p in graph.parents(node))
            ):
                modelled.add(node)
        return modelled

    def _speaks_of_latents(self) -> bool:
        """Whether a mechanism, a term or a query needs the value of any latent."""
        graph = self.graph
        named = {*graph.mechanisms, *graph.references}
        named.update(part.text for part in graph.modelling if isinstance(part, tree.Name))
        for each in (each for query in graph.queries for each in query.estimands):
            named.update(each.treatments)
            if isinstance(each, Contrast) and each.kind != "TE":
                named.update(self.between(each.treatments, each.outcome))
        return any(self.is_latent(node) for node in named & graph.nodes.keys())

    def _frontier(self, node: str, stop: Collection[str], *, only_read: bool) -> set[str]:
        parents_of = self.read_parents if only_read else self.usable_parents
        found: set[str] = set()
        seen, pending = {node}, [node]
        while pending:
            for parent in set(parents_of(pending.pop())) - seen:
                seen.add(parent)
                if self.is_latent(parent) and parent not in stop:
                    pending.append(parent)
                else:
                    found.add(parent)
        return found


def is_continuous(kind: InputType | None) -> bool:
    return isinstance(kind, Number) and not kind.discrete


def _reached(dag: nx.DiGraph, nodes: Collection[str]) -> set[str]:
    return {node for layer in nx.bfs_layers(dag, list(nodes)) for node in layer} - set(nodes)
