"""The text in a picture, as Graphviz's HTML-like labels. `_text` escapes every word of it."""

from collections.abc import Collection, Iterable, Sequence
from html import escape

from causalrec.identify.wording import is_implicit
from causalrec.render import style
from causalrec.render.marks import EdgeMark, Marks
from causalrec.resolve.graph import Graph, Node, Role
from causalrec.syntax import show

_LONGEST_CAPTION, _LONGEST_HEADING = 28, 72


def of_node(node: Node, marks: Marks) -> str:
    """The name, the columns where they say more, and in a word what the query does with it."""
    title = marks.titles.get(node.name, node.name)
    lines = [_text(_shortened(title, len(node.name) + _LONGEST_CAPTION), 13)]
    columns = ", ".join(map(show, node.columns))
    if columns and columns.casefold() != node.name.casefold():
        lines.append(_text(_shortened(columns, _LONGEST_CAPTION), 9))
    if node.name in marks.nodes:
        lines.append(_text(marks.nodes[node.name].value, 9, "i"))
    return _table(lines)


def heading(text: str, size: int) -> str:
    """A bold line, and a quiet one under it."""
    first, second = (_shortened(line, _LONGEST_HEADING) for line in text.split("\n"))
    return _table([_text(first, size, "b"), _text(second, size - 1, colour=style.FAINT)], 1)


def legend(graph: Graph, panels: Collection[Marks]) -> str:
    """A line for the roles that the picture uses, and one for its kinds of edge."""
    roles = {node.role for node in graph.nodes.values() if not is_implicit(node.name)}
    shapes = [(style.ROLE_GLYPHS[role], style.INK, role.value) for role in Role if role in roles]
    used = {mark for marks in panels for mark in marks.edges.values()}
    lines = [
        (style.EDGE_GLYPHS[mark], style.EDGE_MARKS[mark]["color"].split(":")[0], mark.value)
        for mark in EdgeMark
        if mark in used
    ]
    if any(map(is_implicit, graph.nodes)):
        lines.append(("↔", style.INK, "hidden cause"))
    if any(marks.cut for marks in panels):
        lines.append(("┼", style.INK, "cut by do"))
    return _table((_keys(keys) for keys in (shapes, lines) if keys), 1)


def _keys(keys: Sequence[tuple[str, str, str]]) -> str:
    return "".join(
        _text(sign, 12, colour=colour) + _text(f" {meaning}    ", 10, colour=style.FAINT)
        for sign, colour, meaning in keys
    )


def _table(rows: Iterable[str], padding: int = 0) -> str:
    body = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<table border="0" cellspacing="1" cellpadding="{padding}">{body}</table>'


def _text(text: str, size: int, tag: str = "", colour: str = style.INK) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    # Graphviz expands `\N` and its kin even here.
    safe = escape(printable).replace("\\", "\\\\")
    tagged = f"<{tag}>{safe}</{tag}>" if tag else safe
    return f'<font point-size="{size}" color="{colour}">{tagged}</font>'


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
