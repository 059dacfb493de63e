"""What follows `from`, run forwards over raw columns and backwards from a node's values."""

import re
from collections.abc import Callable

import numpy as np
from scipy.special import logit

from causalrec.simulate.arrays import CURVES, OPERATORS, TESTS, Array
from causalrec.syntax import tree
from causalrec.syntax.tree import Binary, Call, Expr

SUMMARIES = ("mean", "std", "min", "max")
DERIVED = ("logged", "popularity", "history")
WRAPPERS = ("number", "category", "tags", "position", "bucket")

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_INVERSES: dict[str, Callable[[Array], Array]] = {
    "sigmoid": logit,
    "tanh": np.arctanh,
    "exp": np.log,
    "log": np.exp,
    "log2": np.exp2,
    "log1p": np.expm1,
    "sqrt": np.square,
    "softplus": lambda y: np.log(np.expm1(y)),
    "elu": lambda y: np.where(y > 0, y, np.log1p(np.minimum(y, 0))),
}
_LEFT_FROM: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.subtract,
    "-": np.add,
    "*": np.divide,
    "/": np.multiply,
    "^": lambda whole, right: whole ** (1 / right),
}
_RIGHT_FROM: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.subtract,
    "-": lambda whole, left: left - whole,
    "*": np.divide,
    "/": lambda whole, left: left / whole,
    "^": lambda whole, left: np.log(whole) / np.log(left),
}


def column_name(expr: tree.Syntax) -> str | None:
    if isinstance(expr, tree.Name):
        return expr.text
    return expr.value if isinstance(expr, tree.Text) else None


def folded(column: str) -> str:
    return re.sub(r"[\s_-]+", "", column).casefold()


def function_of(expr: tree.Syntax) -> str | None:
    return expr.function if isinstance(expr, Call) else None


def is_position(expr: Expr) -> bool:
    return function_of(expr) == "position" or folded(column_name(expr) or "") == "position"


def columns_in(expr: Expr) -> list[str]:
    """The raw columns of a row that the expression reads."""
    match expr:
        case Binary(operator, left, tree.Text()) if operator in _OPPOSITE:
            return columns_in(left)
        case Call(function) if function in DERIVED:
            return []
        case Call(function) if function in (*SUMMARIES, *WRAPPERS):
            return columns_in(expr.positional[0])
    if (name := column_name(expr)) is not None:
        return [name]
    parts = (part for part in tree.children(expr) if isinstance(part, Expr))
    return [name for part in parts for name in columns_in(part)]


