"""Edits a program as `--column` and `--set` ask. What they bring in has no place in the file."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

from causalrec.diagnostics import GraphError, UsageError, did_you_mean
from causalrec.resolve.functions import BUILT_INS, SETTINGS
from causalrec.resolve.graph import Role
from causalrec.resolve.names import statements
from causalrec.resolve.report import listed
from causalrec.syntax import parse_expressions, tree


def with_columns(program: tree.Program, columns: Mapping[str, str]) -> tree.Program:
    """The program with each named node bound to new text: whatever may follow `from`."""
    for written, text in columns.items():
        node, roles = _normal(written), _roles(program)
        if node not in roles:
            measured = [name for name, role in roles.items() if role != Role.LATENT]
            raise UsageError(f"the graph has no node {node}", _suggest(node, measured))
        if roles[node] == Role.LATENT:
            raise UsageError(f"{node} is latent, so it has no column")
        bound = _parse(node, text)
        parts = (part for each in program.statements for part in _rebind(each, node, bound))
        program = replace(program, statements=tuple(parts))
    return program


def _rebind(
    statement: tree.Statement, node: str, columns: tuple[tree.Expr, ...]
) -> Iterator[tree.Statement]:
    if not isinstance(statement, tree.Declaration) or tree.Name(node) not in statement.names:
        yield statement
        return
    names, index = statement.names, statement.names.index(tree.Name(node))
    if _is_position(statement.columns or (names[index],)) and _is_bare(columns):
        # Only the column's name said that this node is a position, and that name is going.
        columns = (tree.Call("position", columns),)
    if before := names[:index]:
        yield replace(statement, names=before)
    yield replace(statement, names=(names[index],), columns=columns)
    if after := names[index + 1 :]:
        yield replace(statement, names=after)


def _is_position(columns: tuple[tree.Expr, ...]) -> bool:
    match columns:
        case (tree.Name(word) | tree.Text(word) | tree.Call(word),):
            return word.casefold() == "position"
    return False


def _is_bare(columns: tuple[tree.Expr, ...]) -> bool:
    return len(columns) == 1 and isinstance(columns[0], tree.Name | tree.Text)


def with_settings(program: tree.Program, settings: Mapping[str, str | float]) -> tree.Program:
    """The program with new values for train settings, lets, and the references of nodes."""
    for written, given in settings.items():
        name, nodes = tree.Name(_normal(written)), _roles(program)
        lets = [
            let.name.text for let in statements(program.statements) if isinstance(let, tree.Let)
        ]
        known = [*SETTINGS, *lets, *nodes]
        if name.text not in known:
            message = f"there is no setting, let or node named {name.text}"
            raise UsageError(message, _suggest(name.text, known))
        value = _value(name.text, given)
        is_word = isinstance(value, tree.Name) and value.text not in (*lets, *nodes, *BUILT_INS)
        if isinstance(value, tree.Name) and is_word and name.text in ("solver", *nodes):
            # A shell strips the quotes from solver="em" and X="control".
            value = tree.Text(value.text)
        if name.text in lets:
            program = _put(program, tree.Let(name, value))
        if name.text in SETTINGS:
            program = _put(program, tree.Setting(name, value))
        elif name.text in nodes:
            program = _put(program, tree.Reference(name, value))
    return program


def _put(program: tree.Program, new: tree.Let | tree.Setting | tree.Reference) -> tree.Program:
    """Puts `new` in place of the statement that differs from it only in value, or else adds it."""
    for old in statements(program.statements):
        if isinstance(old, type(new)) and replace(old, expr=new.expr) == new:
            return _swap(program, old, replace(old, expr=new.expr))
    if not isinstance(new, tree.Setting):
        return replace(program, statements=(*program.statements, new))
    for block in program.statements:
        if isinstance(block, tree.Train):
            return _swap(program, block, replace(block, steps=(new, *block.steps)))
    return replace(program, statements=(*program.statements, tree.Train((new,))))


def _swap(program: tree.Program, old: tree.Statement, new: tree.Statement) -> tree.Program:
    def change(part: tree.Syntax) -> tree.Syntax | None:
        if part is old:
            return new
        return None if isinstance(part, tree.Program | tree.Train | tree.Stage) else part

    return tree.rewrite(program, change)


def _value(name: str, given: object) -> tree.Expr:
    if isinstance(given, Integral):
        return tree.Number(int(given))
    if isinstance(given, Real) and math.isfinite(given):
        return tree.Number(float(given))
    if not isinstance(given, str):
        raise UsageError(f"{name} needs a finite number or text, not {given!r}")
    value, *others = _parse(name, given)
    if others:
        raise UsageError(f"{name} takes one value, not {given}")
    return value


def _parse(name: str, text: str) -> tuple[tree.Expr, ...]:
    try:
        return _without_spans(parse_expressions(text))
    except GraphError as refused:
        first = refused.diagnostics[0]
        raise UsageError(f"cannot read {name}={text}: {first.message}", first.hint) from None


def _without_spans(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_without_spans, value))
    if not isinstance(value, tree.Syntax):
        return value
    parts = {part.name: _without_spans(getattr(value, part.name)) for part in fields(value)}
    return type(value)(**parts | {"span": None})


def _roles(program: tree.Program) -> dict[str, str]:
    declarations = (each for each in program.statements if isinstance(each, tree.Declaration))
    return {name.text: each.role for each in declarations for name in each.names}


def _suggest(name: str, known: Iterable[str]) -> str | None:
    known = list(dict.fromkeys(known))
    return did_you_mean(name, known) or (f"choose from {listed(known, 'or')}" if known else None)


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())
