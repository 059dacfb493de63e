"""A draw as a table of the raw columns that the graph binds. Latents stay hidden."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from causalrec.diagnostics import Diagnostic
from causalrec.resolve.graph import Node, Role
from causalrec.simulate.arrays import Array
from causalrec.simulate.bindings import Sheet, column_name, columns_in, function_of
from causalrec.simulate.draw import Draw
from causalrec.simulate.marginals import Marginal
from causalrec.simulate.population import RANK, look_up
from causalrec.simulate.types import drawn_columns, labelled
from causalrec.simulate.world import World
from causalrec.syntax import show, tree

FIRST_SECOND, SECONDS = 1_704_067_200, 100 * 86_400
CLICK = "click"


class Writer:
    def __init__(self, draw: Draw) -> None:
        self.draw, self.world = draw, draw.world
        self.sheet = Sheet(draw.shape[0], self._spare)
        self.notes: list[Diagnostic] = []
        self._node = ""

    def columns(self, *, clicks: bool = False, propensity: float | None = None) -> dict[str, Array]:
        """`clicks` adds the label of a `logged` outcome. `propensity` asks for the selection
        node's column, and is the share of the pairs that it was offered.
        """
        world, nodes = self.world, self.world.graph.nodes
        for side, population in world.populations.items():
            codes = self._flat(self.draw[side])
            self.sheet.solve(nodes[side].columns[0], population.labels[codes], codes)
        self._write_times()
        bound = [
            (node, n, column)
            for node in nodes.values()
            for n, column in enumerate(drawn_columns(node))
        ]
        for node, place, column in sorted(bound, key=lambda each: _precedence(each[0], each[2])):
            self._write(node, place, column)
        self._write_what_histories_count()
        if propensity is not None and world.graph.selection:
            self._write_propensity(nodes[world.graph.selection], propensity)
        for node in nodes.values():
            if clicks and node.is_logged:
                self.sheet.put(CLICK, self._flat(self.draw[node.name]))
        return self.sheet.columns

    def _write(self, node: Node, place: int, column: tree.Expr) -> None:
        self._node, marginal = node.name, self.world.marginals[node.name][place]
        if node.name in self.world.populations:
            values = self._feature(node.name, place, marginal)
        else:
            values = self.draw[node.name]
            values = values[..., [place % values.shape[-1]]]
            if not self.sheet.is_open(column):
                self._warn_of_shared(node, column)
        cells = self._flat(values)
        if not np.isfinite(cells).all():
            mechanism = self.world.graph.mechanisms.get(node.name, column)
            hint = "guard its divisions and logarithms, or pass --log to learn realistic values"
            raise self.world.refusal(
                f"{node.name} is not a finite number in some rows", mechanism, hint
            )
        cells = np.array(marginal.labels)[cells.astype(int)] if marginal.labels else cells
        self.sheet.solve(column, cells, self._flat(self.draw.noise(node.name, purpose="jitter")))
        for name in columns_in(column):
            self.sheet.evaluate(tree.Name(name))

    def _warn_of_shared(self, node: Node, column: tree.Expr) -> None:
        message = f"{show(column)} is decided by another node's columns, not by {node.name}'s edges"
        hint = "the truth follows the edges; give the node a column of its own with --column"
        self.notes.append(Diagnostic("warning", message, column.span, hint))

    def _feature(self, side: str, place: int, marginal: Marginal) -> Array:
        """A noisy view of one of the id's traits."""
        traits = look_up(self.world.populations[side].traits, self.draw[side])
        noise = ndtri(self.draw.noise(side, purpose=f"feature {place}"))
        return marginal.at(0.8 * traits[..., [place % RANK]] + 0.6 * noise)

    def _write_times(self) -> None:
        for name in time_columns(self.world):
            seconds = (self._flat(self.draw.times) * SECONDS).astype(np.int64)
            self.sheet.put(name, FIRST_SECOND + seconds)

    def _write_what_histories_count(self) -> None:
        """`history(U, genre)` needs a genre, which is a property of what the user met."""
        graph = self.world.graph
        for call in self.world.reading.bound_calls():
            if call.function == "history" and len(call.positional) > 1:
                subject, met = call.positional[:2]
                others = [side for side in self.world.populations if tree.Name(side) != subject]
                if isinstance(met, tree.Name) and met.text in graph.nodes:
                    continue
                for name in columns_in(met):
                    marginal = labelled(name)
                    codes = (
                        self._feature(others[0], 0, marginal)
                        if others
                        else marginal.at(ndtri(self.draw.uniform(name)))
                    )
                    self.sheet.put(name, np.array(marginal.labels)[self._flat(codes).astype(int)])

    def _write_propensity(self, node: Node, offered: float) -> None:
        self._node = node.name
        chances = self._flat(offered * self.world.equations[node.name].mean(self.draw))
        for column in node.columns[:1]:
            self.sheet.solve(column, chances, chances)

    def _spare(self, name: str) -> Array:
        """A column that an expression leaves free, such as the duration in `watch / duration`."""
        return np.ceil(10 + 90 * self._flat(self.draw.noise(self._node, purpose=name)))

    def _flat(self, value: Array) -> Array:
        return self.draw.spread_out(value)[:, 0]


def _precedence(node: Node, column: tree.Expr) -> tuple[bool, bool, int]:
    """Those with the least freedom write first, and features, which nothing reads, last."""
    is_plain = column_name(column) is not None or function_of(column) == "number"
    return node.role in (Role.USER, Role.ITEM), not is_plain, len(set(columns_in(column)))


def time_columns(world: World) -> list[str]:
    names = (column_name(call.keywords.get("over", call)) for call in world.reading.bound_calls())
    return list(dict.fromkeys(filter(None, names)))


def table_of(columns: Mapping[str, Array]) -> pa.Table:
    return pa.table(dict(_tidied(columns)))


def _tidied(columns: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    for name, cells in columns.items():
        if cells.dtype.kind == "f":
            is_whole = np.all(cells == np.round(cells)) and np.all(np.abs(cells) < 2**53)
            cells = cells.astype(np.int64) if is_whole else cells.astype(np.float32)
        yield name, np.ascontiguousarray(cells)
