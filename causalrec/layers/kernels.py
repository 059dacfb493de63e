"""Loops that Numba compiles, once, into its cache. Import this late: Numba is slow to load."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

STEPS = 2
Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


@numba.njit(nogil=True, fastmath=True, cache=True)
def conjugate_steps(
    solution: Floats,
    known: Floats,
    starts: Indices,
    met: Indices,
    counts: Floats,
    per_row: float,
    per_pair: float,
    unlogged: float,
    first: int,
    last: int,
) -> float:
    """For each row x, lower |x|^2 / 2 + the sum over its pairs of w (x.q - 1)^2 / 2 - unlogged
    (x.q)^2 / 2. Gives the total of what is left.
    """
    dim = solution.shape[1]
    residual, direction, image = np.empty((3, dim), np.float32)
    total = 0.0
    for row in range(first, last):
        x = solution[row]
        loss = 0.5 * _dot(x, x)
        for k in range(dim):
            residual[k] = -x[k]
        for pair in range(starts[row], starts[row + 1]):
            q, weight = known[met[pair]], per_row * counts[pair] + per_pair
            score = _dot(x, q)
            loss += 0.5 * (weight * (score - 1) ** 2 - unlogged * score**2)
            _add(residual, weight - (weight - unlogged) * score, q)
        size = _dot(residual, residual)
        for k in range(dim):
            direction[k] = residual[k]
        for _ in range(STEPS):
            if size < 1e-20:
                break
            for k in range(dim):
                image[k] = direction[k]
            for pair in range(starts[row], starts[row + 1]):
                q, weight = known[met[pair]], per_row * counts[pair] + per_pair
                _add(image, (weight - unlogged) * _dot(direction, q), q)
            length = size / _dot(direction, image)
            loss -= 0.5 * length * size
            _add(x, length, direction)
            _add(residual, -length, image)
            size, previous = _dot(residual, residual), size
            for k in range(dim):
                direction[k] = residual[k] + size / previous * direction[k]
        total += loss
    return total


@numba.njit(fastmath=True, inline="always")
def _dot(left: Floats, right: Floats) -> Any:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@numba.njit(fastmath=True, inline="always")
def _add(target: Floats, scale: float, vector: Floats) -> None:
    single = np.float32(scale)
    for k in range(len(target)):
        target[k] += single * vector[k]
