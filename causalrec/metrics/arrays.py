"""Checked inputs, and groups of rows without a loop over them."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def finite(values: ArrayLike, what: str, n_rows: int | None = None) -> Floats:
    """One number a row. A column vector is refused, since it would broadcast to a wrong answer."""
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.ndim != 1 or n_rows not in (None, len(numbers)):
        raise ValueError(f"expected one of the {what} for each row, not the shape {numbers.shape}")
    if not np.isfinite(numbers).all():
        raise ValueError(f"the {what} must be finite")
    return numbers


def row_weights(weights: ArrayLike | None, n_rows: int | None) -> Floats:
    numbers = np.ones(n_rows or 0) if weights is None else finite(weights, "weights", n_rows)
    if (numbers < 0).any():
        raise ValueError("the weights must not be negative")
    return numbers


def numbered_as_met(keys: ArrayLike) -> Indices:
    """Numbers the keys by first appearance, so that two models' codes for one user agree."""
    distinct, codes = np.unique(np.asarray(keys), return_inverse=True)
    first_rows = np.full(len(distinct), len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    return first_rows.argsort().argsort()[codes]


def run_starts(*sorted_keys: NDArray[np.generic]) -> Mask:
    """Marks the rows at which any key changes, and the first."""
    starts = np.arange(len(sorted_keys[0])) == 0
    for keys in sorted_keys:
        starts[1:] |= keys[1:] != keys[:-1]
    return starts


def place_in_run(starts: Mask) -> Indices:
    rows = np.arange(len(starts))
    return rows - np.maximum.accumulate(np.where(starts, rows, 0))


def sums_by(groups: Indices, values: ArrayLike, n_groups: int = 0) -> Floats:
    return np.bincount(groups, np.asarray(values, dtype=np.float64), n_groups).astype(np.float64)


def discounts(places: Indices) -> Floats:
    """The DCG discount of places counted from 0."""
    return 1 / np.log2(places + 2)


def cutoffs(ks: ArrayLike) -> list[int]:
    distinct = sorted({int(k) for k in np.ravel(ks)})
    if distinct and distinct[0] < 1:
        raise ValueError(f"k must be at least 1, not {distinct[0]}")
    return distinct
