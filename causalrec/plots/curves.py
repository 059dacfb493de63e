"""The outcome against one cause: as it was logged, and as the model has it when that is set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from causalrec.encode import Rows
from causalrec.encode.calls import is_call, is_position
from causalrec.encode.values import NOWHERE
from causalrec.metrics.arrays import Floats, Indices
from causalrec.plan import Plan
from causalrec.plan.plan import Served
from causalrec.plots.groups import quantile_groups
from causalrec.plots.panels import DASHED, Panel, Series
from causalrec.plots.plot import Plot
from causalrec.plots.scores import group_means
from causalrec.plots.study import Model, NotApplicable, Study, some_of
from causalrec.resolve.graph import Role
from causalrec.schema import Category, Number
from causalrec.serve import inputs_of, score_rows
from causalrec.syntax import show, tree
from causalrec.train.judges import as_floats

MOST_LEVELS, MOST_POSITIONS, MOST_MOVED_ROWS = 8, 30, 2000


@dataclass(frozen=True, eq=False)
class Levels:
    """Values of one input to set it to, and the logged rows that lie nearest to each."""

    node: str
    values: Sequence[float]
    names: Sequence[str] = ()

    @classmethod
    def of(cls, plan: Plan, node: str, rows: Rows, most: int) -> "Levels":
        kind = plan.schema.types[node]
        if isinstance(kind, Category):
            return cls(node, range(1, len(kind.labels[:most]) + 1), kind.labels[:most])
        assert isinstance(kind, Number)
        if kind.discrete and len(kind.levels) <= most:
            return cls(node, kind.levels)
        seen = _numbers(rows, node)
        names, places = quantile_groups(seen, most)
        middles = (np.sort(seen[places == place]) for place in range(len(names)))
        return cls(node, [float(each[len(each) // 2]) for each in middles])

    @property
    def x(self) -> Sequence[float]:
        return range(len(self.names)) if self.names else self.values

    def each_set(self, rows: Rows) -> Iterator[Rows]:
        few = rows.take(torch.from_numpy(some_of(len(rows), MOST_MOVED_ROWS)))
        return (_set(few, self.node, value) for value in self.values)

    def nearest(self, rows: Rows) -> Indices:
        seen, values = _numbers(rows, self.node), np.asarray(self.values)
        places = np.searchsorted((values[1:] + values[:-1]) / 2, seen)
        return np.where(np.isin(seen, values) if self.names else ~np.isnan(seen), places, NOWHERE)


@torch.no_grad()
def positions(study: Study) -> Plot:
    found = [(model, node) for model in study.given for node in _places(model.fit.runnable.plan)]
    if not found:
        raise NotApplicable("no graph has a position")
    panels = []
    for model, node in found:
        plan, rows = model.fit.runnable.plan, model.encoded(study.log_sample)
        levels, series = Levels.of(plan, node, rows, MOST_POSITIONS), []
        outcome = _first_outcome(plan, node)
        if (curve := _position_curve(model, outcome, levels, rows)) is not None and curve[0] > 0:
            series.append(Series(model.name, model.look, levels.x, curve / curve[0]))
        logged = _logged(plan, outcome, levels, rows)
        if logged and (top := np.asarray(logged.y)[0]) > 0:
            y, low, high = (np.asarray(each) / top for each in (logged.y, logged.low, logged.high))
            series.append(replace(logged, y=y, low=low, high=high))
        axis, title = _bound(plan, node), f"{model.name}: rate of {_bound(plan, outcome)}"
        panel = Panel(title, axis, "relative to the top", series, (), "whole", "from zero")
        panels += [panel] * bool(series)
    if not panels:
        raise NotApplicable("neither the log nor a model says what a position does")
    reading = (
        "The dashed line is the log's rate at each position, which mixes the position's own effect "
        "with the old ranker's putting better items first."
    )
    if any(each.look != DASHED for panel in panels for each in panel.series):
        reading += (
            " The solid line is the model's rate if the same rows were moved there. The gap is "
            "what the model credits to the items."
        )
    return Plot("Position curves", reading, panels)


@torch.no_grad()
def effects(study: Study) -> Plot:
    panels = [
        _effect(study, model, node)
        for model in study.given
        for node in _treatments(model.fit.runnable.plan)
    ]
    if not panels:
        raise NotApplicable("the served query sets no measured treatment that varies by row")
    reading = "In colour is the served query, if every logged row were given that treatment."
    if any(len(panel.series) > 1 for panel in panels):
        reading += (
            " The dashed line is the mean of the rows that did get it. The gap between them is the "
            "confounding that the graph removes."
        )
    return Plot("The effect of the treatment", reading, panels)


def _effect(study: Study, model: Model, node: str) -> Panel:
    plan, rows = model.fit.runnable.plan, model.encoded(study.log_sample)
    levels = Levels.of(plan, node, rows, MOST_LEVELS)
    series = [Series(model.name, model.look, levels.x, _served(model, plan.served, levels, rows))]
    outcome = plan.served.outcome or node
    if plan.served.on_outcome_scale and (logged := _logged(plan, outcome, levels, rows)):
        series.append(logged)
    title, axis = show(plan.graph.queries[0].expr), _bound(plan, node)
    is_whole = all(value % 1 == 0 for value in levels.values)
    measure = _bound(plan, outcome) if len(series) > 1 else "served score"
    panel = Panel(title, axis, measure, series, levels.names, "whole" if is_whole else "linear")
    return panel.unordered() if levels.names else panel


def _places(plan: Plan) -> Iterator[str]:
    """Nodes bound to a position, and any other count that the ranker gives an item in a row."""
    graph = plan.graph
    for name, node in graph.nodes.items():
        kind = plan.schema.types.get(name)
        if node.role is Role.OBSERVED and isinstance(kind, Number) and len(kind.levels) > 1:
            is_ranked = graph.item in graph.parents(name) and name not in plan.schema.owners
            is_count = kind.discrete and not kind.binary and set(np.diff(kind.levels)) == {1}
            if any(map(is_position, node.columns)) or (is_ranked and is_count):
                yield name


def _treatments(plan: Plan) -> Iterator[str]:
    asked = (node for each in plan.graph.queries[0].estimands for node in each.treatments)
    varying = set(inputs_of(plan.served.method)) - set(plan.schema.owners)
    for node in dict.fromkeys(filter(varying.__contains__, asked)):
        if isinstance(plan.schema.types[node], Number | Category):
            yield node


def _first_outcome(plan: Plan, node: str) -> str:
    """Where a click leads on to a purchase, it is the click that a position acts on."""
    reached = nx.bfs_tree(plan.graph.dag, node)
    outcomes = (name for name in reached if plan.graph.nodes[name].role is Role.OUTCOME)
    return next(outcomes, plan.served.outcome or node)


def _position_curve(model: Model, outcome: str, levels: Levels, rows: Rows) -> Floats | None:
    runnable, plan = model.fit.runnable, model.fit.runnable.plan
    if (loss := plan.likelihood) and _gives_chance(plan, outcome, levels.node):
        # The losses of all other nodes are the same for both answers, and cancel.
        def chance(moved: Rows) -> float:
            no, yes = (runnable.on(loss, _set(moved, outcome, each)) for each in (0, 1))
            return float(torch.sigmoid(no - yes).nanmean())

        runnable.model.eval()
        return np.array(list(map(chance, levels.each_set(rows))))
    for query in plan.queries.values():
        if inputs_of(query.method) == [levels.node]:
            return _served(model, query, levels, rows)
    return None


def _gives_chance(plan: Plan, outcome: str, cause: str) -> bool:
    """Whether the likelihood reads the cause, and holds the outcome in one Bernoulli term alone."""
    graph, read = plan.graph, set(inputs_of(plan.likelihood))
    if not ({outcome, cause} <= read and outcome in graph.mechanisms):
        return False
    parts = list(graph.walk(graph.mechanisms[outcome].expr))
    gates = [n for p in parts if isinstance(p, tree.Conditional) for n in graph.nodes_read(p.test)]
    is_alone = read.isdisjoint([*nx.descendants(graph.dag, outcome), *gates])
    return is_alone and any(is_call(part, "bernoulli") for part in parts)


def _served(model: Model, query: Served, levels: Levels, rows: Rows) -> Floats:
    scores = (score_rows(model.fit.runnable, query, each) for each in levels.each_set(rows))
    return np.array([float(each.nanmean()) for each in scores])


def _logged(plan: Plan, outcome: str, levels: Levels, rows: Rows) -> Series | None:
    if (
        not isinstance(plan.schema.types.get(outcome), Number)
        or plan.graph.nodes[outcome].is_logged
    ):
        return None
    means = group_means(_numbers(rows, outcome), levels.nearest(rows), len(levels.values))
    return Series.of("the log", DASHED, levels.x, means)


def _bound(plan: Plan, node: str) -> str:
    return ", ".join(map(show, plan.graph.nodes[node].columns)) or node


def _numbers(rows: Rows, name: str) -> Floats:
    values = rows[name]
    assert isinstance(values, Tensor)
    return as_floats(values)


def _set(rows: Rows, name: str, value: float) -> Rows:
    values = rows[name]
    assert isinstance(values, Tensor)
    return rows.with_values({name: torch.full_like(values, value)})
