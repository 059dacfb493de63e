"""A structural model with random weights, drawn from a graph's roles, edges and mechanisms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from causalrec.diagnostics import Diagnostic, GraphError, did_you_mean
from causalrec.resolve.graph import Graph
from causalrec.simulate.arrays import Array, constant, generator, pooled, side_by_side
from causalrec.simulate.bindings import function_of, is_position
from causalrec.simulate.draw import Draw
from causalrec.simulate.equations import Equation
from causalrec.simulate.functions import SIDE_INTERACTION, Cause
from causalrec.simulate.population import RANK, Population, look_up
from causalrec.simulate.reading import Reading
from causalrec.simulate.sizes import Sizes
from causalrec.simulate.types import Marginals
from causalrec.syntax import tree

Kept = TypeVar("Kept")

PILOT_CELLS, FEWEST_PILOT_ROWS, MOST_PILOT_ROWS = 2**22, 512, 2**14
CENSUS_ROWS = 2**18
VECTOR_INTERACTION = 0.8
SPARE_ROWS, LOWEST_RATE = 1.15, 0.05


class World:
    """All scales are fixed at bias 1, so another `bias` changes the biasing paths and no more."""

    def __init__(
        self,
        graph: Graph,
        marginals: Marginals,
        sizes: Sizes,
        seed: int = 0,
        bias: float = 1.0,
        notes: tuple[Diagnostic, ...] = (),
    ) -> None:
        self.graph, self.marginals, self.sizes = graph, marginals, sizes
        self.seed, self.bias, self.notes = seed, bias, notes
        self.reading = Reading(graph)
        counts = {graph.user: ("u", sizes.users), graph.item: ("i", sizes.items)}
        self.populations = {
            side: Population(side, np.char.add(letter, np.arange(1, count + 1).astype(str)), seed)
            for side, (letter, count) in counts.items()
            if side
        }
        self.equations: Mapping[str, Equation] = {n: Equation(self, n) for n in graph.nodes}
        self._known: dict[object, Any] = {}

    def draw(self, stream: str, rows: int) -> Draw:
        """Rows as the logging policy offers them, before any filter."""
        return Draw(self, stream, (rows,), self.bias)

    def evenly(self, stream: str, rows: int) -> Draw:
        """Rows in which every user and every item is as likely as any other."""
        draw = self.draw(stream, rows)
        return replace(draw, picks={side: draw.anyone(side) for side in self.reading.ids})

    def steers(self, side: str) -> bool:
        """Whether some users, or some items, are offered more often than others."""
        is_recorded = self.populations[side].events is not None and not self.reading.filters
        return is_recorded or bool(self.graph.parents(side))

    def with_pairs(self, draw: Draw, pairs: Array) -> Draw:
        """`pairs` counts through the items of each user in turn."""
        user, item = self.reading.ids
        users, items = np.divmod(pairs[:, None], self.sizes.items)
        return replace(draw, picks={user: users, item: items})

    @cached_property
    def pilot(self) -> Draw:
        """The rows on which scales and rates are measured."""
        rows = np.clip(PILOT_CELLS // len(self.graph.nodes), FEWEST_PILOT_ROWS, MOST_PILOT_ROWS)
        return replace(self.evenly("pilot", int(rows)), bias=1.0)

    @cached_property
    def traffic(self) -> Draw:
        return self.draw("pilot", self.pilot.shape[0])

    @cached_property
    def census(self) -> Draw:
        """Every pair, or a large sample of them."""
        if len(self.reading.ids) < 2 or self.sizes.pairs > CENSUS_ROWS:
            return self.evenly("census", CENSUS_ROWS)
        return self.with_pairs(self.draw("census", self.sizes.pairs), np.arange(self.sizes.pairs))

    @property
    def filter_rate(self) -> float:
        """The share of rows that each filter lets through, so that the pairs fill the log."""
        has_pairs = len(self.reading.ids) == 2
        rate = (
            max(SPARE_ROWS * self.sizes.rows / self.sizes.pairs, LOWEST_RATE) if has_pairs else 0.3
        )
        return float(rate ** (1 / len(self.reading.filters)))

    def derived(self, call: tree.Call, draw: Draw) -> Array:
        """`popularity(...)`, `last(...)` or `forecast(...)` in a mechanism or a query."""
        return draw.popularity(call)

    def remembered(self, key: object, compute: Callable[[], Kept]) -> Kept:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def node_cause(self, node: str, value: Array) -> Cause:
        if population := self.populations.get(node):
            level, traits = look_up(population.levels, value), look_up(population.traits, value)
            return Cause(node, level, traits, 1.0, (population, value))
        cause = self.cause(node, self._felt(node, value), lambda on: self._felt(node, on[node]))
        return replace(cause, interplay=SIDE_INTERACTION) if self.reading.derived(node) else cause

    def cause(self, name: str, value: Array, compute: Callable[[Draw], Array]) -> Cause:
        """The value standardised by what `compute` gives on the pilot. Missing is average."""

        def measure() -> tuple[Array, Array]:
            sample = self.pilot.spread_out(compute(self.pilot))
            spread = sample.std(0)
            return sample.mean(0), np.where(spread > 1e-12, spread, 1)

        centre, spread = self.remembered(("scale", name), measure)
        standard = (value - centre) / spread
        if np.isnan(value).all():
            standard = np.zeros_like(standard)
        width = len(centre)
        if width == RANK:
            return Cause(name, pooled(standard), standard, VECTOR_INTERACTION)
        directions = generator(self.seed, name, "directions").standard_normal((width, RANK))
        directions /= np.sqrt(np.square(directions).mean() * width)
        interplay = SIDE_INTERACTION if width == 1 else VECTOR_INTERACTION
        return Cause(name, pooled(standard), standard @ directions, interplay)

    def code_of(self, node: str, label: str, where: tree.Syntax) -> Array:
        if population := self.populations.get(node):
            labels = tuple(map(str, population.labels))
        else:
            labels = next((each.labels for each in self.marginals.get(node, ())), ())
        if label not in labels:
            raise self.refusal(f'{node} is never "{label}"', where, did_you_mean(label, labels))
        code = labels.index(label)
        return np.array([code]) if population else constant(code)

    def occurrence(self, call: tree.Call) -> int:
        """Which of the calls that are written alike this is. Each has its own weights."""
        alike = self.remembered(
            ("calls", call), lambda: [p for p in self.graph.modelling if p == call]
        )
        return next((number for number, each in enumerate(alike) if each is call), 0)

    def refusal(self, message: str, where: tree.Syntax, hint: str | None = None) -> GraphError:
        return GraphError([Diagnostic("error", message, where.span, hint)], self.graph.source)

    def _felt(self, node: str, value: Array) -> Array:
        """Popularity acts through its logarithm, and a position through its nearness to the top."""
        columns = self.graph.nodes[node].columns
        if node in self.reading.positions:
            parts = (value[..., [n % value.shape[-1]]] for n in range(len(columns)))
            return side_by_side(
                [
                    -np.log(np.maximum(part, 0.5)) if is_position(column) else part
                    for column, part in zip(columns, parts, strict=True)
                ]
            )
        is_share = len(columns) == 1 and function_of(columns[0]) == "popularity"
        return np.log(np.maximum(value, 1e-12)) if is_share else value
