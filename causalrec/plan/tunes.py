"""The `tune(low, high)` calls of a graph, and the graph with numbers in their place."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from causalrec.plan.names import Namer
from causalrec.resolve import resolve
from causalrec.resolve.graph import Graph
from causalrec.syntax import tree

WHOLE_NUMBERS = frozenset(
    """dim epochs steps batch_size patience negatives repeat every warmup out hidden layers
    experts""".split()
)


@dataclass(frozen=True)
class Tunable:
    """A `served` value takes no part in training, so it can be swept on a fitted model."""

    name: str
    call: tree.Call
    low: float
    high: float
    whole: bool
    served: bool

    @property
    def middle(self) -> float:
        return self.at(0.5)

    def at(self, place: float) -> float:
        """The value this far from low to high: by ratio where they are a factor of ten apart."""
        if self.low > 0 and self.high >= 10 * self.low:
            value = self.low * math.pow(self.high / self.low, place)
        else:
            value = self.low + (self.high - self.low) * place
        return round(value) if self.whole else float(f"{value:.4g}")


def tunables(graph: Graph) -> tuple[Tunable, ...]:
    trained = {id(part) for root in _trained_syntax(graph) for part in graph.walk(root)}
    names: dict[int, str] = {}
    parts = graph.modelling
    for part in parts:
        for name, expr in _labelled(part):
            names.update({id(inner): name for inner in tree.walk(expr)})
    namer = Namer(())
    found = []
    for call in parts:
        if isinstance(call, tree.Call) and call.function == "tune":
            name = names.get(id(call), "value")
            low, high = map(_number, call.positional)
            served = id(call) not in trained
            found.append(Tunable(namer.fresh(name), call, low, high, name in WHOLE_NUMBERS, served))
    return tuple(found)


def with_values(graph: Graph, values: Mapping[Tunable, float]) -> Graph:
    if not values:
        return graph
    numbers = {id(each.call): tree.Number(v, span=each.call.span) for each, v in values.items()}

    def change(part: tree.Syntax) -> tree.Syntax | None:
        return numbers.get(id(part))

    return resolve(tree.rewrite(graph.program, change))


def at_middle(graph: Graph) -> Graph:
    """The graph with each value that training reads at the middle of its range."""
    return with_values(graph, {each: each.middle for each in tunables(graph) if not each.served})


def _trained_syntax(graph: Graph) -> Iterator[tree.Syntax]:
    yield from graph.mechanisms.values()
    yield from graph.regressions
    for part in graph.modelling:
        if isinstance(part, tree.Term | tree.Setting | tree.Select):
            yield part
        elif isinstance(part, tree.Stage):
            yield from part.options
        elif isinstance(part, tree.Call) and "on" in part.keywords:
            yield part


def _labelled(part: tree.Syntax) -> Iterator[tuple[str, tree.Expr]]:
    match part:
        case tree.Let(name, expr) | tree.Setting(name, expr):
            yield name.text, expr
        case tree.Reference(node, expr):
            yield f"{node.text}_reference", expr
        case tree.Keyword(name, expr) if name in WHOLE_NUMBERS | {"lr", "l2"}:
            yield name, expr
        case tree.Term(weight=tree.Expr() as weight):
            yield "weight", weight


def _number(expr: tree.Expr) -> float:
    assert isinstance(expr, tree.Number)
    return expr.value