class Sheet:
    """Raw columns. One that is read before it is written takes the values of `spare`."""

    def __init__(self, length: int, spare: Callable[[str], Array]) -> None:
        self.length, self.spare = length, spare
        self.columns: dict[str, Array] = {}
        self._headers: dict[str, str] = {}

    def has(self, name: str) -> bool:
        return folded(name) in self._headers

    def put(self, name: str, cells: Array) -> None:
        """The first to write a column decides it."""
        if not self.has(name):
            self._headers[folded(name)] = name
            self.columns[name] = np.broadcast_to(cells, self.length)

    def is_open(self, expr: Expr) -> bool:
        return not all(map(self.has, columns_in(expr)))

    def evaluate(self, expr: Expr) -> Array:
        if (name := column_name(expr)) is not None:
            if not self.has(name):
                self.put(name, self.spare(name))
            return self.columns[self._headers[folded(name)]]
        match expr:
            case tree.Number(value):
                return np.full(self.length, float(value))
            case tree.Unary("-", operand):
                return -self.evaluate(operand)
            case tree.Unary(_, operand):
                return 1.0 * (self.evaluate(operand) == 0)
            case Binary(operator, left, tree.Text(text)) if operator in _OPPOSITE:
                return OPERATORS[operator](self.evaluate(left).astype(str), text)
            case Binary(operator, left, right):
                return OPERATORS[operator](self.evaluate(left), self.evaluate(right))
            case tree.Conditional(then, test, otherwise):
                return np.where(*map(self.evaluate, (test, then, otherwise)))
            case Call(function) if function in CURVES:
                return CURVES[function](*map(self.evaluate, expr.positional))
            case Call(function) if function in SUMMARIES:
                summary = getattr(np, f"nan{function}")(self.evaluate(expr.positional[0]))
                return np.full(self.length, summary)
            case Call(function) if function in WRAPPERS:
                return self.evaluate(expr.positional[0])
        return np.ones(self.length)

    def solve(self, expr: Expr, target: Array, jitter: Array) -> None:
        """Writes open columns so that `expr` gives `target`. `jitter`, from 0 to 1, spreads out
        what the target leaves free, such as a rating below the cut.
        """
        if (name := column_name(expr)) is not None:
            self.put(name, target)
            return
        match expr:
            case _ if not self.is_open(expr):
                pass
            case tree.Unary(sign, operand):
                self.solve(operand, -target if sign == "-" else 1 - target, jitter)
            case Binary("and" | "or", left, right):
                self.solve(left, target, jitter)
                self.solve(right, target, jitter)
            case Binary(operator) if operator in TESTS:
                self._solve_comparison(expr, target > 0.5, jitter)
            case Binary(operator, left, right) if self.is_open(left):
                if operator == "+" and self.is_open(right):
                    self.solve(right, self._part_of(right, target, jitter), jitter)
                self.solve(left, _LEFT_FROM[operator](target, self.evaluate(right)), jitter)
            case Binary(operator, left, right):
                self.solve(right, _RIGHT_FROM[operator](target, self.evaluate(left)), jitter)
            case tree.Conditional(tree.Number(value), test, otherwise):
                self.solve(test, 1.0 * (target == value), jitter)
                self.solve(otherwise, target, jitter)
            case tree.Conditional(then, test, otherwise):
                self.solve(then, target, jitter)
                self.solve(test, 1.0 * (target != self.evaluate(otherwise)), jitter)
            case Call(function) if function in _INVERSES:
                self.solve(expr.positional[0], _INVERSES[function](target), jitter)
            case Call():
                self.solve(expr.positional[0], target, jitter)

    def _part_of(self, term: Expr, whole: Array, jitter: Array) -> Array:
        is_test = isinstance(term, Binary) and term.operator in TESTS
        return 1.0 * (whole * jitter >= 0.5) if is_test else whole * jitter / 2

    def _solve_comparison(self, expr: Binary, holds: Array, jitter: Array) -> None:
        operator, left, right = expr.operator, expr.left, expr.right
        if isinstance(right, tree.Text):
            self.solve(left, _texts_beside(right.value, operator, holds), jitter)
            return
        if function_of(left) in SUMMARIES or not self.is_open(left):
            operator, left, right = _MIRRORED[operator], right, left
        if function_of(right) in SUMMARIES:
            # Two tight clusters far apart have any group's mean between them.
            is_high = holds == (operator in (">", ">=", "=="))
            self.solve(left, np.where(is_high, 0.98, 0.1) + 0.02 * jitter, jitter)
            return
        cut = self.evaluate(right)
        sides = (_beside(cut, each, jitter) for each in (operator, _OPPOSITE[operator]))
        self.solve(left, np.where(holds, *sides), jitter)


def _beside(cut: Array, operator: str, jitter: Array) -> Array:
    """Values that stand in this relation to the cut, and are whole if it is."""
    is_whole = bool(np.all(cut == np.round(cut)))
    if is_whole:
        gap = np.floor(jitter * np.clip(np.abs(cut) - 1, 1, 2)) + (operator in ("<", ">", "!="))
    else:
        gap = np.abs(cut) * (0.05 + 0.9 * jitter)
    return cut if operator == "==" else cut - gap if operator in ("<", "<=") else cut + gap


def _texts_beside(text: str, operator: str, holds: Array) -> Array:
    if operator in ("==", "!="):
        return np.where(holds == (operator == "=="), text, "other" if text != "other" else "rest")
    days = np.where(holds == (operator in (">", ">=")), 2, -2)
    return (np.datetime64(text[:10], "D") + days).astype(str)
