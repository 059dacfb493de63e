"""Builds the syntax tree as the parser reduces: one method for each rule of the grammar."""

import re
from dataclasses import replace
from typing import Any

import lark

from causalrec.diagnostics import Span
from causalrec.syntax import tree
from causalrec.syntax.scanner import Token
from causalrec.syntax.tree import Expr, Keyword, Name, Statement

ESCAPES = {"\\": "\\", '"': '"', "n": "\n", "r": "\r", "t": "\t"}


class Terminal(lark.Token):
    """A token as Lark wants it, under the grammar's name for it."""

    text: str
    span: Span

    @classmethod
    def of(cls, name: str, token: Token) -> "Terminal":
        terminal = cls(name, token.text)
        terminal.text, terminal.span = token.text, token.span
        return terminal


Names = tuple[Name, ...]
Arguments = tuple[Expr | Keyword, ...]
Options = tuple[Keyword, ...]
Block = tuple[tuple[Statement, ...], Terminal]
Objective = tuple[Terminal, Expr, Expr | None]


@lark.v_args(inline=True)
class Builder(lark.Transformer):
    """Every token is passed on, to give spans. A missing optional part is None."""

    def program(self, *parts: Statement | Terminal) -> tuple[Statement, ...]:
        return tuple(part for part in parts if isinstance(part, Statement))

    def declaration(
        self, role: Terminal, names: Names, _from: Terminal | None, columns: tuple[Expr, ...] | None
    ) -> Statement:
        return tree.Declaration(role.text, names, columns or (), span=_over(role, names, columns))

    def edges(self, *parts: Any) -> Statement:
        arrows = tuple(arrow.text for arrow in parts[1::2])
        return tree.Edges(parts[::2], arrows, span=_over(*parts))

    def mechanism(self, node: Name, sign: Terminal, expr: Expr) -> Statement:
        return tree.Mechanism(node, expr, random=sign.text == "~", span=_over(node, expr))

    def regression(
        self, node: Name, _bar: Terminal, given: Names, _sign: Terminal, expr: Expr
    ) -> Statement:
        return tree.Regression(node, given, expr, span=_over(node, expr))

    def let(self, word: Terminal, name: Name, _sign: Terminal, expr: Expr) -> Statement:
        return tree.Let(name, expr, span=_over(word, expr))

    def serve(self, word: Terminal, expr: Expr) -> Statement:
        return tree.Ask(None, expr, span=_over(word, expr))

    def query(self, word: Terminal, name: Name, _sign: Terminal, expr: Expr) -> Statement:
        return tree.Ask(name, expr, span=_over(word, expr))

    def reference(self, word: Terminal, node: Name, _sign: Terminal, expr: Expr) -> Statement:
        return tree.Reference(node, expr, span=_over(word, expr))

    def train(self, word: Terminal, block: Block) -> Statement:
        steps, closer = block
        return tree.Train(steps, span=_over(word, closer))

    def block(self, *parts: Any) -> Block:
        return self.program(*parts), parts[-1]

    def setting(self, name: Name, _sign: Terminal, expr: Expr) -> Statement:
        return tree.Setting(name, expr, span=_over(name, expr))

    def term(self, lookahead: Terminal | None, objective: Objective, *clauses: Any) -> Statement:
        verb, subject, label = objective
        rows, weight, only, options = clauses[1::2]
        return tree.Term(
            verb.text,
            subject,
            label,
            rows,
            weight,
            only or (),
            options or (),
            lookahead=lookahead is not None,
            span=_over(lookahead, *objective, *clauses),
        )

    def objective(
        self, verb: Terminal, subject: Expr, _to: Terminal | None = None, label: Expr | None = None
    ) -> Objective:
        return verb, subject, label

    def stage(
        self, word: Terminal, _with: Terminal | None, options: Options | None, block: Block
    ) -> Statement:
        steps, closer = block
        return tree.Stage(steps, options or (), span=_over(word, closer))

    def select(self, word: Terminal, expr: Expr) -> Statement:
        return tree.Select(expr, span=_over(word, expr))

    def where(self, rows: Expr, _where: Terminal, test: Expr) -> Expr:
        return tree.Where(rows, test, span=_over(rows, test))

    def conditional(
        self, then: Expr, _if: Terminal, test: Expr, _else: Terminal, otherwise: Expr
    ) -> Expr:
        return tree.Conditional(then, test, otherwise, span=_over(then, otherwise))

    def binary(self, left: Expr, operator: Terminal, right: Expr) -> Expr:
        return tree.Binary(operator.text, left, right, span=_over(left, right))

    def unary(self, operator: Terminal, operand: Expr) -> Expr:
        span = _over(operator, operand)
        if operator.text == "-" and isinstance(operand, tree.Number):
            return tree.Number(-operand.value, span=span)
        return tree.Unary(operator.text, operand, span=span)

    def number(self, token: Terminal) -> Expr:
        value = int(token.text) if token.text.isdigit() else float(token.text)
        return tree.Number(value, span=token.span)

    def text(self, token: Terminal) -> Expr:
        value = re.sub(r"\\(.)", lambda found: ESCAPES.get(found[1], found[0]), token.text[1:-1])
        return tree.Text(value, span=token.span)

    def group(self, opener: Terminal, expr: Expr, closer: Terminal) -> Expr:
        return replace(expr, span=_over(opener, closer))

    def call(
        self, name: Terminal, _opener: Terminal, arguments: Arguments | None, closer: Terminal
    ) -> Expr:
        return tree.Call(name.text, arguments or (), span=_over(name, closer))

    def effect(self, name: Terminal, *parts: Any) -> Expr:
        _opener, treatments, _arrow, target, closer = parts
        return tree.Effect(name.text, treatments, target, span=_over(name, closer))

    def expect(self, name: Terminal, *parts: Any) -> Expr:
        _opener, target, _bar, given, closer = parts
        return tree.Expect(name.text, target, given or (), span=_over(name, closer))

    def keyword(self, name: Terminal, _sign: Terminal, value: Expr) -> Keyword:
        return Keyword(name.text, value, span=_over(name, value))

    def name(self, token: Terminal) -> Name:
        return Name(token.text, span=token.span)

    def names(self, *parts: Any) -> tuple[Any, ...]:
        return parts[::2]

    arguments = expressions = options = names


def _over(*parts: Any) -> Span:
    """The span from the first of the parts that are present to the last. A part may be a list."""
    present = [part for part in parts if part is not None]
    first, last = present[0], present[-1]
    start = (first[0] if type(first) is tuple else first).span
    end = (last[-1] if type(last) is tuple else last).span
    return Span(start.line, start.column, end.end_line, end.end_column)
