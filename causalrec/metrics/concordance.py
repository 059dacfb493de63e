"""AUC: how often a positive row outscores a negative one, with a tie counting half."""

import numpy as np
from numpy.typing import ArrayLike

from causalrec.metrics.arrays import Floats, Mask, finite, row_weights, sums_by


def auc(scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> float:
    return float(np.clip(auc_influence(scores, labels, weights).mean(), 0, 1))


def auc_influence(scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """A number for each row, whose mean is the AUC.

    Its standard error as a mean is DeLong's, and so is that of its difference between two models.
    """
    scores = finite(scores, "scores")
    weights = row_weights(weights, len(scores))
    positive = positives(finite(labels, "labels", len(scores)), weights)
    if positive is None:
        raise ValueError("AUC needs labels that take exactly two values")

    shares = weights / np.where(positive, weights[positive].sum(), weights[~positive].sum())
    _, levels = np.unique(scores, return_inverse=True)
    negatives_below = _below(sums_by(levels, shares * ~positive))
    positives_above = 1 - _below(sums_by(levels, shares * positive))
    concordant = np.where(positive, negatives_below[levels], positives_above[levels])
    value = np.sum(shares * concordant, where=positive)
    return value + len(scores) * shares * (concordant - value)


def positives(labels: Floats, weights: Floats) -> Mask | None:
    """The rows with the higher label, or None unless the rows that count have exactly two."""
    counted = labels[weights > 0]
    if not len(counted):
        return None
    low, high = counted.min(), counted.max()
    return labels == high if low < high and np.isin(counted, (low, high)).all() else None


def _below(mass_by_level: Floats) -> Floats:
    return np.cumsum(mass_by_level) - mass_by_level / 2
