"""Serve, log, retrain: what a ranker does to the log that it next learns from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from causalrec import metrics
from causalrec.diagnostics import UsageError
from causalrec.resolve.graph import Graph
from causalrec.simulate.arrays import Array
from causalrec.simulate.bindings import Sheet, columns_in, folded, is_position
from causalrec.simulate.datasets import LAST_MOMENT, experiment, guarded, logged_rows
from causalrec.simulate.draw import Draw
from causalrec.simulate.truth import as_served
from causalrec.simulate.world import World
from causalrec.simulate.writing import SECONDS, Writer, time_columns

Columns = dict[str, Array]

EXPOSURE = "exposure_so_far"


@dataclass(frozen=True)
class Knowledge:
    """What a ranker is given in a round. `catalogue` has a row for each item."""

    log: Columns
    random: Columns
    catalogue: Columns


Ranker = Callable[[Knowledge], Array]
"""Gives a row of item codes for each user, best first, with -1 where the list runs out."""


@dataclass(frozen=True)
class Round:
    """`utility` is the lists' true mean outcome with the bias taken out. `coverage` and `gini`
    are of this round's lists, and `log_gini` is of the items' rows in the log after it.
    """

    round: int
    utility: float
    coverage: float
    gini: float
    log_gini: float
    rows: int


class Marketplace:
    """Every ranker starts from the same log, and meets the same noise in each round."""

    def __init__(self, world: World) -> None:
        graph = world.graph
        if not (graph.user and graph.item and graph.queries[0].estimands):
            message = f"{graph.source.name} needs a user, an item and a served outcome for a loop"
            raise UsageError(message, "use a graph that ranks items for users")
        self.world, self.user, self.item = world, graph.user, graph.item
        self.outcome = graph.queries[0].estimands[0].outcome
        self.notes = list(world.notes)
        with guarded(world):
            self._log, _ = logged_rows(world, world.sizes.rows, self.notes)
            random = experiment(world, "random", world.sizes.random_rows)
            self._random = Writer(random).columns(clicks=True)
            self._catalogue = self._item_columns()

    def rounds(self, graph: Graph, ranker: Ranker, count: int) -> Iterator[Round]:
        """`graph` says which rows and columns the ranker reads."""
        world, log = self.world, self._log
        items = len(world.populations[self.item])
        exposure = np.zeros(items)
        for number in range(1, count + 1):
            lists = ranker(self._knowledge(graph, log, exposure))
            users, places = np.nonzero(lists >= 0)
            shown = lists[users, places]
            exposure = exposure + np.bincount(shown, 1 / np.log2(2 + places), items)
            with guarded(world):
                offered = self._offered(number, users, shown)
                utility = world.equations[self.outcome].expected(as_served(offered)).mean()
                logged = self._logged(self._ranked(offered, places + 1), number)
            log = {name: np.concatenate([cells, logged[name]]) for name, cells in log.items()}
            in_log = np.unique(log[self.id_column(self.item)], return_inverse=True)[1]
            yield Round(
                number,
                float(utility),
                metrics.coverage(lists + 1, items).value,
                metrics.gini(lists + 1, items).value,
                metrics.gini(in_log[:, None] + 1, items).value,
                len(in_log),
            )

    def id_column(self, side: str) -> str:
        return columns_in(self.world.graph.nodes[side].columns[0])[0]

    def _knowledge(self, graph: Graph, log: Columns, exposure: Array) -> Knowledge:
        columns = (column for node in graph.nodes.values() for column in node.columns)
        read = {folded(name) for column in columns for name in columns_in(column)}
        item_id = self.id_column(self.item)
        listed = {k: v for k, v in self._catalogue.items() if folded(k) != folded(EXPOSURE)}
        catalogue = {k: v for k, v in (listed | {EXPOSURE: exposure}).items() if folded(k) in read}
        stale = {folded(name) for name in (*catalogue, EXPOSURE)} - {folded(item_id)}

        def without_stale(table: Columns) -> Columns:
            return {name: cells for name, cells in table.items() if folded(name) not in stale}

        if any(node.is_logged for node in graph.nodes.values()):
            log = self._positives(log)
        return Knowledge(without_stale(log), without_stale(self._random), catalogue)

    def _positives(self, log: Columns) -> Columns:
        sheet = Sheet(len(log[self.id_column(self.item)]), log.__getitem__)
        outcome = self.world.graph.nodes[self.outcome].columns
        kept = sheet.evaluate(outcome[0]) > 0 if outcome else slice(None)
        return {name: cells[kept] for name, cells in log.items()}

    def _item_columns(self) -> Columns:
        world, codes = self.world, np.arange(len(self.world.populations[self.item]))
        owned = (node for node, side in world.reading.owners.items() if side == self.item)
        names = {
            n for node in owned for c in world.graph.nodes[node].columns for n in columns_in(c)
        }
        columns = Writer(self._offered(0, np.zeros_like(codes), codes)).columns()
        return {name: cells for name, cells in columns.items() if name in names}

    def _offered(self, number: int, users: Array, items: Array) -> Draw:
        picks = {self.user: users[:, None], self.item: items[:, None]}
        return replace(
            self.world.draw(f"round {number}", len(users)), picks=picks, time=LAST_MOMENT
        )

    def _ranked(self, draw: Draw, ranks: Array) -> Draw:
        nodes = self.world.graph.nodes
        return draw.setting(
            {
                node: np.where(
                    list(map(is_position, nodes[node].columns)), ranks[:, None], draw[node]
                )
                for node in self.world.reading.positions
            }
        )

    def _logged(self, draw: Draw, number: int) -> Columns:
        columns = Writer(draw).columns(propensity=1.0)
        for name in time_columns(self.world):
            columns[name] = columns[name] + number * SECONDS // 10
        kept = draw.passes(self.world.reading.filters)
        return {name: cells[kept] for name, cells in columns.items()}
