"""ExpoMF with a rate for each item: by exact solves for each user and item, and by our layer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import expit, logit

from timing.sides.clock import Curve, timed
from timing.sides.factors import Clicks
from timing.sides.quality import recall

DIM, L2, BLOCK = 64, 1.0, 500
LOG_PEAK = -0.5 * float(np.log(2 * np.pi))
Matrix = scipy.sparse.csr_matrix
State = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The users' factors, the items' factors, and the logit of each item's rate."""


def direct(iterations: int) -> Curve:
    log = Clicks.read().matrix
    transposed, (users, items, rates) = log.T.tocsr(), _start(log)

    def iterate() -> State:
        _solve(log, users, items, np.broadcast_to(rates, log.shape))
        _solve(transposed, items, users, np.broadcast_to(rates[:, None], transposed.shape))
        gates = np.broadcast_to(rates, log.shape)
        seen = sum(_posterior(log[b], users[b], items, gates[b]).sum(0) for b in _blocks(log))
        rates[:] = logit(np.clip(seen / len(users), 1e-6, 1 - 1e-6))
        return users, items, rates

    return _curve(log, iterate, iterations, np.inf)


def ours(goal: float, iterations: int) -> Curve:
    log = Clicks.read().matrix
    return _curve(log, _our_iteration(log), iterations, goal)


def exact_or_sampled(iterations: int, is_sampled: bool) -> dict[str, Any]:
    from causalrec.layers import em_sides

    em_sides.MOST_EXACT_PAIRS = 0 if is_sampled else 2**62
    log, test = Clicks.read(), pd.read_csv("test.csv")
    iterate = _our_iteration(log.matrix)
    seconds, states = timed(lambda: [iterate() for _ in range(iterations)])
    users, items, rates = states[-1]
    return {
        "iteration": seconds / iterations,
        "likelihood": _likelihood(log.matrix, users, items, rates) / log.matrix.nnz,
        "recall": recall(log.lists(users, items, test), test),
        "rates": expit(rates).tolist(),
    }


def _our_iteration(log: Matrix) -> Callable[[], State]:
    """It includes the objective, which training reads after each iteration."""
    import torch

    from causalrec import layers

    sizes = [size + 1 for size in log.shape]
    codes = (torch.tensor(each).long() + 1 for each in log.nonzero())
    pairs = layers.Interactions.of_pairs(*codes, *sizes)
    users, items = (layers.Embedding(size, DIM) for size in sizes)
    rates = layers.Bias(sizes[1])
    state = tuple(each.weight.detach().numpy()[1:].squeeze() for each in (users, items, rates))
    factors = layers.GatedFactors(pairs, users, items, lambda _, i: rates(i), sd=1.0, l2=L2)
    factors.update_items()  # so that loading the kernel is left out
    for table, start in zip(state, _start(log), strict=True):
        table[:] = start

    def iterate() -> State:
        factors.update_users()
        factors.update_items()
        factors.update_rates(rates, by_item=True)
        factors.objective()
        return state

    return iterate


def _start(log: Matrix) -> State:
    rng = np.random.default_rng(0)
    users, items = (0.1 * rng.standard_normal((size, DIM), np.float32) for size in log.shape)
    return users, items, logit((log.getnnz(0) + 0.5) / (len(users) + 1)).astype(np.float32)


def _curve(log: Matrix, iterate: Callable[[], State], iterations: int, goal: float) -> Curve:
    curve, total = [], 0.0
    while len(curve) < iterations and not (curve and curve[-1][1] >= goal):
        seconds, state = timed(iterate)
        total += seconds
        curve.append((total, _likelihood(log, *state) / log.nnz))
    return curve


def _blocks(log: Matrix) -> list[slice]:
    return [slice(first, first + BLOCK) for first in range(0, log.shape[0], BLOCK)]


def _posterior(log: Matrix, own: np.ndarray, other: np.ndarray, gates: np.ndarray) -> np.ndarray:
    chance = expit(gates + LOG_PEAK - 0.5 * (own @ other.T) ** 2)
    chance[log.nonzero()] = 1
    return chance


def _solve(log: Matrix, own: np.ndarray, other: np.ndarray, gates: np.ndarray) -> None:
    ridge = L2 * np.eye(DIM, dtype=np.float32)
    for block in _blocks(log):
        chances, targets = (
            _posterior(log[block], own[block], other, gates[block]),
            log[block] @ other,
        )
        for row, (chance, target) in enumerate(zip(chances, targets, strict=True), block.start):
            own[row] = np.linalg.solve((other.T * chance) @ other + ridge, target)


def _likelihood(log: Matrix, users: np.ndarray, items: np.ndarray, rates: np.ndarray) -> float:
    """Of all pairs with the gate summed out, less the penalty."""
    total = -len(users) * np.logaddexp(0, rates.astype(float)).sum()
    for block in _blocks(log):
        errors, logged = users[block] @ items.T, log[block].nonzero()
        errors[logged] -= 1
        odds = rates + LOG_PEAK - 0.5 * errors**2
        ratio = np.log1p(np.exp(odds))
        ratio[logged] = odds[logged]
        total += ratio.sum(dtype=float)
    return float(
        total - 0.5 * L2 * sum(np.square(each, dtype=float).sum() for each in (users, items))
    )
