"""What a column expression asks for, read from the graph alone."""

from __future__ import annotations

from dataclasses import dataclass, replace

from causalrec.diagnostics import Diagnostic, GraphError
from causalrec.resolve.graph import Graph, Role
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.syntax.tree import Call, Expr
from causalrec.tables.cells import folded

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
SUMMARIES = ("mean", "std", "min", "max")
DEFAULT_STAGES = 10


@dataclass(frozen=True)
class Staging:
    """`over=column, stages=count`."""

    column: str
    count: int


@dataclass(frozen=True)
class Needs:
    """What it takes to evaluate an expression once its statistics have been learned."""

    columns: tuple[str, ...] = ()
    ids: frozenset[Owner] = frozenset()
    stagings: frozenset[Staging] = frozenset()

    def __or__(self, other: Needs) -> Needs:
        columns = tuple(dict.fromkeys(self.columns + other.columns))
        return Needs(columns, self.ids | other.ids, self.stagings | other.stagings)


def column_name(expr: tree.Syntax) -> str | None:
    if isinstance(expr, tree.Name):
        return expr.text
    return expr.value if isinstance(expr, tree.Text) else None


def is_call(expr: tree.Syntax, *functions: str) -> bool:
    return isinstance(expr, Call) and expr.function in functions


def is_position(expr: tree.Syntax) -> bool:
    return is_call(expr, "position") or folded(column_name(expr) or "") == "position"


def is_value(expr: tree.Binary) -> bool:
    """Whether the right side is quoted text that stands for itself."""
    return expr.operator in COMPARISONS and isinstance(expr.right, tree.Text)


@dataclass(frozen=True)
class Calls:
    """Reads the arguments of derived columns. `evaluate --label` has no graph."""

    graph: Graph | None = None

    def refuse(self, expr: Expr, message: str, hint: str | None = None) -> GraphError:
        source = self.graph.source if self.graph else None
        return GraphError([Diagnostic("error", message, expr.span, hint)], source)

    def argument(self, call: Call, place: int, keyword: str = "") -> Expr | None:
        if place < len(call.positional):
            return call.positional[place]
        return call.keywords.get(keyword)

    def subject(self, call: Call) -> Expr:
        if not call.positional:
            raise self.refuse(call, f"{call.function} needs an argument")
        return call.positional[0]

    def count(self, call: Call, written: Expr | None, default: int) -> int:
        if written is None:
            return default
        if not isinstance(written, tree.Number) or written.value < 1 or written.value % 1:
            message = f"{call.function} takes a whole number from 1 here, not {show(written)}"
            raise self.refuse(written, message)
        return int(written.value)

    def owner(self, call: Call) -> Owner:
        """Whether the call's first argument is the user or the item."""
        if owner := self.owner_named(self.subject(call)):
            return owner
        raise self.refuse(call, f"{call.function} takes the graph's user or item node")

    def owner_named(self, expr: Expr) -> Owner | None:
        if self.graph and isinstance(expr, tree.Name) and expr.text in self.graph.nodes:
            roles: dict[Role, Owner] = {Role.USER: "user", Role.ITEM: "item"}
            return roles.get(self.graph.nodes[expr.text].role)
        return None

    def bound(self, expr: Expr) -> tuple[Expr, ...]:
        """The columns of a measured node, where `expr` names one; otherwise `expr` itself."""
        if self.graph and isinstance(expr, tree.Name) and not self.owner_named(expr):
            node = self.graph.nodes.get(expr.text)
            if node and node.columns:
                return node.columns
        return (expr,)

    def groups(self, call: Call) -> tuple[Expr, ...]:
        """What `by=` groups on. The user or the item stays a name, and stands for its id."""
        return self.bound(call.keywords["by"]) if "by" in call.keywords else ()

    def time_column(self, call: Call) -> str | None:
        if "over" not in call.keywords:
            return None
        if (column := column_name(call.keywords["over"])) is None:
            raise self.refuse(call.keywords["over"], "over= takes the name of a time column")
        return column

    def staging(self, call: Call) -> Staging | None:
        if (column := self.time_column(call)) is not None:
            return Staging(column, self.count(call, call.keywords.get("stages"), DEFAULT_STAGES))
        if "stages" in call.keywords:
            raise self.refuse(call, "stages need a time column", "add over=timestamp")
        return None

    def popularity_behind(self, call: Call) -> Call:
        """The `popularity(...)` that `forecast(Z)` or `last(Z)` looks at."""
        match self.bound(self.subject(call)):
            case (Call(function="popularity") as popularity,):
                return popularity
        hint = "declare one as: observed Z from popularity(I, over=timestamp)"
        raise self.refuse(call, f"{call.function} takes a node that is a popularity", hint)

    def needs(self, expr: Expr, learning: bool = False, within: tuple[Expr, ...] = ()) -> Needs:
        """With `learning`, also what the log must hold for the statistics to be learned."""
        if expr in within:
            raise self.refuse(expr, f"{show(expr)} is defined in terms of itself")
        if (column := column_name(expr)) is not None:
            return Needs((column,))
        needs, operands = Needs(), self._operands(expr)
        if isinstance(expr, Call):
            needs, operands = self._needs_of_call(expr, learning)
        for operand in operands:
            needs |= self.needs(operand, learning, (*within, expr))
        return needs

    def _needs_of_call(self, call: Call, learning: bool) -> tuple[Needs, tuple[Expr, ...]]:
        match call.function:
            case "logged":
                return Needs(), ()
            case "popularity":
                staging = self.staging(call)
                times = (staging.column,) if staging and learning else ()
                stagings = frozenset([staging] if staging else [])
                return Needs(times, frozenset([self.owner(call)]), stagings), ()
            case "forecast" | "last":
                needs, _ = self._needs_of_call(self.popularity_behind(call), learning)
                return replace(needs, stagings=frozenset()), ()
            case "history":
                time = self.time_column(call)
                met = self.argument(call, 1)
                needs = Needs((time,) if time else (), frozenset([self.owner(call)]))
                return needs, (self.bound(met) if met and not self.owner_named(met) else ())
            case summary if summary in SUMMARIES:
                groups = self.groups(call)
                ids = frozenset(filter(None, map(self.owner_named, groups)))
                others = tuple(group for group in groups if not self.owner_named(group))
                return Needs(ids=ids), others + (call.positional if learning else ())
            case "tags" | "bucket":
                return Needs(), call.positional[:1]
        return Needs(), (*call.positional, *call.keywords.values())

    def _operands(self, expr: Expr) -> tuple[Expr, ...]:
        match expr:
            case tree.Unary():
                return (expr.operand,)
            case tree.Binary():
                return (expr.left,) if is_value(expr) else (expr.left, expr.right)
            case tree.Conditional():
                return expr.then, expr.test, expr.otherwise
        return ()
