"""The syntax tree. Spans take no part in equality, and are None on what the compiler wrote."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from causalrec.diagnostics import Source, Span


@dataclass(frozen=True)
class Syntax:
    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Expr(Syntax):
    pass


@dataclass(frozen=True)
class Number(Expr):
    value: int | float


@dataclass(frozen=True)
class Text(Expr):
    value: str


@dataclass(frozen=True)
class Name(Expr):
    text: str


@dataclass(frozen=True)
class Keyword(Syntax):
    """`name=value`, as an argument or after `with`."""

    name: str
    value: Expr


@dataclass(frozen=True)
class Call(Expr):
    """Arguments keep their written order, since `do(A=1, U)` mixes the two kinds."""

    function: str
    arguments: tuple[Expr | Keyword, ...] = ()

    @property
    def positional(self) -> tuple[Expr, ...]:
        return tuple(each for each in self.arguments if isinstance(each, Expr))

    @property
    def keywords(self) -> dict[str, Expr]:
        return {each.name: each.value for each in self.arguments if isinstance(each, Keyword)}


@dataclass(frozen=True)
class Unary(Expr):
    """The operator is `-` or `not`."""

    operator: str
    operand: Expr


@dataclass(frozen=True)
class Binary(Expr):
    """Arithmetic (`+ - * / ^`), a comparison, `and` or `or`."""

    operator: str
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Conditional(Expr):
    """`then if test else otherwise`."""

    then: Expr
    test: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Where(Expr):
    rows: Expr
    test: Expr


@dataclass(frozen=True)
class Expect(Expr):
    """`E[target | given]`."""

    operator: str
    target: Expr
    given: tuple[Expr | Keyword, ...] = ()


@dataclass(frozen=True)
class Effect(Expr):
    """`TE(treatments -> target)`, and likewise NDE and NIE."""

    operator: str
    treatments: tuple[Expr | Keyword, ...]
    target: Expr


@dataclass(frozen=True)
class Statement(Syntax):
    pass


@dataclass(frozen=True)
class Declaration(Statement):
    role: str
    names: tuple[Name, ...]
    columns: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Edges(Statement):
    """A chain of groups, with `->` or `<->` between each two."""

    groups: tuple[tuple[Name, ...], ...]
    arrows: tuple[str, ...]


@dataclass(frozen=True)
class Mechanism(Statement):
    """`node = expr`, or `node ~ expr` when `random`."""

    node: Name
    expr: Expr
    random: bool


@dataclass(frozen=True)
class Regression(Statement):
    """`node | given ~ expr`: a model of a measured node given others, parents or not."""

    node: Name
    given: tuple[Name, ...]
    expr: Expr


@dataclass(frozen=True)
class Let(Statement):
    name: Name
    expr: Expr


@dataclass(frozen=True)
class Ask(Statement):
    """`query name = expr`, or `serve expr` when there is no name."""

    name: Name | None
    expr: Expr


@dataclass(frozen=True)
class Reference(Statement):
    node: Name
    expr: Expr


@dataclass(frozen=True)
class Setting(Statement):
    name: Name
    expr: Expr


@dataclass(frozen=True)
class Term(Statement):
    """`fit subject to label` or `minimize subject`, with its clauses."""

    verb: str
    subject: Expr
    label: Expr | None = None
    rows: Expr | None = None
    weight: Expr | None = None
    only: tuple[Name, ...] = ()
    options: tuple[Keyword, ...] = ()
    lookahead: bool = False


@dataclass(frozen=True)
class Stage(Statement):
    steps: tuple[Statement, ...]
    options: tuple[Keyword, ...] = ()


@dataclass(frozen=True)
class Select(Statement):
    expr: Expr


@dataclass(frozen=True)
class Train(Statement):
    steps: tuple[Statement, ...]


@dataclass(frozen=True)
class Program(Syntax):
    statements: tuple[Statement, ...]
    source: Source = field(compare=False, repr=False)


S = TypeVar("S", bound=Syntax)


def children(tree: Syntax) -> list[Syntax]:
    """The parts directly inside `tree`, in written order."""
    return _parts_in(vars(tree).values())


def walk(tree: Syntax) -> Iterator[Syntax]:
    """Everything in the tree, parents first."""
    pending = [tree]
    while pending:
        part = pending.pop()
        yield part
        pending += reversed(children(part))


def rewrite(tree: S, change: Callable[[Syntax], Syntax | None]) -> S:
    """A copy in which each outermost part that `change` answers for is replaced by its answer."""
    return _rewrite_field(tree, change)


def _parts_in(values: Iterable[object]) -> list[Syntax]:
    parts = []
    for value in values:
        if isinstance(value, Syntax):
            parts.append(value)
        elif isinstance(value, tuple):
            parts += _parts_in(value)
    return parts


def _rewrite_field(value: Any, change: Callable[[Syntax], Syntax | None]) -> Any:
    if isinstance(value, tuple):
        return tuple(_rewrite_field(each, change) for each in value)
    if not isinstance(value, Syntax):
        return value
    parts = (part.name for part in fields(value))
    return change(value) or replace(
        value, **{name: _rewrite_field(getattr(value, name), change) for name in parts}
    )
