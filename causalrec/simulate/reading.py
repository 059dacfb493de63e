"""What a graph says about each node's part in the making of a log."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from causalrec.resolve import functions
from causalrec.resolve.graph import Contrast, Expectation, Graph, Role
from causalrec.simulate.bindings import function_of, is_position
from causalrec.syntax import tree

DEFAULT_STAGES = 10


class Written(NamedTuple):
    """A mechanism taken apart: `core if gate else 0`."""

    core: tree.Expr | None = None
    gates: tuple[tree.Expr, ...] = ()

    @property
    def family(self) -> str | None:
        name = function_of(self.core) if self.core else None
        return name if name in functions.DISTRIBUTIONS else None


class Reading:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.ids = tuple(node for node in (graph.user, graph.item) if node)
        self.order = tuple(nx.topological_sort(graph.dag))
        self.owners: dict[str, str] = {}
        self.learned: set[str] = set()
        self.matched: set[str] = set()
        for node in self.order:
            self._place(node)

    def derived(self, node: str) -> tree.Call | None:
        """The `popularity(...)` or `history(...)` that the node is bound to."""
        match self.graph.nodes[node].columns:
            case (tree.Call("popularity" | "history") as call,):
                return call
        return None

    def is_latent(self, node: str) -> bool:
        return self.graph.nodes[node].role is Role.LATENT

    def written(self, node: str) -> Written:
        if node not in self.graph.mechanisms:
            return Written()
        return self.taken_apart(self.graph.mechanisms[node].expr)

    def taken_apart(self, expr: tree.Expr) -> Written:
        gates: list[tree.Expr] = []
        while True:
            match expr := self.unfolded(expr):
                case tree.Conditional(then, test, tree.Number(0)):
                    expr = then
                    gates.append(test)
                case _:
                    return Written(expr, tuple(gates))

    def unfolded(self, expr: tree.Expr) -> tree.Expr:
        while isinstance(expr, tree.Name) and expr.text in self.graph.lets:
            expr = self.graph.lets[expr.text].expr
        return expr

    def unread_parents(self, node: str) -> list[str]:
        """Edges that no written mechanism accounts for. They act all the same."""
        mechanism = self.graph.mechanisms.get(node)
        read = self.graph.nodes_read(mechanism.expr) if mechanism else ()
        return [parent for parent in self.graph.parents(node) if parent not in read]

    @cached_property
    def gates(self) -> set[str]:
        tests = (part.test for part in self.graph.modelling if isinstance(part, tree.Conditional))
        return {test.text for test in tests if isinstance(test, tree.Name)}

    @cached_property
    def filters(self) -> tuple[str, ...]:
        """The nodes that must be 1 for a row to reach the log."""
        nodes = self.graph.nodes.values()
        return tuple(n.name for n in nodes if n.role is Role.SELECTION or n.is_logged)

    @cached_property
    def positions(self) -> tuple[str, ...]:
        nodes = self.graph.nodes.values()
        return tuple(n.name for n in nodes if n.measured and any(map(is_position, n.columns)))

    @cached_property
    def treatments(self) -> set[str]:
        """What the served query sets or, if it sets nothing, what any query does."""
        by_query = [
            {node for estimand in query.estimands for node in estimand.treatments}
            for query in self.graph.queries
        ]
        return by_query[0] or set().union(*by_query)

    @cached_property
    def opened_gates(self) -> set[str]:
        estimands = (each for query in self.graph.queries for each in query.estimands)
        settings = (a for each in estimands if isinstance(each, Expectation) for a in each.do)
        opened = {each.node for each in settings if each.value == tree.Number(1)}
        return opened & self.gates & self.treatments

    @cached_property
    def removed_edges(self) -> set[tuple[str, str]]:
        """Direct edges that the served query takes away, as in TE - NDE or NIE."""
        effects = [each for each in self.graph.queries[0].estimands if isinstance(each, Contrast)]
        kinds = {each.kind for each in effects}
        if not ("NIE" in kinds or {"TE", "NDE"} <= kinds):
            return set()
        return {(cause, each.outcome) for each in effects for cause in each.treatments}

    def leads_to_owner(self, node: str) -> bool:
        return node in self._upstream_of_ids.get(self.owners.get(node, ""), ())

    def hinges_on(self, node: str, side: str) -> bool:
        """Whether the node, or any cause of it, is a property of this user or item."""
        causes = (node, *nx.ancestors(self.graph.dag, node))
        return any(self.owners.get(each) == side for each in causes)

    def follows_owner(self, node: str) -> bool:
        return node in self._downstream_of_ids.get(self.owners.get(node, ""), ())

    def bound_calls(self) -> Iterator[tree.Call]:
        columns = (column for node in self.graph.nodes.values() for column in node.columns)
        for expr in (*columns, *self.graph.derived.values()):
            yield from (part for part in tree.walk(expr) if isinstance(part, tree.Call))

    @cached_property
    def _upstream_of_ids(self) -> dict[str, set[str]]:
        return {side: nx.ancestors(self.graph.dag, side) for side in self.ids}

    @cached_property
    def _downstream_of_ids(self) -> dict[str, set[str]]:
        return {side: nx.descendants(self.graph.dag, side) for side in self.ids}

    def _place(self, node: str) -> None:
        graph, parents = self.graph, self.graph.parents(node)
        sides = {self.owners.get(parent) for parent in parents}
        is_plain = graph.nodes[node].role is Role.OBSERVED and node not in self.positions
        if node in self.ids:
            self.owners[node] = node
        elif call := self.derived(node):
            self.owners[node] = subject_of(call)
        elif is_plain and len(sides) == 1 and (side := sides.pop()):
            self.owners[node] = side

        latents = [parent for parent in parents if self.is_latent(parent)]
        mechanism = graph.mechanisms.get(node)
        calls = set(map(function_of, graph.walk(mechanism.expr))) if mechanism else set()
        read = graph.nodes_read(mechanism.expr) if mechanism else ()
        inherits = any(
            each in self.learned and each not in self.gates for each in latents if each in read
        )
        if inherits or calls & set(functions.LEARNED) or (parents and not mechanism):
            self.learned.add(node)
        has_pair = len(self.ids) == 2 and set(self.ids) <= set(parents)
        if self.is_latent(node) and (has_pair or self.matched.intersection(latents)):
            self.matched.add(node)


def subject_of(call: tree.Call) -> str:
    """The node that a derived column is about."""
    subject = call.positional[0]
    assert isinstance(subject, tree.Name)
    return subject.text


def stages_of(call: tree.Call) -> int:
    match call.keywords:
        case {"stages": tree.Number(count)}:
            return int(count)
    return DEFAULT_STAGES if "over" in call.keywords else 1
