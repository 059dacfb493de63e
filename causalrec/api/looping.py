"""Several graphs, each retrained on what its own lists brought in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from causalrec.api.fitting import check_fit_options
from causalrec.api.graph import CausalGraph
from causalrec.api.loading import load, parse
from causalrec.api.notes import announce
from causalrec.api.overrides import share_out
from causalrec.api.progress import shown_progress
from causalrec.api.simulating import world_of
from causalrec.diagnostics import Diagnostic, UsageError
from causalrec.evaluate.baselines import naive_text
from causalrec.evaluate.text import aligned
from causalrec.serve.results import best_items, requests_of
from causalrec.simulate import Sizes
from causalrec.simulate.arrays import Array
from causalrec.simulate.feedback import Columns, Knowledge, Marketplace, Round
from causalrec.simulate.writing import table_of
from causalrec.tables import Table
from causalrec.train import Fitting, Tables, fit

GraphSource = CausalGraph | str | os.PathLike[str]

BASELINE = "naive"


@dataclass(frozen=True)
class Loop:
    """`rounds` holds each graph's figures, a `Round` for each round."""

    world: str
    k: int
    rounds: Mapping[str, tuple[Round, ...]]
    notes: tuple[Diagnostic, ...]

    def to_json(self) -> dict[str, object]:
        return {
            "world": self.world,
            "k": self.k,
            "graphs": {name: list(map(asdict, each)) for name, each in self.rounds.items()},
            "diagnostics": [note.to_json() for note in self.notes],
        }

    def __str__(self) -> str:
        grid = [["graph", "round", "utility", "coverage", "gini", "log gini", "log rows"]]
        for name, rounds in self.rounds.items():
            for each in rounds:
                figures = (each.utility, each.coverage, each.gini, each.log_gini)
                label = name if each.round == 1 else ""
                grid.append(
                    [label, str(each.round), *(f"{x:.3f}" for x in figures), f"{each.rows:,}"]
                )
        return f"Lists of {self.k} in the world of {self.world}\n{aligned(grid)}"

    __repr__ = __str__


def loop(
    graphs: GraphSource | Sequence[GraphSource],
    *,
    world: GraphSource | None = None,
    rounds: int = 6,
    k: int = 10,
    rows: int | None = None,
    users: int | None = None,
    items: int | None = None,
    seed: int = 0,
    bias: float = 1.0,
    settings: Mapping[str, str | float] | None = None,
    trials: int = 1,
    progress: bool = True,
) -> Loop:
    """Serves, logs and retrains under each graph, and under the world's naive counterpart.

    The world is drawn from `world`, or else from the first graph. `rows` is the starting log.
    """
    check_fit_options("torch", trials, seed)
    given = [graphs] if isinstance(graphs, str | os.PathLike | CausalGraph) else graphs
    loaded = list(map(_loaded, given))
    if not loaded or rounds < 1 or k < 1:
        raise UsageError("a loop needs at least one graph, one round and one item in each list")
    truth = loaded[0] if world is None else _loaded(world)
    market = Marketplace(world_of(truth.resolved, Sizes.of(rows, users, items), seed, bias, None))
    if k > market.world.sizes.items:
        raise UsageError(f"lists of {k} need more than {market.world.sizes.items} items")
    contenders = _named(loaded, truth, settings)
    announce(market.notes, truth.resolved.source)
    with shown_progress(progress) as show:
        rankers = {
            name: _Ranker(name, graph, market, k, trials, seed, show)
            for name, graph in contenders.items()
        }
        found = {
            name: tuple(market.rounds(ranker.graph.resolved, ranker, rounds))
            for name, ranker in rankers.items()
        }
    return Loop(truth.name, k, found, tuple(market.notes))


def _loaded(graph: GraphSource) -> CausalGraph:
    return graph if isinstance(graph, CausalGraph) else load(graph)


def _named(
    graphs: list[CausalGraph], world: CausalGraph, settings: Mapping[str, str | float] | None
) -> dict[str, CausalGraph]:
    if all(graph.name != BASELINE for graph in graphs):
        graphs = [parse(naive_text(world.resolved), BASELINE), *graphs]
    named: dict[str, CausalGraph] = {}
    for graph, own in zip(graphs, share_out(graphs, None, settings), strict=True):
        if not (graph.resolved.user and graph.resolved.item):
            raise UsageError(f"{graph.name} needs a user and an item to serve lists")
        graph.identified()
        name = graph.name if graph.name not in named else f"{graph.name} {len(named) + 1}"
        named[name] = graph.with_overrides(*own)
    return named


@dataclass(frozen=True)
class _Ranker:
    name: str
    graph: CausalGraph
    market: Marketplace
    k: int
    trials: int
    seed: int
    show: fit.Progress

    def __call__(self, known: Knowledge) -> Array:
        graph, market = self.graph.resolved, self.market
        tables = Tables(
            self._table("log", known.log),
            self._table("random traffic", known.random) if graph.selection else None,
            joins=[self._table("catalogue", known.catalogue)] if known.catalogue else [],
        )
        fitted = Fitting(
            graph,
            self.graph.identified(),
            tables,
            self.trials,
            self.seed,
            progress=lambda _, round_: self.show(self.name, round_),
        ).run()
        served, encoder = fitted.runnable.plan.served, fitted.encoder
        requests = requests_of(fitted, None, served)
        # Lists may repeat an item. Using up the catalogue would otherwise hide the feedback.
        found, _ = best_items(fitted, served, requests, self.k, skip_logged=False)
        users = _codes(encoder.user_ids.to_pylist(), market.world.populations[market.user].labels)
        items = _codes(encoder.item_ids.to_pylist(), market.world.populations[market.item].labels)
        lists = np.full((market.world.sizes.users, found.shape[1]), -1)
        lists[users] = np.append(-1, items)[found]
        return lists

    def _table(self, role: str, columns: Columns) -> Table:
        return Table(f"the simulated {role} for {self.name}", table_of(columns))


def _codes(ids: list[str], labels: Array) -> Array:
    order = np.argsort(labels)
    return order[np.searchsorted(labels, ids, sorter=order)]
