"""A step over a sparse graph, which Numba compiles once. Import this late."""

import numpy as np
from numpy.typing import NDArray

from causalrec.layers.row_kernels import Floats, kernel

Indices = NDArray[np.int32]


@kernel
def hop(
    starts: Indices,
    out: Floats,
    base: Floats,
    columns: Indices,
    values: Floats,
    vectors: Floats,
) -> None:
    """`base` plus some rows of a sparse matrix times `vectors`, four entries to each pass."""
    dim = out.shape[1]
    for row in range(len(out)):
        total, n = out[row], starts[row]
        for k in range(dim):
            total[k] = base[row, k]
        while n + 4 <= starts[row + 1]:
            a, b = vectors[columns[n]], vectors[columns[n + 1]]
            c, d = vectors[columns[n + 2]], vectors[columns[n + 3]]
            p, q, r, s = values[n], values[n + 1], values[n + 2], values[n + 3]
            for k in range(dim):
                total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
            n += 4
        for last in range(n, starts[row + 1]):
            a, p = vectors[columns[last]], values[last]
            for k in range(dim):
                total[k] += p * a[k]
