"""Checks what follows `from`. There a name is a column, unless a function asks for a node."""

import networkx as nx

from causalrec.resolve import arguments
from causalrec.resolve.functions import Kind, Place, Range, Takes
from causalrec.resolve.graph import Node, Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report, loop
from causalrec.resolve.structure import cycles
from causalrec.syntax import show, tree


def check_columns(names: Names, report: Report) -> None:
    groupings = nx.DiGraph()
    for node in names.nodes.values():
        for column in node.columns:
            _check_binding(node, column, report)
            _check(column, names, report)
            for part in tree.walk(column):
                if isinstance(part, tree.Keyword) and part.name == "by":
                    groupings.add_edge(node.name, show(part.value))
    for cycle in cycles(groupings):
        message = f"a column cannot be grouped by itself: {loop(cycle, ' is grouped by ')}"
        report.error(message, names.nodes[cycle[0]].span)


def _check_binding(node: Node, column: tree.Expr, report: Report) -> None:
    parts = list(tree.walk(column))
    if not any(isinstance(part, tree.Name | tree.Text | tree.Call) for part in parts):
        hint = f'if that is the name of a column, write "{show(column)}"'
        report.error(f"{show(column)} reads no column", column.span, hint)
    for part in parts:
        if not (isinstance(part, tree.Call) and part.function == "logged"):
            continue
        if part is not column or len(node.columns) > 1 or node.role in (Role.USER, Role.ITEM):
            hint = f"write outcome Y from {show(part)}"
            report.error("logged(...) stands alone after 'from'", part.span, hint)


def _check(expr: tree.Syntax, names: Names, report: Report) -> None:
    if isinstance(expr, tree.Call):
        _check_call(expr, names, report)
    elif isinstance(expr, tree.Expect | tree.Effect | tree.Where):
        report.error(f"{show(expr)} cannot come after 'from'", expr.span)
    else:
        for part in tree.children(expr):
            _check(part, names, report)


def _check_call(call: tree.Call, names: Names, report: Report) -> None:
    if not (signature := arguments.look_up(call, Place.COLUMN, report)):
        return
    for parameter, argument in arguments.match(call, signature, report):
        match signature.accepts(parameter), argument:
            case Takes() as takes, _:
                arguments.check_reference(call.function, takes, argument, names, report)
            case Range() as allowed, tree.Number(value) if allowed.holds(value):
                pass
            case Range(words), _:
                report.error(f"{parameter} must be {words}, not {show(argument)}", argument.span)
            case Kind.TEXT, _ if not (isinstance(argument, tree.Text) and argument.value):
                report.error(f"{parameter} must be text in double quotes", argument.span)
            case _:
                _check(argument, names, report)
    match call.keywords:
        case {"part": tree.Number(part), "of": tree.Number(parts)} if part > parts:
            report.error(f"there is no part {part} of {parts}", call.span)
