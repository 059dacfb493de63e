"""How often the Pyro back end's 90% intervals hold the truth, over seeded small studies.

    python benchmarks/intervals.py [--studies 200] [--first-seed 0]

Each study draws its own effect sizes and rows, is fitted with default mechanisms, and is asked one
question. Its truth comes from intervening on its simulator.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import causalrec

SIZES = (500, 1000, 2000)
TRUTH_ROWS = 400_000


class World:
    """One study's simulator. A node that is set takes that value in place of its own."""

    def __init__(self, seed: int, rows: int, **done: object) -> None:
        self.a, self.b, self.c = np.random.default_rng([seed, 0]).uniform(0.5, 1.5, 3)
        self.rng, self.rows, self.done = np.random.default_rng([seed, rows]), rows, done
        self.columns: dict[str, np.ndarray] = {}

    def __call__(self, node: str, values: np.ndarray) -> np.ndarray:
        self.columns[node] = np.broadcast_to(self.done.get(node, values), self.rows)
        return self.columns[node]

    def normal(self, sd: float = 1.0) -> np.ndarray:
        return self.rng.normal(0, sd, self.rows)

    def coin(self, logit: np.ndarray | float = 0.0) -> np.ndarray:
        return (self.rng.random(self.rows) < expit(logit)).astype(int)


@dataclass(frozen=True)
class Kind:
    """The query is asked at X = 1. It is the mean of Y there, or an effect against X = 0."""

    graph: str
    query: str
    simulate: Callable[[World], None]

    def columns(self, seed: int, rows: int, **done: object) -> dict[str, np.ndarray]:
        world = World(seed, rows, **done)
        self.simulate(world)
        return world.columns

    def truth(self, seed: int) -> float:
        treated, control = (self.columns(seed, TRUTH_ROWS, X=x) for x in (1, 0))
        if self.query == DIRECT:
            treated = self.columns(seed, TRUTH_ROWS, X=1, M=control["M"])
        return float(treated["Y"].mean() - (0 if self.query == MEAN else control["Y"].mean()))


def binary_confounder(w: World) -> None:
    c = w("C", w.coin())
    x = w("X", w.coin(w.a * (2 * c - 1)))
    w("Y", w.coin(w.b * x + 2 * w.c * c - x * c - 1))


def curved_confounder(w: World) -> None:
    c = w("C", w.normal())
    x = w("X", w.coin(w.a * c))
    w("Y", w.coin(w.b * x + w.c * c + np.sin(2 * c) - 0.5))


def strong_confounder(w: World) -> None:
    """Little noise, so that most of the doubt is about the confounder's own average."""
    c = w("C", w.normal())
    x = w("X", w.coin(w.a * c))
    w("Y", 50 + 10 * (w.b * x + w.c * c * (1 + x) + w.normal(0.3)))


def dose(w: World) -> None:
    c = w("C", w.normal())
    x = w("X", 0.5 * w.a * c + w.normal())
    w("Y", np.tanh(w.b * x) + w.c * c + w.normal(0.7))


def binary_front_door(w: World) -> None:
    h = w.normal()
    x = w("X", w.coin(1.5 * w.a * h))
    m = w("M", w.coin(w.b * (2 * x - 1)))
    w("Y", w.coin(1.5 * w.c * m + 1.5 * h - 1))


def continuous_front_door(w: World) -> None:
    h = w.normal()
    x = w("X", w.coin(1.5 * w.a * h))
    m = w("M", w.b * x + w.normal())
    w("Y", w.coin(w.c * m + 1.5 * h - 1))


def mediation(w: World) -> None:
    c = w("C", w.normal())
    x = w("X", w.coin(w.a * c))
    m = w("M", w.coin(1.5 * w.b * x + c - 1))
    w("Y", w.coin(0.5 * w.c * x + 0.6 * m + x * m + c - 1))


