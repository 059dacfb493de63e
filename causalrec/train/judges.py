"""Scores a model on validation rows. Higher is better."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from causalrec import metrics
from causalrec.encode import Rows
from causalrec.plan import Plan
from causalrec.plan.algebra import substitute
from causalrec.plan.ir import Constant, Method, Value
from causalrec.serve import Runnable, score_rows, top_items
from causalrec.train.data import TrainingData

LIST_LENGTH = 20
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Score:
    """`influence` is each validation row's, or user's, share in the score's sampling error."""

    value: float
    influence: Floats

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.influence))

    def errors_below(self, other: "Score") -> float:
        """By how many standard errors of the paired difference this score is the lower one."""
        error = float(np.linalg.norm(self.influence - other.influence))
        return (other.value - self.value) / max(error, 1e-12)


class Judge(ABC):
    metric: str
    reads_query = True

    def methods(self, plan: Plan) -> list[Method | None]:
        return [plan.served.method]

    @abstractmethod
    def score(self, runnable: Runnable) -> Score: ...


class RowJudge(Judge):
    """The served score against each row's label: "auc", "mse" (negated) or "correlation"."""

    def __init__(self, metric: str, rows: Rows, labels: Floats, weights: Floats) -> None:
        self.metric, self.rows, self.labels, self.weights = metric, rows, labels, weights

    def score(self, runnable: Runnable) -> Score:
        return self._measure(self.metric, self._served(runnable), self.weights)

    def _served(self, runnable: Runnable) -> Floats:
        return np.nan_to_num(as_floats(score_rows(runnable, runnable.plan.served, self.rows)))

    def _measure(self, metric: str, scores: Floats, weights: Floats) -> Score:
        if metric == "auc":
            return _mean(metrics.auc_influence(scores, self.labels, weights), np.ones(len(scores)))
        if metric == "mse":
            return _mean(-np.square(scores - self.labels), weights)
        return _mean(_standard(scores, weights) * _standard(self.labels, weights), weights)


class WrittenJudge(RowJudge):
    """The graph's own `select`."""

    def methods(self, plan: Plan) -> list[Method | None]:
        assert plan.selection
        return [plan.served.method, *(method for _, method in plan.selection.metrics.values())]

    @torch.no_grad()
    def score(self, runnable: Runnable) -> Score:
        selection = runnable.plan.selection
        assert selection
        served, parts = self._served(runnable), {}
        for call, (metric, method) in selection.metrics.items():
            weights = self.weights * (as_floats(runnable.on(method, self.rows)) if method else 1)
            parts[call] = self._written(metric, served, weights)
        values: dict[Value, Value] = {call: Constant(part.value) for call, part in parts.items()}
        result = substitute(selection.score, values)
        assert isinstance(result, Constant)
        return Score(result.value, next(iter(parts.values())).influence)

    def _written(self, metric: str, scores: Floats, weights: Floats) -> Score:
        if metric == "ndcg":
            assert self.rows.users is not None
            kept, users = weights > 0, self.rows.users.cpu().numpy()
            found = metrics.row_metrics(
                scores[kept],
                self.labels[kept],
                users[kept],
                ks=[5],
                probabilities=False,
                on_label_scale=False,
            )["ndcg@5"]
            return Score(found.value, found.influence)
        if metric == "mse":
            return _mean(np.square(scores - self.labels), weights)
        return self._measure(
            "auc" if len(np.unique(self.labels)) == 2 else "correlation", scores, weights
        )


class LikelihoodJudge(Judge):
    """How well the mechanisms fit rows as they were logged, with every cause at its own value."""

    metric = "likelihood"
    reads_query = False

    def __init__(self, rows: Rows, weights: Floats) -> None:
        self.rows, self.weights = rows, weights

    def methods(self, plan: Plan) -> list[Method | None]:
        return [plan.likelihood]

    @torch.no_grad()
    def score(self, runnable: Runnable) -> Score:
        method = runnable.plan.likelihood
        assert method
        runnable.model.eval()
        chunks = (self.rows.take(slice(n, n + 8192)) for n in range(0, len(self.rows), 8192))
        return _mean(
            -as_floats(torch.cat([runnable.on(method, each) for each in chunks])), self.weights
        )


class CatalogueJudge(Judge):
    """For rows that hold only clicks: how high those items rank among all unseen ones."""

    metric = f"ndcg@{LIST_LENGTH}"

    def __init__(self, rows: Rows, data: TrainingData, most_users: int, by_item: bool) -> None:
        """Each user counts the same or, if `by_item`, each item does."""
        assert rows.users is not None and rows.items is not None
        users, items = rows.users.cpu().numpy(), rows.items.cpu().numpy()
        distinct, first = np.unique(users, return_index=True)
        chosen = np.sort(np.random.default_rng(0).permutation(len(distinct))[:most_users])
        kept = np.isin(users, distinct[chosen])
        self.data, self.requests = data, rows.take(torch.from_numpy(first[chosen]))
        self.seen = data.interactions_of(torch.from_numpy(distinct[chosen]))
        self.lists, self.items = np.searchsorted(distinct[chosen], users[kept]), items[kept]
        self.discounts = 1 / np.log2(np.arange(LIST_LENGTH) + 2)
        if by_item:
            self.weights, self.ideal = 1 / np.bincount(self.items)[self.items], np.ones(kept.sum())
        else:
            wanted = np.bincount(self.lists)[self.lists]
            self.weights = 1 / wanted
            self.ideal = self.discounts.cumsum()[wanted.clip(max=LIST_LENGTH) - 1] / wanted

    def score(self, runnable: Runnable) -> Score:
        served, data = runnable.plan.served, self.data
        top, _ = top_items(runnable, served, self.requests, data.items, LIST_LENGTH, self.seen)
        listed = top.cpu().numpy()[self.lists]
        hits = (listed == self.items[:, None]) & (listed > 0)
        return _mean(hits @ self.discounts[: hits.shape[1]] / self.ideal, self.weights)


def as_floats(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()


def _mean(values: Floats, weights: Floats) -> Score:
    value = float(np.average(values, weights=weights))
    return Score(value, (values - value) * weights / weights.sum())


def _standard(values: Floats, weights: Floats) -> Floats:
    centred = values - np.average(values, weights=weights)
    return centred / max(float(np.sqrt(np.average(centred**2, weights=weights))), 1e-12)
