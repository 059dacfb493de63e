"""A graph whose names have all been checked: the value that the later stages read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import networkx as nx

from causalrec.diagnostics import Diagnostic, Source, Span, UsageError, did_you_mean
from causalrec.syntax import tree
from causalrec.syntax.tree import Expr

SERVED = "serve"
"""The name of the served query."""


class Role(StrEnum):
    USER = "user"
    ITEM = "item"
    OBSERVED = "observed"
    OUTCOME = "outcome"
    LATENT = "latent"
    SELECTION = "selection"


@dataclass(frozen=True)
class Node:
    """`columns` is empty for a latent, and for a selection node without logged propensities.

    The hidden cause behind `A <-> B` is a latent named "A<->B", which no user can write.
    """

    name: str
    role: Role
    columns: tuple[Expr, ...] = ()
    span: Span | None = None

    @property
    def measured(self) -> bool:
        return self.role not in (Role.LATENT, Role.SELECTION)

    @property
    def is_logged(self) -> bool:
        """Whether the node is `logged(U, I)`: 1 for pairs in the log, 0 for all others."""
        return any(isinstance(c, tree.Call) and c.function == "logged" for c in self.columns)


@dataclass(frozen=True)
class Edge:
    cause: str
    effect: str
    span: Span | None = None


@dataclass(frozen=True)
class Assignment:
    """A node set or conditioned on. Without a value it takes the scored row's."""

    node: str
    value: Expr | None = None


@dataclass(frozen=True)
class Expectation:
    """`E[outcome | do(...), given]`. `before_link` is true for `score(outcome)`."""

    outcome: str
    do: tuple[Assignment, ...] = ()
    given: tuple[Assignment, ...] = ()
    before_link: bool = False
    span: Span | None = field(default=None, compare=False)

    @property
    def treatments(self) -> tuple[str, ...]:
        return tuple(each.node for each in self.do)

    @property
    def conditions(self) -> tuple[str, ...]:
        return tuple(each.node for each in self.given)


@dataclass(frozen=True)
class Contrast:
    """`kind(treatments -> outcome)`, where kind is TE, NDE or NIE."""

    kind: str
    treatments: tuple[str, ...]
    outcome: str
    before_link: bool = False
    span: Span | None = field(default=None, compare=False)

    @property
    def conditions(self) -> tuple[str, ...]:
        return ()


Estimand = Expectation | Contrast


@dataclass(frozen=True)
class Query:
    """`estimands` holds each expectation and effect in `expr`, through `let` too."""

    name: str
    expr: Expr
    estimands: tuple[Estimand, ...]
    span: Span | None = None


@dataclass(frozen=True)
class Stage:
    terms: tuple[tree.Term, ...]
    options: Mapping[str, Expr] = field(default_factory=dict)


@dataclass(frozen=True)
class Training:
    """Terms written outside all stages form the last stage. No terms means no stages."""

    settings: Mapping[str, Expr] = field(default_factory=dict)
    stages: tuple[Stage, ...] = ()
    select: Expr | None = None

    @property
    def terms(self) -> tuple[tree.Term, ...]:
        return tuple(term for stage in self.stages for term in stage.terms)


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes keep their declared order, and the served query comes first.

    `lets` holds every `let`, wherever it was written: they share one namespace with the nodes.
    `derived` holds each derived column used outside a `from`, such as `forecast(Z)`, under its
    printed text.
    """

    program: tree.Program
    nodes: Mapping[str, Node]
    edges: tuple[Edge, ...]
    mechanisms: Mapping[str, tree.Mechanism]
    regressions: tuple[tree.Regression, ...]
    lets: Mapping[str, tree.Let]
    references: Mapping[str, Expr]
    queries: tuple[Query, ...]
    training: Training
    derived: Mapping[str, tree.Call]
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def source(self) -> Source:
        return self.program.source

    @cached_property
    def dag(self) -> nx.DiGraph:
        dag = nx.DiGraph()
        dag.add_nodes_from(self.nodes)
        dag.add_edges_from((edge.cause, edge.effect) for edge in self.edges)
        return nx.freeze(dag)

    @cached_property
    def user(self) -> str | None:
        return self._only(Role.USER)

    @cached_property
    def item(self) -> str | None:
        return self._only(Role.ITEM)

    @cached_property
    def selection(self) -> str | None:
        return self._only(Role.SELECTION)

    @cached_property
    def modelling(self) -> tuple[tree.Syntax, ...]:
        """Every part of every statement but the declarations and the edges."""
        statements = self.program.statements
        kept = (each for each in statements if not isinstance(each, tree.Declaration | tree.Edges))
        return tuple(part for statement in kept for part in tree.walk(statement))

    def query(self, name: str) -> Query:
        queries = {query.name: query for query in self.queries}
        if name not in queries:
            hint = did_you_mean(name, queries) or f"it has {', '.join(queries)}"
            raise UsageError(f"the graph has no query named {name}", hint)
        return queries[name]

    def parents(self, node: str) -> tuple[str, ...]:
        return tuple(self.dag.predecessors(node))

    def walk(self, expr: tree.Syntax) -> Iterator[tree.Syntax]:
        """Everything in `expr` and in each `let` that it reaches, once each."""
        pending, seen = [expr], set()
        while pending:
            for part in tree.walk(pending.pop()):
                yield part
                if isinstance(part, tree.Name) and part.text in self.lets and part.text not in seen:
                    seen.add(part.text)
                    pending.append(self.lets[part.text].expr)

    def nodes_read(self, expr: tree.Syntax) -> tuple[str, ...]:
        """The nodes that `expr` names, through `let` too, in declared order."""
        named = {part.text for part in self.walk(expr) if isinstance(part, tree.Name)}
        return tuple(node for node in self.nodes if node in named)

    def _only(self, role: Role) -> str | None:
        return next((node.name for node in self.nodes.values() if node.role is role), None)
