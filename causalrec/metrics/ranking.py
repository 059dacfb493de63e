"""Metrics of each user's own test rows in order of score, averaged over the orders of ties."""

import numpy as np

from causalrec.metrics.arrays import Floats, Indices, discounts, place_in_run, run_starts, sums_by
from causalrec.metrics.measured import SHARE, Measured, ratio


def ranking_metrics(
    scores: Floats, gains: Floats, users: Indices, ks: list[int], *, graded: bool
) -> dict[str, Measured]:
    """`users` are numbered from 0 without gaps. A row with any gain is a positive."""
    if not ks or not gains.any():
        return {}
    order = _by_user_then_descending(users, scores)
    users, scores, gains = users[order], scores[order], gains[order]
    places = place_in_run(run_starts(users))
    best_gains = gains[_by_user_then_descending(users, gains)]

    tie_starts = run_starts(users, scores)
    ties = np.cumsum(tie_starts) - 1
    tied = np.bincount(ties)[ties]
    tied_positives = sums_by(ties, gains > 0)[ties]
    expected_gains = sums_by(ties, gains)[ties] / tied
    # The chance that a place holds no positive, given that none above it does.
    misses = np.maximum(0, 1 - tied_positives / (tied - place_in_run(tie_starts)))

    total_gains = sums_by(users, gains)
    metrics: dict[str, Measured] = {}
    for k in ks:
        top = np.flatnonzero(places < k)
        owners, discount = users[top], discounts(places[top])
        dcg = sums_by(owners, expected_gains[top] * discount)
        ideal = sums_by(owners, best_gains[top] * discount)
        if not graded:
            hit = 1 - np.multiply.reduceat(misses[top], np.flatnonzero(places[top] == 0))
            hits = sums_by(owners, tied_positives[top] / tied[top])
            counted = (total_gains > 0).astype(np.float64)
            metrics[f"hr@{k}"] = mean_share(hit, counted)
            metrics[f"precision@{k}"] = mean_share(hits, k * counted)
            metrics[f"recall@{k}"] = mean_share(sums_by(owners, expected_gains[top]), total_gains)
        metrics[f"ndcg@{k}"] = mean_share(dcg, ideal)
    return metrics


def mean_share(reached: Floats, possible: Floats) -> Measured:
    """The mean of reached / possible over the users for whom anything is possible."""
    counted = possible > 0
    shares = np.divide(reached, possible, out=np.zeros(len(possible)), where=counted)
    return ratio(shares, counted.astype(np.float64), SHARE)


def _by_user_then_descending(users: Indices, values: Floats) -> Indices:
    # Two plain sorts take a fraction of the time of one lexsort.
    levels, level = np.unique(values, return_inverse=True)
    return np.argsort(users * len(levels) - level)
