"""The loop of EM over logged pairs, which Numba compiles once. Import this late."""

import numpy as np

from causalrec.layers.kernels import _add, _dot
from causalrec.layers.row_kernels import Floats, Indices, kernel

STEPS = 5


@kernel
def newton_steps(
    starts: Indices,
    steps: Floats,
    gradients: Floats,
    rows: Floats,
    diagonals: Floats,
    met: Indices,
    odds: Floats,
    others: Floats,
    sharpness: float,
) -> None:
    """Add each row's logged pairs to its gradient, and solve for its step by conjugate gradients.

    The gradient and the diagonal curvature come in as if no pair were logged. So a logged pair
    adds a weight of 1, less the posterior that it has already been given.
    """
    dim = steps.shape[1]
    residual, direction, image = np.empty((3, dim), np.float32)
    weights = np.empty(starts[-1] - starts[0], np.float32)
    for n in range(len(steps)):
        first, count = starts[n], starts[n + 1] - starts[n]
        step, gradient, row, diagonal = steps[n], gradients[n], rows[n], diagonals[n]
        for pair in range(count):
            other = others[met[first + pair]]
            mean = _dot(row, other)
            weights[pair] = 1 / (1 + np.exp(odds[first + pair] - sharpness * mean * mean))
            _add(gradient, 1 - weights[pair] * mean, other)
        for k in range(dim):
            step[k], residual[k], direction[k] = 0, gradient[k], gradient[k] / diagonal[k]
        size = _dot(residual, direction)
        for _ in range(STEPS):
            for k in range(dim):
                image[k] = diagonal[k] * direction[k]
            for pair in range(count):
                other = others[met[first + pair]]
                _add(image, weights[pair] * _dot(direction, other), other)
            curvature = _dot(direction, image)
            if not min(size, curvature) > 1e-20:
                break
            _add(step, size / curvature, direction)
            _add(residual, -size / curvature, image)
            for k in range(dim):
                image[k] = residual[k] / diagonal[k]
            size, previous = _dot(residual, image), size
            for k in range(dim):
                direction[k] = image[k] + size / previous * direction[k]
