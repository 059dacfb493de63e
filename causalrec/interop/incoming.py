"""A networkx graph as a program. Attributes are ours, or those of dagitty, DoWhy and Graphviz."""

import unicodedata
from collections.abc import Hashable, Iterator, Mapping
from itertools import count
from typing import Any

import networkx as nx

from causalrec.diagnostics import DataError, UsageError, did_you_mean
from causalrec.interop.outgoing import served_ends
from causalrec.resolve import resolve
from causalrec.resolve.estimands import outcome_of
from causalrec.resolve.graph import Role
from causalrec.syntax import parse, parse_expressions, show, tree

Attributes = Mapping[str, Any]

_FALSE = ("", "0", "no", "false", "none")
_ARROWS = {(False, True): "->", (True, False): "<-", (True, True): "<->"}


def from_networkx(drawing: nx.DiGraph, name: str, serve: str | None = None) -> tree.Program:
    """The served query is `serve`, or else follows from the marks `exposure` and `outcome`."""
    if not isinstance(drawing, nx.DiGraph):
        raise DataError(f"{name} is not a directed graph", "give each edge a direction")
    hidden = {node for node in drawing if _stands_for_double_arrow(drawing, node)}
    names = _names([node for node in drawing if node not in hidden])
    exposures, outcomes = (
        [names[node] for node in names if _is_on(drawing.nodes[node].get(mark))]
        for mark in ("exposure", "outcome")
    )
    carried = parse(str(drawing.graph.get("statements", "")), f"the statements of {name}")

    def program(statements: list[tree.Statement], predicted: list[str]) -> tree.Program:
        parts = (
            [_declaration(each, names, drawing.nodes[each], predicted) for each in names],
            list(_edges(drawing, names, hidden)),
            statements,
        )
        text = "\n".join("".join(f"{show(each)}\n" for each in part) for part in parts if part)
        return parse(text, name)

    rest = [each for each in carried.statements if not _is_served(each)]
    if serve is not None:
        served = _one_expression(serve)
        return program([*rest, tree.Ask(None, served)], [*outcomes, *_predicted(served)])
    if len(rest) < len(carried.statements):
        # The marks overrule the carried query only where someone has moved them.
        whole = program(list(carried.statements), outcomes)
        marked = set(exposures), set(outcomes)
        if not all(marked) or marked == served_ends(resolve(whole)):
            return whole
    if not (exposures and outcomes):
        raise DataError(
            f"{name} marks no {'outcome' if exposures else 'exposure'}, so it has no query",
            "mark an exposure and an outcome, or give the query, as in "
            "causalrec convert --serve 'E[Y | do(X)]', or serve=... in Python",
        )
    return program([*rest, *_asks(exposures, outcomes)], outcomes)


def _is_on(value: object) -> bool:
    return str(value).casefold() not in _FALSE


def _is_served(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Ask) and statement.name is None


def _stands_for_double_arrow(drawing: nx.DiGraph, node: Hashable) -> bool:
    shape = len(drawing.pred[node]), len(drawing.succ[node])
    return _is_on(drawing.nodes[node].get("bidirected")) and shape == (0, 2)


def _names(nodes: list[Hashable]) -> dict[Hashable, str]:
    """A distinct name for each node. Those that are names already get first choice."""
    names: dict[Hashable, str] = {}
    taken: set[str] = set()
    for node in sorted(nodes, key=lambda node: _as_name(str(node)) != node):
        stem = _as_name(str(node))
        choices = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        names[node] = next(choice for choice in choices if choice not in taken)
        taken.add(names[node])
    return {node: names[node] for node in nodes}


def _as_name(text: str) -> str:
    letters = (each if f"_{each}".isidentifier() else " " for each in text)
    name = unicodedata.normalize("NFC", "_".join("".join(letters).split()))
    return name if name.isidentifier() else f"_{name}"


