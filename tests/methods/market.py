"""Users and items with known tastes, and how close a fitted graph's ranking comes to them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import causalrec


class Market:
    """`taste` is each pair's match in log-odds: three factors, and an item's `quality`."""

    def __init__(self, seed, users=150, items=60, quality=0.5):
        self.rng = rng = np.random.default_rng(seed)
        self.users, self.items = users, items
        self.wants, self.traits = rng.normal(size=(users, 3)), rng.normal(size=(items, 3))
        self.taste = 0.7 * self.wants @ self.traits.T + quality * rng.normal(size=items)

    def happens(self, chance):
        return (self.rng.random(np.shape(chance)) < chance).astype(int)

    def lists(self, preference, visits, length):
        """The user, item and position of each row. A visit draws items by softmax, in order."""
        users = np.repeat(np.arange(self.users), visits)
        noisy = np.broadcast_to(preference, self.taste.shape)[users]
        noisy = noisy + self.rng.gumbel(size=noisy.shape)
        items = np.argsort(-noisy)[:, :length].ravel()
        return users.repeat(length), items, np.tile(np.arange(1, length + 1), len(users))

    def story(self, log, truth=None, hidden=None, **item_columns):
        """The log with the items' columns added, and every pair with its true value."""
        users, items = np.indices(self.taste.shape).reshape(2, -1)
        pairs = pd.DataFrame({"user_id": users, "item_id": items})
        log, pairs = (
            table.assign(**{name: of[table.item_id] for name, of in item_columns.items()})
            for table in (log, pairs)
        )
        return Story(log, pairs, self.taste if truth is None else truth, hidden or {})


@dataclass(frozen=True, eq=False)
class Story:
    """`truth` is a matrix of users by items, and `pairs` lists its cells in order. `hidden` holds
    whatever else was planted that a test looks for.
    """

    log: pd.DataFrame
    pairs: pd.DataFrame
    truth: np.ndarray
    hidden: dict = field(default_factory=dict)

    def fit(self, graph, **options):
        graph = causalrec.load(graph) if isinstance(graph, str) else graph
        return graph.fit(self.log, **{"trials": 1, "progress": False, **options})

    def scores(self, model, query="serve"):
        return model.predict(self.pairs, query=query).score.to_numpy().reshape(self.truth.shape)

    def closeness(self, model, query="serve"):
        return rank_correlation(self.scores(model, query), self.truth)


def rank_correlation(scores, truth):
    """Spearman's correlation within each user, averaged. Constant scores count as 0."""
    ours, theirs = (rankdata(each, axis=1) - (each.shape[1] + 1) / 2 for each in (scores, truth))
    spread = np.sqrt((ours**2).sum(1) * (theirs**2).sum(1))
    return float(np.mean((ours * theirs).sum(1) / spread.clip(min=1e-9)))


def rows(users, items, **columns):
    return pd.DataFrame({"user_id": users, "item_id": items, **columns})
