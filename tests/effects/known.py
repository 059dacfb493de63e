"""Studies whose truth comes from intervening on the simulator that drew their log."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import causalrec

ROWS, TRUTH_ROWS = 80_000, 400_000


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Draw:
    """Noise for a simulator. A node that is set takes that value in place of its own."""

    def __init__(self, rows, seed, **done):
        self.rows, self.rng, self.done, self.columns = rows, np.random.default_rng(seed), done, {}

    def __call__(self, node, values):
        self.columns[node] = np.broadcast_to(self.done.get(node, values), self.rows)
        return self.columns[node]

    def normal(self, sd=1.0):
        return self.rng.normal(0, sd, self.rows)

    def coin(self, logit=0.0):
        return (self.rng.random(self.rows) < sigmoid(logit)).astype(int)

    def choice(self, *logits):
        scores = np.stack([each + self.rng.gumbel(size=self.rows) for each in logits])
        return scores.argmax(0)


def simulated(simulate, rows, seed, **done):
    draw = Draw(rows, seed, **done)
    simulate(draw)
    return draw.columns


def true_mean(simulate, **done):
    return simulated(simulate, TRUTH_ROWS, 99, **done)["Y"].mean()


@dataclass(frozen=True)
class Study:
    """Each of `asked` is a row to score. Setting its conditions must equal seeing them.
    `unit` is the outcome's spread, where that is far from 1.
    """

    graph: str
    simulate: Callable
    asked: list = field(default_factory=lambda: [{"X": 0}, {"X": 1}])
    unit: float = 1.0

    def log(self, seed):
        return pd.DataFrame(simulated(self.simulate, ROWS, seed))

    def fit(self, seed):
        return causalrec.parse(self.graph).fit(self.log(seed), trials=1, seed=seed, progress=False)

    def errors(self, seed):
        """The largest error of the compiled model, and that of the means of like rows."""
        truth = np.array([true_mean(self.simulate, **row) for row in self.asked])
        scores = self.fit(seed).predict(pd.DataFrame(self.asked))["score"]
        log = self.log(seed)
        naive = [log["Y"][_is_like(log, row)].mean() for row in self.asked]
        return (np.abs(each - truth).max() / self.unit for each in (scores, naive))


def _is_like(log, row):
    tests = [
        log[k] == v if isinstance(v, str) else (log[k] - v).abs() < 0.2 for k, v in row.items()
    ]
    return np.all(tests, axis=0)
