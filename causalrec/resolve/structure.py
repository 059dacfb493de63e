"""Nodes and edges: the part of a graph that can be drawn."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, product

import networkx as nx

from causalrec.diagnostics import Span
from causalrec.resolve.graph import Edge, Node, Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report, first_on, loop
from causalrec.syntax import limits, show, tree

_AT_MOST_ONE = (Role.USER, Role.ITEM, Role.SELECTION)


def declare_nodes(program: tree.Program, report: Report) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    holders: dict[Role, str] = {}
    for declaration in program.statements:
        if not isinstance(declaration, tree.Declaration):
            continue
        role = Role(declaration.role)
        _check_from(declaration, report)
        for name in declaration.names:
            if first := nodes.get(name.text):
                report.error(f"{name.text} is declared twice", name.span, first_on(first.span))
                continue
            if role in _AT_MOST_ONE and holders.setdefault(role, name.text) != name.text:
                message = f"a graph has one {role} node, and {holders[role]} is already that"
                report.error(message, name.span, f"declare {name.text} as observed")
            nodes[name.text] = Node(name.text, role, _columns(declaration, name), name.span)
    if len(nodes) > limits.NODES:
        report.error(f"the graph has {len(nodes):,} nodes; the limit is {limits.NODES:,}", None)
        report.raise_errors()
    return nodes


def _columns(declaration: tree.Declaration, name: tree.Name) -> tuple[tree.Expr, ...]:
    if declaration.role == Role.LATENT:
        return ()
    return declaration.columns or (() if declaration.role == Role.SELECTION else (name,))


def _check_from(declaration: tree.Declaration, report: Report) -> None:
    if not declaration.columns:
        return
    name, columns = declaration.names[0].text, declaration.columns
    if declaration.role == Role.LATENT:
        hint = f"if it is measured, write observed {name} from {show(columns[0])}"
        report.error(f"{name} is latent, so it has no column", columns[0].span, hint)
    elif len(declaration.names) > 1:
        hint = "declare each node in its own statement"
        report.error("'from' follows a single node", declaration.names[1].span, hint)
    elif declaration.role in (Role.SELECTION, Role.OUTCOME) and len(columns) > 1:
        report.error(f"the {declaration.role} {name} takes one column", columns[1].span)


def connect(
    program: tree.Program, names: Names, report: Report
) -> tuple[tuple[Edge, ...], dict[str, Node]]:
    """The edges, each once, and the hidden causes that `<->` stands for."""
    links = list(_links(program, names))
    if sum(len(causes) * len(effects) for causes, _, effects in links) > limits.EDGES:
        report.error(f"the graph has more than {limits.EDGES:,} edges, which is the limit", None)
        report.raise_errors()
    pairs = sum(len(one) * len(other) for one, arrow, other in links if arrow == "<->")
    if len(names.nodes) + pairs > limits.NODES:
        message = f"the graph has more than {limits.NODES:,} nodes, which is the limit"
        report.error(message, None, "each <-> counts as one; a shared latent needs fewer")
        report.raise_errors()
    edges: dict[tuple[str, str], Edge] = {}
    hidden: dict[str, Node] = {}
    for causes, arrow, effects in links:
        for cause, effect in product(causes, effects):
            ends, span = (cause.text, effect.text), _between(cause.span, effect.span)
            if cause.text == effect.text:
                report.error(f"{cause.text} cannot have an edge to itself", span)
            elif arrow == "->":
                edges.setdefault(ends, Edge(*ends, span))
            elif "<->".join(reversed(ends)) not in hidden:
                name = "<->".join(ends)
                hidden.setdefault(name, Node(name, Role.LATENT, span=span))
                for end in ends:
                    edges.setdefault((name, end), Edge(name, end, span))
    return tuple(edges.values()), hidden


def _links(
    program: tree.Program, names: Names
) -> Iterator[tuple[list[tree.Name], str, list[tree.Name]]]:
    for chain in program.statements:
        if isinstance(chain, tree.Edges):
            groups = [[name for name in group if names.node(name)] for group in chain.groups]
            for (causes, effects), arrow in zip(pairwise(groups), chain.arrows, strict=True):
                yield causes, arrow, effects


def _between(first: Span | None, last: Span | None) -> Span | None:
    return first and last and Span(first.line, first.column, last.end_line, last.end_column)


def digraph(nodes: Iterable[str], edges: Iterable[Edge]) -> nx.DiGraph:
    dag = nx.DiGraph()
    dag.add_nodes_from(nodes)
    dag.add_edges_from((edge.cause, edge.effect) for edge in edges)
    return dag


def check_acyclic(dag: nx.DiGraph, edges: tuple[Edge, ...], report: Report) -> None:
    for cycle in cycles(dag):
        # The edge written last is the likeliest slip, so the caret and the list both end on it.
        steps = set(pairwise([*cycle, cycle[0]]))
        closing = next(edge for edge in reversed(edges) if (edge.cause, edge.effect) in steps)
        start = cycle.index(closing.effect)
        report.error(
            f"the edges form a cycle: {loop(cycle[start:] + cycle[:start], ' -> ')}",
            closing.span,
            "remove an edge, or split a node into its earlier and later values",
        )


def cycles(links: nx.DiGraph) -> Iterator[list[str]]:
    """One short cycle from each tangle of nodes, the same on every run."""
    if nx.is_directed_acyclic_graph(links):
        return
    order = {node: index for index, node in enumerate(links)}
    for tangle in nx.strongly_connected_components(links):
        start = min(tangle, key=order.__getitem__)
        if onward := [node for node in links.successors(start) if node in tangle]:
            yield [start, *nx.shortest_path(links, onward[0], start)[:-1]]
