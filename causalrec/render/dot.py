"""Writes a graph in Graphviz's DOT language."""

from collections.abc import Iterator
from html import escape

import networkx as nx

from causalrec.identify import Finding
from causalrec.identify.wording import is_implicit
from causalrec.render import style
from causalrec.render.marks import EdgeMark, Link, Marks, NodeMark, marks_of
from causalrec.render.style import Attributes
from causalrec.resolve.graph import Graph, Node, Role
from causalrec.syntax import show

_LONGEST_CAPTION = 28
_LEGEND_COLUMNS = 4


def to_dot(graph: Graph, finding: Finding | None = None) -> str:
    """The picture's source. With a `finding`, its paths and sets are marked."""
    marks = marks_of(graph, finding) if finding else Marks()
    lines = [
        f"graph {_attributes(style.GRAPH)}",
        f"node {_attributes(style.NODE)}",
        f"edge {_attributes(style.EDGE)}",
        *(_node(node, marks) for node in graph.nodes.values() if not is_implicit(node.name)),
        *_edges(graph, marks),
        f"label=<{_legend(graph, marks)}>",
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _node(node: Node, marks: Marks) -> str:
    look = style.ROLES[node.role]
    if node.name in marks.nodes:
        look = look | style.NODE_MARKS[marks.nodes[node.name]]
    label = _html(node.name)
    if caption := _caption(node):
        label += f'<br/><font point-size="9">{_html(caption)}</font>'
    return f"{_quoted(node.name)} {_attributes(look)} [label=<{label}>]"


def _caption(node: Node) -> str:
    columns = ", ".join(map(show, node.columns))
    if columns.casefold() == node.name.casefold():
        return ""
    return columns if len(columns) <= _LONGEST_CAPTION else f"{columns[: _LONGEST_CAPTION - 1]}…"


def _edges(graph: Graph, marks: Marks) -> Iterator[str]:
    def look(link: Link) -> Attributes:
        colour = style.EDGE_MARKS[marks.edges[link]] if link in marks.edges else {}
        return colour | ({"arrowhead": style.CUT_ARROW} if link in marks.cut else {})

    def edge(tail: str, head: str, attributes: Attributes) -> str:
        return f"{_quoted(tail)} -> {_quoted(head)} {_attributes(attributes)}".rstrip()

    # A double arrow is laid out like any other, so it must not point against the flow.
    depth = {
        node: n for n, layer in enumerate(nx.topological_generations(graph.dag)) for node in layer
    }
    for node, children in graph.dag.adjacency():
        if is_implicit(node):
            tail, head = sorted(children, key=depth.__getitem__)
            both = style.HIDDEN_CAUSE | look((node, head))
            if (node, tail) in marks.cut:
                both["arrowtail"] = style.CUT_ARROW
            yield edge(tail, head, both)
        else:
            yield from (edge(node, child, look((node, child))) for child in children)


def _legend(graph: Graph, marks: Marks) -> str:
    """A table of the roles and marks that the picture uses."""
    roles = {node.role for node in graph.nodes.values() if not is_implicit(node.name)}
    keys = [(_glyph(style.ROLE_GLYPHS[role]), role.value) for role in Role if role in roles]
    if any(map(is_implicit, graph.nodes)):
        keys.append((_glyph("↔"), "hidden cause"))
    for mark in (mark for mark in NodeMark if mark in marks.nodes.values()):
        keys.append((_glyph("■", style.NODE_MARKS[mark]["fillcolor"]), mark.value))
    for path in (path for path in EdgeMark if path in marks.edges.values()):
        keys.append((_glyph("━", style.EDGE_MARKS[path]["color"]), path.value))
    if marks.cut:
        keys.append((_glyph("┼"), "cut by do"))
    cells = [f'{sign}<td align="left">{meaning}  </td>' for sign, meaning in keys]
    rows = (cells[at : at + _LEGEND_COLUMNS] for at in range(0, len(cells), _LEGEND_COLUMNS))
    table = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<table border="0" cellpadding="1"><tr><td height="8"></td></tr>{table}</table>'


def _glyph(sign: str, colour: str = style.INK) -> str:
    return f'<td width="14"><font color="{colour}" point-size="12">{sign}</font></td>'


def _attributes(attributes: Attributes) -> str:
    pairs = ", ".join(f"{name}={_quoted(value)}" for name, value in attributes.items())
    return f"[{pairs}]" if pairs else ""


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _html(text: str) -> str:
    """Text for an HTML label. Graphviz expands `\\N` and its kin even there."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return escape(printable).replace("\\", "\\\\")