def _declaration(
    node: Hashable, names: Mapping[Hashable, str], attributes: Attributes, outcomes: list[str]
) -> tree.Declaration:
    name = names[node]
    role = _role(name, attributes, name in outcomes)
    columns: tuple[tree.Expr, ...] = ()
    if role is not Role.LATENT and attributes.get("columns"):
        columns = parse_expressions(str(attributes["columns"]))
    elif role not in (Role.LATENT, Role.SELECTION):
        columns = () if node == name else (tree.Text(str(node)),)
    return tree.Declaration(role.value, (tree.Name(name),), columns)


def _role(name: str, attributes: Attributes, is_outcome: bool) -> Role:
    roles = [role.value for role in Role]
    if (stated := attributes.get("role")) and stated not in roles:
        hint = did_you_mean(str(stated), roles) or f"the roles are {', '.join(roles)}"
        raise DataError(f"{name} has the role {stated}, and there is no such role", hint)
    if _is_on(attributes.get("latent")):
        return Role.LATENT
    if stated == Role.SELECTION or _is_on(attributes.get("selected")):
        return Role.SELECTION
    dashed = not stated and "dashed" in str(attributes.get("style"))
    if not _is_on(attributes.get("observed", not dashed)):
        return Role.LATENT
    return Role(stated or (Role.OUTCOME if is_outcome else Role.OBSERVED))


def _edges(
    drawing: nx.DiGraph, names: Mapping[Hashable, str], hidden: set[Hashable]
) -> Iterator[tree.Edges]:
    """A statement for the arrows into each node, and then one for each double arrow."""
    causes: dict[str, dict[str, None]] = {name: {} for name in names.values()}
    doubles = [[names[end] for end in drawing.succ[node]] for node in drawing if node in hidden]
    for tail, head, attributes in drawing.out_edges(list(names), data=True):
        ends = [names[tail], names[head]]
        match _arrow(ends[0], ends[1], attributes):
            case "->":
                causes[ends[1]][ends[0]] = None
            case "<-":
                causes[ends[0]][ends[1]] = None
            case _:
                doubles.append(ends)
    for effect, parents in causes.items():
        if parents:
            yield tree.Edges((tuple(map(tree.Name, parents)), (tree.Name(effect),)), ("->",))
    for ends in doubles:
        yield tree.Edges(tuple((tree.Name(end),) for end in ends), ("<->",))


def _arrow(tail: str, head: str, attributes: Attributes) -> str:
    """Graphviz draws an end only if `dir` names it and its shape is not `none`."""
    both = _is_on(attributes.get("bidirected"))
    direction = "both" if both else attributes.get("dir", "forward")
    shapes = [
        str(attributes.get(end, "normal")) if direction in (side, "both") else "none"
        for end, side in (("arrowtail", "back"), ("arrowhead", "forward"))
    ]
    arrow = _ARROWS.get((shapes[0] != "none", shapes[1] != "none"))
    if arrow is None or "odot" in shapes:
        message = f"the edge between {tail} and {head} does not say which is the cause"
        raise DataError(message, "point it one way, or both ways for a hidden common cause")
    return arrow


def _one_expression(text: str) -> tree.Expr:
    served, *more = parse_expressions(text)
    if more:
        raise UsageError(f"a graph serves one query, not {text}")
    return served


def _predicted(served: tree.Expr) -> list[str]:
    asked = (part for part in tree.walk(served) if isinstance(part, tree.Expect | tree.Effect))
    return [name.text for part in asked if (name := outcome_of(part))]


def _asks(exposures: list[str], outcomes: list[str]) -> Iterator[tree.Ask]:
    """The first outcome is served, and each other one gets a query of its name."""
    do = tree.Call("do", tuple(map(tree.Name, exposures)))
    for number, outcome in enumerate(map(tree.Name, outcomes)):
        yield tree.Ask(outcome if number else None, tree.Expect("E", outcome, (do,)))
