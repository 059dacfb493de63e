"""Which rows validate a fit, and how. Plain biased rows would tune a correction away."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from torch import Tensor

from causalrec import metrics
from causalrec.encode import Rows
from causalrec.encode.calls import Calls
from causalrec.metrics.splits import Split
from causalrec.plan import Plan
from causalrec.resolve.graph import Contrast, Graph
from causalrec.schema import CLICK, propensity_input
from causalrec.serve import inputs_of
from causalrec.syntax import tree
from causalrec.tables import Table
from causalrec.train.data import TrainingData
from causalrec.train.judges import (
    CatalogueJudge,
    Floats,
    Judge,
    LikelihoodJudge,
    RowJudge,
    WrittenJudge,
    as_floats,
)
from causalrec.train.leading import LeadersJudge
from causalrec.train.tables import Tables

HELD_SHARE, MOST_HELD_ROWS, FEWEST_HELD_ROWS = 0.1, 50_000, 20
Parts = TypeVar("Parts", Tables, TrainingData)
MOST_RANKED_CELLS, CELLS_OF_A_PRODUCT = 5 * 10**7, 0.2
"""Ranking by inner products costs far less for each pair than the score itself."""
MOST_SWEPT_USERS = 3000
"""A served value is swept, so these users are ranked for many times."""


@dataclass(frozen=True, eq=False)
class Validation:
    """If rows were held back, `kept` numbers the rest: of the log, or of the random traffic."""

    table: Table
    source: str
    kept: np.ndarray | None = None
    from_log: bool = False
    timed_by: str | None = None

    def without_held(self, parts: Parts) -> Parts:
        """The tables, or the encoded rows, that a trial may learn from."""
        if self.kept is None:
            return parts
        if self.from_log:
            return parts.holding_back(self.kept, self.timed_by)
        return parts.with_random(self.kept)


@dataclass(frozen=True)
class Judges:
    """`of_query` sweeps the served values where `of_model` does not read the query."""

    of_model: Judge
    of_query: Judge | None
    description: str


def choose_validation(
    graph: Graph, tables: Tables, log: Rows, seed: int, *, trains_on_random: bool
) -> Validation | None:
    """`log` holds the id codes of the log's rows. None if they are too few to hold any back."""
    if tables.valid is not None:
        source = f"the {len(tables.valid):,} rows of {tables.valid.name}"
        return Validation(tables.valid, source)
    random = tables.random
    if random is not None and not trains_on_random:
        return Validation(random, f"the {len(random):,} rows of random traffic")
    if random is not None and len(random) >= 2 * FEWEST_HELD_ROWS:
        kept, held = metrics.random_split(len(random), 0.5, seed)
        source = f"{len(held):,} rows held back from the random traffic"
        return Validation(random.take(held), source, kept)
    (kept, held), how = _split_log(graph, tables.log, log, seed)
    if len(held) < FEWEST_HELD_ROWS:
        return None
    source = f"{len(held):,} {how}"
    return Validation(tables.log.take(held), source, kept, True, _forecast_column(graph))


def choose_judges(plan: Plan, validation: Validation, data: TrainingData) -> Judges | None:
    graph, served = plan.graph, plan.served
    label = served.outcome if served.outcome in plan.schema.types else None
    needed = [] if plan.likelihood and not (graph.user and graph.item) else inputs_of(served.method)
    needed += [label] if label else []
    rows = data.encoder.encode(validation.table, needed, optional=plan.schema.types).to(
        data.log.device
    )
    weights, weighting = (
        _weights(plan, rows, data) if validation.from_log else (np.ones(len(rows)), "")
    )
    by_query = None
    if label and all(map(rows.has, inputs_of(served.method))):
        by_query = _query_judge(
            plan, rows, _labels(graph, label, rows, validation), weights, data, bool(weighting)
        )
    judge = by_query
    if (
        plan.likelihood
        and not plan.selection
        and _likelihood_suits(plan, rows, validation, by_query)
    ):
        if not rows.has(propensity_input(graph.selection or "")):
            weights, weighting = np.ones(len(rows)), ""
        judge = LikelihoodJudge(rows, weights)
    if judge is None:
        return None
    if weighting and isinstance(judge, CatalogueJudge):
        weighting = ", with each item counting the same"
    if data.team.size > 1:
        led = {each: LeadersJudge(each, data.team) for each in (judge, by_query) if each}
        judge, by_query = led[judge], led[by_query] if by_query else None
    return Judges(judge, by_query, f"{judge.metric} on {validation.source}{weighting}")


