"""Reads and writes dagitty's model code."""

import re
from functools import cache
from itertools import pairwise, product
from typing import Any

import lark
import networkx as nx

from causalrec.diagnostics import DataError, Diagnostic, GraphError, Source, Span
from causalrec.interop.quoting import decoded, pairs, quoted
from causalrec.resolve.graph import Role
from causalrec.resources import GRAMMARS

_DIRECTIONS = {"->": "forward", "<-": "back", "<->": "both"}
_MARKS = {
    spelling: spellings.split()[0]
    for spellings in (
        "exposure e source",
        "outcome o target",
        "latent l unobserved u",
        "selected s",
    )
    for spelling in spellings.split()
}
_ROLE_MARKS = {Role.LATENT: "latent", Role.SELECTION: "selected"}
_RESERVED = ("graph", "node")


def read(text: str, name: str) -> nx.MultiDiGraph:
    source = Source(name, text)
    try:
        kind, *body = _grammar().parse(text).children
    except lark.UnexpectedInput as slip:
        hint = "dagitty's model code looks like: dag { X [exposure] Y [outcome] X -> Y }"
        raise _refusal(source, slip.line, slip.column, "this is not dagitty code", hint) from None
    assert isinstance(kind, lark.Token) and kind.line and kind.column
    if kind.lower() not in ("dag", "pdag", "digraph"):
        message = f"a {kind} is not a causal DAG"
        raise _refusal(source, kind.line, kind.column, message, "draw it as a dag")
    drawing = nx.MultiDiGraph()
    try:
        _add(drawing, lark.Tree("group", [each for each in body if isinstance(each, lark.Tree)]))
    except RecursionError:
        raise DataError(f"{name} nests its braces too deeply") from None
    return drawing


def write(dag: nx.DiGraph) -> str:
    """dagitty reads the marks, and passes over the attributes that are ours alone."""
    nodes, edges = [], []
    for node, attributes in dag.nodes(data=True):
        if attributes.get("bidirected"):
            edges.append(" <-> ".join(map(_id, dag.succ[node])))
            continue
        edges += [f"{_id(node)} -> {_id(child)}" for child in dag.succ[node]]
        role = attributes["role"]
        marks = [mark for mark in ("exposure", "outcome") if attributes.get(mark)]
        if role in _ROLE_MARKS:
            marks.append(_ROLE_MARKS[role])
        elif role != (Role.OUTCOME if "outcome" in marks else Role.OBSERVED):
            marks += pairs({"role": role})
        if "columns" in attributes:
            marks += pairs({"columns": attributes["columns"]})
        nodes.append(f"{_id(node)} [{','.join(marks)}]" if marks else _id(node))
    return "\n".join(["dag {", *pairs(dag.graph), *nodes, *edges, "}\n"])


@cache
def _grammar() -> lark.Lark:
    return lark.Lark((GRAMMARS / "dagitty.lark").read_text(encoding="utf-8"), parser="lalr")


def _refusal(source: Source, line: int, column: int, message: str, hint: str) -> GraphError:
    span = Span(line, column, line, column + 1)
    return GraphError([Diagnostic("error", message, span, hint)], source)


def _add(drawing: nx.MultiDiGraph, statement: Any) -> list[str]:
    """Adds a statement, or one end of an edge, and returns the nodes that it names."""
    match statement.data, statement.children:
        case "option", [key, value]:
            drawing.graph.update(decoded({_text(key): _text(value)}))
        case "node", [name]:
            drawing.add_node(_text(name))
            return [_text(name)]
        case "group", statements:
            return [node for each in statements for node in _add(drawing, each)]
        case "chain", [lark.Tree(data="node", children=["graph"]), attributes] if attributes:
            drawing.graph.update(_attributes(attributes))
        case "chain", [*parts, attributes]:
            ends = [_add(drawing, end) for end in parts[::2]]
            for (tails, heads), arrow in zip(pairwise(ends), parts[1::2], strict=True):
                drawing.add_edges_from(product(tails, heads), dir=_DIRECTIONS.get(arrow, "none"))
            if attributes and len(ends) == 1:
                drawing.add_nodes_from((node, _attributes(attributes)) for node in ends[0])
            return [node for end in ends for node in end]
    return []


def _attributes(attributes: Any) -> dict[str, str]:
    listed = ([*map(_text, each.children), "true"] for each in attributes.children)
    return decoded({_MARKS.get(key, key): value for key, value, *_ in listed})


def _text(token: str) -> str:
    if not token.startswith('"'):
        return str(token)
    text = token[1:-1].replace('\\"', '"')
    return text.rstrip() if text.rstrip() in _RESERVED else text


def _id(name: str) -> str:
    """dagitty takes only ASCII without quotes, and its reserved words only with a space added."""
    if name in _RESERVED:
        return f'"{name} "'
    return name if re.fullmatch(r"\w+", name, re.ASCII) else quoted(name)