def napkin(w: World) -> None:
    first, second = w.normal(), w.normal()
    root = w("W", w.coin(2 * first + 2 * second))
    z = w("Z", w.coin(w.a * (2 * root - 1)))
    x = w("X", w.coin(w.b * (2 * z - 1) + first))
    w("Y", w.coin(w.c * x + 2 * second - 0.5))


MEAN, TOTAL, DIRECT = "E[Y | do(X)]", "TE(X -> Y)", "NDE(X -> Y)"
BACKDOOR = "observed C, X; outcome Y; C -> X, Y; X -> Y"
FRONTDOOR = "observed X, M; outcome Y; X <-> Y; X -> M -> Y"
MEDIATION = "observed C, X, M; outcome Y; C -> X, M, Y; X -> M -> Y; X -> Y"
NAPKIN = "observed W, Z, X; outcome Y; W -> Z -> X -> Y; X <-> W <-> Y"
KINDS = (
    Kind(BACKDOOR, TOTAL, binary_confounder),
    Kind(BACKDOOR, TOTAL, curved_confounder),
    Kind(BACKDOOR, MEAN, strong_confounder),
    Kind(BACKDOOR, MEAN, dose),
    Kind(FRONTDOOR, MEAN, binary_front_door),
    Kind(FRONTDOOR, TOTAL, continuous_front_door),
    Kind(MEDIATION, DIRECT, mediation),
    Kind(NAPKIN, MEAN, napkin),
)


def study(seed: int) -> dict[str, object]:
    kind, rows = KINDS[seed % len(KINDS)], SIZES[seed % len(SIZES)]
    graph = causalrec.parse(f"{kind.graph}; serve {kind.query}")
    log = pd.DataFrame(kind.columns(seed, rows))
    with warnings.catch_warnings(action="ignore"):
        model = graph.fit(log, trials=1, seed=seed, backend="pyro", progress=False)
    answer, truth = model.predict(pd.DataFrame({"X": [1]})).iloc[0], kind.truth(seed)
    return {
        "kind": kind.simulate.__name__,
        "covered": bool(answer["low"] <= truth <= answer["high"]),
        "width": answer["high"] - answer["low"],
        # In standard deviations of the posterior, so a calibrated one gives errors of spread 1.
        "error": (answer["score"] - truth) / (answer["high"] - answer["low"]) * 2 * 1.645,
    }


def table_coverage(users: int = 400, items: int = 100, rows: int = 12_000) -> float:
    """The share of pairs whose true chance is in its interval, for a planted factorisation."""
    rng = np.random.default_rng(0)
    tastes, traits = rng.normal(0, 0.8, (users, 4)), rng.normal(0, 0.8, (items, 4))
    chances = expit(tastes @ traits.T + rng.normal(0, 0.7, items))
    u, i = np.divmod(rng.permutation(users * items), items)
    pairs = pd.DataFrame({"U": u, "I": i, "Y": (rng.random(len(u)) < chances[u, i]).astype(int)})
    graph = causalrec.parse("user U; item I; outcome Y; U, I -> Y; serve E[Y | U, I]")
    with warnings.catch_warnings(action="ignore"):
        model = graph.fit(pairs[:rows], backend="pyro", progress=False)
    answers, truth = model.predict(pairs[rows:]), chances[u, i][rows:]
    return float(((answers["low"] <= truth) & (truth <= answers["high"])).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    started = time.process_time()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    results = pd.DataFrame(map(study, seeds))
    summary = results.groupby("kind", sort=False).agg(
        studies=("covered", "size"),
        covered=("covered", "sum"),
        width=("width", "mean"),
        mean_error=("error", "mean"),
        error_spread=("error", "std"),
    )
    print(summary.round(3).to_string())
    print(f"coverage {results['covered'].mean():.1%} of {len(results)} studies", end=", ")
    print(f"in {time.process_time() - started:.0f} s of CPU time")
    print(f"embedding tables: {table_coverage():.1%} of unlogged pairs")


if __name__ == "__main__":
    main()
