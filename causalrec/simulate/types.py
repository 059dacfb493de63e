"""Each measured column's marginal: read from a log, or assumed from how the graph uses it."""

from collections.abc import Mapping

import numpy as np

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.resolve.graph import Graph, Node, Role
from causalrec.schema import Category, InputType, Number
from causalrec.simulate.arrays import CURVES, TESTS, Array, generator
from causalrec.simulate.bindings import (
    DERIVED,
    Sheet,
    column_name,
    columns_in,
    folded,
    function_of,
    is_position,
)
from causalrec.simulate.marginals import POSITIVE, STANDARD, Marginal
from causalrec.simulate.reading import Reading
from causalrec.syntax import show, tree
from causalrec.tables import Table

Marginals = Mapping[str, tuple[Marginal, ...]]

OUTCOME_RATE = 0.35
GRADES, POSITIONS, LABELS = 5, 10, 4
PROBED_ROWS = 2000
MOST_STATED = 12


def drawn_columns(node: Node) -> tuple[tree.Expr, ...]:
    """The columns that take their values from a marginal."""
    if not node.measured:
        return ()
    columns = node.columns[1:] if node.role in (Role.USER, Role.ITEM) else node.columns
    return () if len(columns) == 1 and function_of(columns[0]) in DERIVED else columns


def assume_marginals(graph: Graph) -> tuple[Marginals, tuple[Diagnostic, ...]]:
    """The marginals, and a note that states them."""
    from causalrec.defaults import assume_schema

    types, uses = assume_schema(graph)[0].types, _Uses(graph)
    found, stated = {}, []
    for name, node in graph.nodes.items():
        columns = drawn_columns(node)
        found[name] = tuple(uses.marginal(node, column, types[name]) for column in columns)
        stated += [
            f"{show(column)} is {marginal.describe()}"
            for column, marginal in zip(columns, found[name], strict=True)
        ]
    if len(stated) > MOST_STATED:
        stated[MOST_STATED:] = [f"and so on for {len(stated) - MOST_STATED:,} more"]
    message = f"without a log, it is assumed that {'; '.join(stated)}"
    note = Diagnostic("note", message, hint="pass --log to learn the types")
    return found, (note,) if stated else ()


def learn_marginals(graph: Graph, log: Table) -> Marginals:
    return {
        name: tuple(_learned(column, log) for column in drawn_columns(node))
        for name, node in graph.nodes.items()
    }


def _learned(expr: tree.Expr, log: Table) -> Marginal:
    name = column_name(expr)
    is_label = function_of(expr) in ("category", "tags") or (name is not None and _is_id(name))
    sheet = Sheet(len(log), lambda column: _cells(log, column, as_text=is_label))
    try:
        with np.errstate(all="ignore"):
            cells = sheet.evaluate(expr)
    except TypeError:
        message = f"{show(expr)} does arithmetic on text in {log.name}"
        raise DataError(message, "correct the cells, or bind the node to other columns") from None
    is_text = cells.dtype.kind == "U"
    cells = cells[cells != ""] if is_text else cells[np.isfinite(cells)]
    if not len(cells):
        raise DataError(f"{show(expr)} is empty in every row of {log.name}")
    marginal = Marginal.of_texts(cells) if is_text else Marginal.of_numbers(cells)
    return marginal.from_the_top() if is_position(expr) and not is_text else marginal


def _cells(log: Table, column: str, *, as_text: bool) -> Array:
    if log.is_numeric(column) and not as_text:
        return log.numbers(column)
    return np.array(log.texts(column).fill_null("").to_pylist(), dtype=str)


def _is_id(column: str) -> bool:
    return folded(column) == "id" or column.casefold().endswith(("_id", " id", "-id"))


