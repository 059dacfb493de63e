"""Metrics of scored test rows."""

import numpy as np
from numpy.typing import ArrayLike

from causalrec.metrics.arrays import Floats, cutoffs, finite, numbered_as_met, row_weights
from causalrec.metrics.concordance import auc_influence, positives
from causalrec.metrics.measured import NOT_NEGATIVE, SHARE, Measured, ratio
from causalrec.metrics.ranking import ranking_metrics

# Single precision rounds a confident probability to 1, and one such miss must not cost infinity.
_LEAST_PROBABILITY = 1e-7


def row_metrics(
    scores: ArrayLike,
    labels: ArrayLike,
    users: ArrayLike | None,
    *,
    ks: ArrayLike,
    weights: ArrayLike | None = None,
    probabilities: bool,
    on_label_scale: bool,
) -> dict[str, Measured]:
    """Every metric that these labels and this kind of score define."""
    scores = finite(scores, "scores")
    labels = finite(labels, "labels", len(scores))
    weights = row_weights(weights, len(scores))
    groups = None if users is None else numbered_as_met(users)
    if not weights.any():
        return {}

    metrics: dict[str, Measured] = {}
    losses: dict[str, Floats] = {}
    positive = positives(labels, weights)
    if positive is not None:
        influence = auc_influence(scores, labels, weights)
        metrics["auc"] = ratio(influence, np.ones(len(scores)), SHARE, groups)
        if probabilities:
            likelihoods = np.where(positive, scores, 1 - scores)
            losses["nll"] = -np.log(np.clip(likelihoods, _LEAST_PROBABILITY, 1))
    if on_label_scale:
        losses |= {"mse": np.square(scores - labels), "mae": np.abs(scores - labels)}
    for name, loss in losses.items():
        metrics[name] = ratio(weights * loss, weights, NOT_NEGATIVE, groups)

    # Where all labels are alike, every order is perfect and the metric says nothing.
    if groups is not None and np.ptp(labels[weights > 0]) > 0:
        gains = labels - min(0, labels.min()) if positive is None else positive
        graded = positive is None
        metrics |= ranking_metrics(scores, gains * weights, groups, cutoffs(ks), graded=graded)
    return metrics
