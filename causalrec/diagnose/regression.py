"""Takes out of some curves whatever other columns explain."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from causalrec.diagnose.columns import CONTROL_KNOTS, Array, Column, centred, crossed

MOST_CURVES = 120
ROWS_PER_CURVE = 10
CELL_ROWS = 4
PRIOR_ROWS = 3


def design(columns: Sequence[Column], rows: int) -> Array:
    """Curves of each column, then products of each two, as far as the rows can bear them."""
    room = min(MOST_CURVES, rows // ROWS_PER_CURVE)
    narrow = [column for column in columns if not column.is_wide]
    knots = CONTROL_KNOTS if len(narrow) * len(CONTROL_KNOTS) < room / 2 else CONTROL_KNOTS[2::2]
    parts = [np.zeros((0, len(columns[0].codes))), *(each.curves(knots) for each in narrow)]
    for first, second in combinations(narrow, 2):
        if sum(map(len, parts)) >= room:
            break
        parts.append(products(first.leading, second.leading))
    return np.vstack(parts)[:room]


def products(first: Array, second: Array) -> Array:
    return (first[:, None] * second).reshape(-1, first.shape[-1])


def whitener(curves: Array, scale: float = 1.0) -> Array:
    """The matrix that makes the curves orthonormal, less directions that are all but empty."""
    sizes, directions = np.linalg.eigh(curves @ curves.T)
    kept = sizes > 1e-7 * scale * curves.shape[1]
    return (directions[:, kept] / np.sqrt(sizes[kept])).T


def predicted(targets: Array, columns: Sequence[Column], learn: Array | slice) -> Array:
    """A quick additive fit on the rows `learn`, for every row. An id adds its shrunken mean."""
    known = targets[:, learn]
    fit = np.zeros_like(targets) + known.mean(1, keepdims=True)
    if not columns:
        return fit
    curves = design(columns, known.shape[1])
    curves -= curves[:, learn].mean(1, keepdims=True)
    whiten = whitener(seen := curves[:, learn])
    fit += (known @ seen.T @ whiten.T @ whiten) @ curves
    for column in (each for each in columns if each.is_wide):
        codes, size = column.codes[learn], len(column.counts)
        weights = np.bincount(codes, minlength=size) + PRIOR_ROWS
        for line, left in zip(fit, known - fit[:, learn], strict=True):
            line += (np.bincount(codes, left, size) / weights)[column.codes]
    return fit


class Controls:
    """Holds columns fixed, in two ways that cover each other's faults.

    Rows are compared only within small cells, which agree on every category and lie close on every
    number. That catches any shape. A regression then removes the slopes that remain inside cells.
    """

    def __init__(self, matched: Sequence[Column], unmatched: Sequence[Column], usable: Array):
        numbers = [each for each in matched if each.is_continuous]
        rows = np.flatnonzero(usable)
        strata = crossed([each.codes[rows] for each in matched if each not in numbers], len(rows))
        order = np.lexsort((_zigzag(numbers, rows), strata))
        rows, strata = rows[order], strata[order]
        sizes = np.bincount(strata)[strata]
        self.rows, strata, sizes = (each[sizes > 1] for each in (rows, strata, sizes))
        places = np.arange(len(strata)) - np.searchsorted(strata, strata)
        starts = places == 0
        if numbers:
            starts |= (places % CELL_ROWS == 0) & (sizes - places > 1)
        self.cells = starts.cumsum() - 1
        self._starts = np.flatnonzero(starts)
        self.sizes = np.bincount(self.cells)

        self.is_exact = not (numbers or unmatched)
        self._basis = np.zeros((0, len(self.rows)))
        if not self.is_exact and len(self.rows):
            curves = self._within(design([*matched, *unmatched], len(self.rows) - len(self.sizes)))
            self._basis = whitener(curves) @ curves
        self.free_rows = len(self.rows) - len(self.sizes) - len(self._basis)

    def residuals(self, curves: Array) -> Array:
        """For `rows`, in that order."""
        left = self._within(curves)
        return left - (left @ self._basis.T) @ self._basis if len(self._basis) else left

    def on_rows(self, curves: Array) -> Array:
        return centred(curves.take(self.rows, -1))

    def _within(self, curves: Array) -> Array:
        curves = curves.take(self.rows, -1)
        means = np.add.reduceat(curves, self._starts, -1) / self.sizes
        return curves - np.repeat(means, self.sizes, -1)


def _zigzag(numbers: Sequence[Column], rows: Array) -> Array:
    """A key that sorts near points near each other: the digits of their ranks, interleaved."""
    if len(numbers) == 1:
        return numbers[0].codes[rows]
    key = np.zeros(len(rows), np.int64)
    bits = max(1, 20 // max(1, len(numbers)))
    grid = [(each.ranks[rows] * 2**bits).astype(np.int64) for each in numbers]
    for bit in reversed(range(bits)):
        for axis in grid:
            key = (key << 1) | ((axis >> bit) & 1)
    return key