class _Uses:
    """The constants that the graph sets each node to, and the nodes that must stay above 0."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.learned = graph, Reading(graph).learned
        self.constants: dict[str, set[float]] = {}
        self.positive: set[str] = set()
        for part in graph.modelling:
            match part:
                case (
                    tree.Keyword(name, tree.Number(value))
                    | tree.Reference(tree.Name(name), tree.Number(value))
                    | tree.Binary(
                        "<" | "<=" | ">" | ">=" | "==" | "!=", tree.Name(name), tree.Number(value)
                    )
                ):
                    self.constants.setdefault(name, set()).add(float(value))
                case (
                    tree.Binary("/", _, tree.Name(name))
                    | tree.Binary("^", tree.Name(name))
                    | tree.Call("log" | "log2" | "mean", (tree.Name(name), *_))
                ):
                    self.positive.add(name)

    def marginal(self, node: Node, column: tree.Expr, kind: InputType) -> Marginal:
        name = column_name(column)
        if is_position(column):
            return Marginal.evenly(np.arange(POSITIONS, 0, -1))
        match column:
            case tree.Call("bucket", (_, tree.Number(count))):
                return Marginal.evenly(10 * np.arange(1, count + 1))
        if function_of(column) in ("category", "tags") or (name is not None and _is_id(name)):
            return self._category(column, kind)
        if name is None and function_of(column) != "number":
            return self._with_rate(node, _range_of(column))
        if isinstance(kind, Category):
            return self._category(column, kind)
        if not isinstance(kind, Number):
            return STANDARD
        if kind.binary or self._is_click(node):
            return self._with_rate(node, Marginal.coin(0.5))
        return self._number(node)

    def _is_click(self, node: Node) -> bool:
        """A recommender's learned `normal` is mostly a squared loss on labels of 0 and 1."""
        has_pairs = bool(self.graph.user and self.graph.item)
        return node.role is Role.OUTCOME and has_pairs and node.name in self.learned

    def _with_rate(self, node: Node, marginal: Marginal) -> Marginal:
        if node.role is not Role.OUTCOME or len(marginal.values) != 2:
            return marginal
        return Marginal(marginal.values, np.array([1 - OUTCOME_RATE, OUTCOME_RATE]))

    def _category(self, column: tree.Expr, kind: InputType) -> Marginal:
        named = kind.labels if isinstance(kind, Category) else ()
        return labelled(next(iter(columns_in(column)), "label"), named)

    def _number(self, node: Node) -> Marginal:
        mechanism = self.graph.mechanisms.get(node.name)
        calls = set(map(function_of, self.graph.walk(mechanism.expr))) if mechanism else set()
        if node.name in self.positive:
            return POSITIVE
        if mechanism and "categorical" not in calls:
            return STANDARD
        constants = self.constants.get(node.name, set())
        grades = np.arange(GRADES, dtype=float)
        if not constants <= set(grades):
            low, high = min(0, *constants), max(0, *constants)
            grades = np.union1d(np.linspace(low, low + 2 * (high - low), GRADES), list(constants))
        return Marginal.evenly(grades)


def labelled(column: str, named: tuple[str, ...] = ()) -> Marginal:
    """A category with the labels that the graph names, and at least one more."""
    others = (f"{column}_{n + 1}" for n in range(len(named), max(LABELS, len(named) + 1)))
    return Marginal.category((*named, *others))


def _range_of(expr: tree.Expr) -> Marginal:
    """What the expression gives where columns are positive and every test is a coin flip."""
    chance = generator(0, "range")

    def probe(part: tree.Syntax) -> tree.Syntax | None:
        is_test = isinstance(part, tree.Binary) and part.operator in TESTS
        return tree.Name(f"?{show(part)}") if is_test else None

    def cells(column: str) -> Array:
        if column.startswith("?"):
            return 1.0 * (chance.random(PROBED_ROWS) < 0.5)
        return chance.lognormal(0, 0.5, PROBED_ROWS)

    with np.errstate(all="ignore"):
        values = Sheet(PROBED_ROWS, cells).evaluate(tree.rewrite(expr, probe))
    values = values[np.isfinite(values)]
    is_constant = function_of(expr) not in CURVES and len(np.unique(values)) < 2
    return POSITIVE if is_constant or not len(values) else Marginal.of_numbers(values)
