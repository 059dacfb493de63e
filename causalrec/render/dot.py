"""Writes a graph's picture in Graphviz's DOT language."""

from collections.abc import Iterable, Iterator, Mapping

import networkx as nx

from causalrec.identify import Finding, Verdict
from causalrec.identify.wording import is_implicit
from causalrec.interop.graphviz import COPY
from causalrec.interop.outgoing import to_networkx
from causalrec.interop.quoting import pairs, quoted
from causalrec.render import labels, style
from causalrec.render.marks import Link, Marks, marks_of
from causalrec.render.style import Attributes
from causalrec.render.worlds import panels_of
from causalrec.resolve.graph import Graph
from causalrec.syntax import show

_MOST_ON_A_PAGE = 300


def fits_a_page(graph: Graph) -> bool:
    """Whether the picture can be read, and laid out in about a second."""
    return len(graph.nodes) + len(graph.edges) <= _MOST_ON_A_PAGE


def to_dot(graph: Graph, finding: Verdict | Finding | None = None) -> str:
    """The picture's source, which also holds all that is needed to read the graph back."""
    if isinstance(finding, Verdict):
        panels = panels_of(graph, finding)
    else:
        panels = [marks_of(graph, finding) if finding else Marks()]
    dag = to_networkx(graph)
    # Graphviz sets panels across the flow, so they stand side by side only if it runs down.
    layout = {"rankdir": "LR"} if len(panels) == 1 else {"rankdir": "TB", "ranksep": "0.45"}
    effort = {} if fits_a_page(graph) else style.HURRIED
    body = [line for n, marks in enumerate(panels) for line in _panel(graph, dag, marks, n)]
    if isinstance(finding, Verdict):
        asked = show(graph.query(finding.name).expr)
        title = labels.heading(f"{asked}\n{finding.name}: {finding.kind}", 12)
        body = _cluster("query", title, style.PANEL | {"color": "invis", "margin": "8"}, body)
    lines = [
        f"graph {_listed(style.GRAPH | layout | effort | dag.graph)}",
        f"node {_listed(style.NODE)}",
        f"edge {_listed(style.EDGE)}",
        *body,
        f"label=<{labels.legend(graph, panels)}>",
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _panel(graph: Graph, dag: nx.DiGraph, marks: Marks, number: int) -> list[str]:
    ids = {name: quoted(name + "'" * number) for name in graph.nodes if not is_implicit(name)}
    lines = []
    for name, own_id in ids.items():
        node = graph.nodes[name]
        look = style.ROLES[node.role] | ({COPY: "true"} if number else dag.nodes[name])
        if name in marks.nodes:
            look |= style.NODE_MARKS[marks.nodes[name]]
        lines.append(f"{own_id} {_listed(look)} [label=<{labels.of_node(node, marks)}>]")
    lines += (
        f"{ids[tail]} -> {ids[head]} {_listed(look)}" for tail, head, look in _edges(dag, marks)
    )
    if not marks.heading:
        return lines
    return _cluster(str(number), labels.heading(marks.heading, 11), style.PANEL, lines)


def _edges(dag: nx.DiGraph, marks: Marks) -> Iterator[tuple[str, str, Attributes]]:
    def look(link: Link) -> Attributes:
        colour = style.EDGE_MARKS[marks.edges[link]] if link in marks.edges else {}
        return colour | ({"arrowhead": style.CUT_ARROW} if link in marks.cut else {})

    # A double arrow is laid out like any other, so it must not point against the flow.
    depth = {node: n for n, layer in enumerate(nx.topological_generations(dag)) for node in layer}
    for node, children in dag.adjacency():
        if is_implicit(node):
            tail, head = sorted(children, key=depth.__getitem__)
            both = style.HIDDEN_CAUSE | look((node, head))
            if (node, tail) in marks.cut:
                both["arrowtail"] = style.CUT_ARROW
            yield tail, head, both
        else:
            yield from ((node, child, look((node, child))) for child in children)


def _cluster(name: str, label: str, look: Attributes, lines: Iterable[str]) -> list[str]:
    inside = [f"graph {_listed(look)} [label=<{label}>]", *lines]
    return [f"subgraph cluster_{name} {{", *(f"  {line}" for line in inside), "}"]


def _listed(attributes: Mapping[str, object]) -> str:
    return f"[{', '.join(pairs(attributes))}]"
