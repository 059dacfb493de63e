"""Writes a syntax tree as text that parses back to it, with no needless bracket."""

import numbers
from collections.abc import Iterable
from enum import IntEnum, auto

from causalrec.syntax import tree

_ESCAPED = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


class _Level(IntEnum):
    """How tightly an expression binds, named after the grammar's rules."""

    EXPR = auto()
    CHOICE = auto()
    EITHER = auto()
    BOTH = auto()
    NEGATION = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGNED = auto()
    POWER = auto()
    ATOM = auto()


# An operator's own level, and those that its left and right sides must have.
_OPERATORS = {
    operator: levels
    for operators, levels in {
        "or": (_Level.EITHER, _Level.EITHER, _Level.BOTH),
        "and": (_Level.BOTH, _Level.BOTH, _Level.NEGATION),
        "< <= == != >= >": (_Level.COMPARISON, _Level.SUM, _Level.SUM),
        "+ -": (_Level.SUM, _Level.SUM, _Level.PRODUCT),
        "* /": (_Level.PRODUCT, _Level.PRODUCT, _Level.SIGNED),
        "^": (_Level.POWER, _Level.ATOM, _Level.SIGNED),
    }.items()
    for operator in operators.split()
}


def show(syntax: tree.Syntax) -> str:
    """Any part of a tree as text. A whole program ends in a line end, and nothing else does."""
    match syntax:
        case tree.Program(statements):
            return "".join(f"{_statement(each)}\n" for each in statements)
        case tree.Statement():
            return _statement(syntax)
        case tree.Keyword(name, value):
            return f"{name}={show(value)}"
        case tree.Expr():
            return _expression(syntax)[0]
    raise TypeError(f"cannot show {syntax!r}")


def _statement(statement: tree.Statement) -> str:
    match statement:
        case tree.Declaration(role, names, columns):
            return f"{role} {_names(names)}{_clause('from', _list(columns))}"
        case tree.Edges(groups, arrows):
            links = zip(arrows, groups[1:], strict=True)
            return _names(groups[0]) + "".join(f" {sign} {_names(to)}" for sign, to in links)
        case tree.Mechanism(node, expr, random):
            return f"{node.text} {'~' if random else '='} {show(expr)}"
        case tree.Regression(node, given, expr):
            return f"{node.text}{_clause('|', _names(given))} ~ {show(expr)}"
        case tree.Let(name, expr):
            return f"let {name.text} = {show(expr)}"
        case tree.Ask(name, expr):
            return f"query {name.text} = {show(expr)}" if name else f"serve {show(expr)}"
        case tree.Reference(node, expr):
            return f"reference {node.text} = {show(expr)}"
        case tree.Setting(name, expr):
            return f"{name.text} = {show(expr)}"
        case tree.Term():
            return _term(statement)
        case tree.Stage(steps, options):
            return f"stage{_clause('with', _list(options))} {_block(steps)}"
        case tree.Select(expr):
            return f"select {show(expr)}"
        case tree.Train(steps):
            return f"train {_block(steps)}"
    raise TypeError(f"cannot show {statement!r}")


def _term(term: tree.Term) -> str:
    parts = {term.verb: term.subject, "to": term.label, "on": term.rows, "weight": term.weight}
    return (
        ("lookahead " if term.lookahead else "")
        + " ".join(f"{word} {show(part)}" for word, part in parts.items() if part)
        + _clause("for", _names(term.only))
        + _clause("with", _list(term.options))
    )


def _block(steps: tuple[tree.Statement, ...]) -> str:
    lines = [f"  {line}\n" for step in steps for line in _statement(step).split("\n")]
    return "{\n" + "".join(lines) + "}" if lines else "{}"


def _expression(expr: tree.Expr) -> tuple[str, _Level]:
    match expr:
        case tree.Number(value):
            text = repr(int(value) if isinstance(value, numbers.Integral) else float(value))
            return text, _Level.SIGNED if text.startswith("-") else _Level.ATOM
        case tree.Text(value):
            return f'"{value.translate(_ESCAPED)}"', _Level.ATOM
        case tree.Name(text):
            # Bare, a node of this name would negate whatever came next.
            return "(not)" if text == "not" else text, _Level.ATOM
        case tree.Call(function, arguments):
            return f"{function}({_list(arguments)})", _Level.ATOM
        case tree.Expect(operator, target, given):
            return f"{operator}[{show(target)}{_clause('|', _list(given))}]", _Level.ATOM
        case tree.Effect(operator, treatments, target):
            return f"{operator}({_list(treatments)} -> {show(target)})", _Level.ATOM
        case tree.Unary("not", operand):
            return f"not {_at(_Level.NEGATION, operand)}", _Level.NEGATION
        case tree.Unary(operator, operand):
            return f"{operator}{_at(_Level.SIGNED, operand)}", _Level.SIGNED
        case tree.Binary(operator, left, right):
            level, left_level, right_level = _OPERATORS[operator]
            return f"{_at(left_level, left)} {operator} {_at(right_level, right)}", level
        case tree.Conditional(then, test, otherwise):
            condition = f"{_at(_Level.EITHER, then)} if {_at(_Level.EITHER, test)}"
            return f"{condition} else {_at(_Level.CHOICE, otherwise)}", _Level.CHOICE
        case tree.Where(rows, test):
            return f"{show(rows)} where {_at(_Level.CHOICE, test)}", _Level.EXPR
    raise TypeError(f"cannot show {expr!r}")


def _at(needed: _Level, expr: tree.Expr) -> str:
    text, level = _expression(expr)
    return text if level >= needed else f"({text})"


def _clause(word: str, text: str) -> str:
    return f" {word} {text}" if text else ""


def _list(parts: Iterable[tree.Syntax]) -> str:
    return ", ".join(map(show, parts))


def _names(names: Iterable[tree.Name]) -> str:
    return ", ".join(name.text for name in names)