def _split_log(graph: Graph, log: Table, rows: Rows, seed: int) -> tuple[Split, str]:
    share = min(HELD_SHARE, MOST_HELD_ROWS / len(log))
    if column := _forecast_column(graph):
        return metrics.temporal_split(
            log.times(column), share
        ), "latest rows held back from the log"
    if rows.users is None or rows.items is None:
        return metrics.random_split(len(log), share, seed), "rows held back from the log at random"
    users, items = rows.users.cpu().numpy(), rows.items.cpu().numpy()
    # A long log gives a full share of some users' rows, since a user needs several to be judged.
    chosen = np.random.default_rng(seed).random(users.max() + 1) < share / HELD_SHARE
    theirs = np.flatnonzero(chosen[users])
    if any(node.is_logged for node in graph.nodes.values()) and _corrects(graph):
        how = "rows held back from the log across all items"
        _, held = metrics.balanced_split(users[theirs], items[theirs], HELD_SHARE / 2, seed)
    else:
        how = "rows held back from the log, a share of each user's"
        _, held = metrics.per_user_split(users[theirs], HELD_SHARE, seed, items=items[theirs])
    return (np.delete(np.arange(len(log)), theirs[held]), theirs[held]), how


def _forecast_column(graph: Graph) -> str | None:
    """The time column, if the served query looks past the log's last stage."""
    calls = Calls(graph)
    for part in graph.walk(graph.queries[0].expr):
        if isinstance(part, tree.Call) and part.function in ("forecast", "last"):
            return calls.time_column(calls.popularity_behind(part))
    return None


def _corrects(graph: Graph) -> bool:
    """Whether the served query intervenes, and so is not meant to predict the log as it is."""
    estimands = graph.queries[0].estimands
    return any(isinstance(each, Contrast) or each.treatments for each in estimands)


def _weights(plan: Plan, rows: Rows, data: TrainingData) -> tuple[Floats, str]:
    if not _corrects(plan.graph) or _forecast_column(plan.graph):
        return np.ones(len(rows)), ""
    propensity = propensity_input(plan.graph.selection or "")
    if rows.has(propensity):
        return 1 / _column(rows, propensity), ", weighted by inverse propensity"
    if rows.items is None or (counts := data.item_counts) is None:
        return np.ones(len(rows)), ""
    return 1 / as_floats(counts[rows.items] + 1), ", weighted by inverse item popularity"


def _labels(graph: Graph, node: str, rows: Rows, validation: Validation) -> Floats:
    """A logged(...) outcome is 1 on every row, unless rows from outside the log say otherwise."""
    table = validation.table
    if graph.nodes[node].is_logged and not validation.from_log and table.has(CLICK):
        return np.nan_to_num(table.numbers(CLICK))
    return _column(rows, node)


def _query_judge(
    plan: Plan, rows: Rows, labels: Floats, weights: Floats, data: TrainingData, is_weighted: bool
) -> Judge | None:
    levels = np.unique(labels)
    if len(levels) == 1:
        if rows.users is None or rows.items is None or levels[0] <= 0:
            return None
        cost = CELLS_OF_A_PRODUCT if plan.served.vectors else plan.served.fan_out
        most_users = max(200, int(MOST_RANKED_CELLS / (plan.schema.items * cost)))
        most_users = min(most_users, MOST_SWEPT_USERS) if plan.ranges else most_users
        return CatalogueJudge(rows, data, most_users, is_weighted)
    if plan.selection:
        return WrittenJudge("the graph's select", rows, labels, weights)
    graded = "mse" if plan.served.on_outcome_scale else "correlation"
    return RowJudge("auc" if len(levels) == 2 else graded, rows, labels, weights)


def _likelihood_suits(
    plan: Plan, rows: Rows, validation: Validation, by_query: Judge | None
) -> bool:
    """Where the model reads a cause that the query sets or averages, such as position, a label
    still carries that cause. Such rows can judge the mechanisms, but not the served score.
    """
    read = set(inputs_of(plan.likelihood))
    if not all(map(rows.has, read)):
        return False
    if by_query is None or not (plan.graph.user and plan.graph.item):
        return True
    causes = read - {*inputs_of(plan.served.method), plan.served.outcome}
    if isinstance(by_query, RowJudge) and validation.from_log:
        treatments = {node for each in plan.graph.queries[0].estimands for node in each.treatments}
        causes |= {node for node in treatments if not plan.graph.nodes[node].measured}
    return bool(causes if validation.from_log else causes - set(plan.schema.owners))


def _column(rows: Rows, name: str) -> Floats:
    values = rows[name]
    assert isinstance(values, Tensor)
    return as_floats(values)
