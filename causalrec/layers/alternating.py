"""Alternating least squares for a factorisation of all pairs, which are 1 if logged and else 0."""

import math
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from causalrec.layers.interactions import Interactions
from causalrec.layers.lookups import Embedding

ROWS_IN_A_TASK = 4096


@torch.no_grad()
def alternate(
    log: Interactions,
    users: Embedding,
    items: Embedding,
    l2: float,
    *,
    per_row: float,
    per_pair: float,
    unlogged: float,
) -> float:
    """Solve for the users, then for the items, and give the penalised loss.

    A logged pair weighs `per_pair`, plus `per_row` for each of its rows.
    """
    users.weight[0] = items.weight[0] = 0  # code 0 stands for nobody, and is in no pair
    weights = per_row, per_pair, unlogged, l2
    LeastSquares(items.weight, *weights).solve(log, users.weight)
    loss = LeastSquares(users.weight, *weights).solve(log.transposed, items.weight)
    return loss + 0.5 * l2 * float(users.weight.square().sum())


class LeastSquares:
    """The problem of one side's rows, while the `other` side stays as it is."""

    def __init__(
        self, other: Tensor, per_row: float, per_pair: float, unlogged: float, l2: float
    ) -> None:
        # In these coordinates, the part of the problem that all rows share is the identity. That
        # spares a matrix product for each step, and makes the steps converge much sooner.
        shared = unlogged * (other.T @ other).double()
        shared.diagonal().add_(max(l2, 1e-6) + 1e-7 * float(shared.trace()))
        root = torch.linalg.cholesky(shared)
        self._root, self._inverse = root.float(), torch.linalg.inv(root).float()
        self._known = (other @ self._inverse.T).cpu().numpy()
        self._weights = per_row, per_pair, unlogged

    def solve(self, log: Interactions, own: Tensor) -> float:
        """Moves the rows of `own` from the second on, and gives their loss."""
        from causalrec.layers.kernels import conjugate_steps

        solution = (own @ self._root).cpu().numpy()
        starts, met, counts = (each.cpu().numpy() for each in (log.starts, log.items, log.counts))

        def task(first: int) -> float:
            last = min(first + ROWS_IN_A_TASK, len(solution))
            return conjugate_steps(
                solution, self._known, starts, met, counts, *self._weights, first, last
            )

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            loss = math.fsum(pool.map(task, range(1, len(solution), ROWS_IN_A_TASK)))
        own.copy_(torch.from_numpy(solution).to(own) @ self._inverse)
        return loss
