"""Metrics of top-k lists drawn from the whole catalogue. Items count from 1, and 0 is no item."""

import numpy as np
from numpy.typing import ArrayLike

from causalrec.metrics.arrays import (
    Indices,
    Mask,
    cutoffs,
    discounts,
    finite,
    numbered_as_met,
    run_starts,
)
from causalrec.metrics.measured import SHARE, Measured, ratio
from causalrec.metrics.ranking import mean_share


def catalogue_metrics(
    users: ArrayLike,
    top_items: ArrayLike,
    test_users: ArrayLike,
    test_items: ArrayLike,
    *,
    ks: ArrayLike,
) -> dict[str, Measured]:
    """Means over the test users, where row n of `top_items` is the list of `users[n]`."""
    test_users, test_items = np.asarray(test_users), np.asarray(test_items, dtype=np.intp)
    if not len(test_users):
        return {}
    owners = numbered_as_met(test_users)
    wanted = np.empty(owners.max() + 1, dtype=test_users.dtype)
    wanted[owners] = test_users
    lists = np.asarray(top_items, dtype=np.intp)[_rows_of(wanted, np.asarray(users))]

    # One integer stands for a user-item pair.
    lowest = min(test_items.min(), 0)
    span = max(test_items.max(), lists.max(initial=0)) - lowest + 1
    pairs = np.sort(owners * span + test_items - lowest)
    pairs = pairs[run_starts(pairs)]
    listed = np.arange(len(lists))[:, None] * span + lists - lowest
    found = pairs[np.searchsorted(pairs, listed).clip(max=len(pairs) - 1)]
    hits = (found == listed) & (lists != 0)
    n_positives = np.bincount(pairs // span)

    discount = discounts(np.arange(max(hits.shape[1], n_positives.max())))
    ones = np.ones(len(lists))
    metrics: dict[str, Measured] = {}
    for k in cutoffs(ks):
        top = hits[:, :k]
        n_hits = top.sum(axis=1, dtype=np.float64)
        ideal = np.cumsum(discount)[np.minimum(k, n_positives) - 1]
        metrics[f"hr@{k}"] = mean_share(np.minimum(n_hits, 1), ones)
        metrics[f"precision@{k}"] = mean_share(n_hits, k * ones)
        metrics[f"recall@{k}"] = mean_share(n_hits, n_positives * ones)
        metrics[f"ndcg@{k}"] = mean_share(top @ discount[: top.shape[1]], ideal)
    return metrics


def coverage(top_items: ArrayLike, n_items: int) -> Measured:
    """The share of the `n_items` items that some list holds."""
    lists, counts = _times_listed(top_items, n_items)
    # What leaving a user out would lose: the items that only their list holds.
    losses = (counts == 1)[lists].sum(axis=1) / n_items
    return Measured(float(np.count_nonzero(counts) / n_items), losses - losses.mean(), SHARE)


def gini(top_items: ArrayLike, n_items: int) -> Measured:
    """0 when all items are listed equally often, and near 1 when a few fill every list."""
    lists, counts = _times_listed(top_items, n_items)
    if not counts.any():
        return Measured(0.0, np.zeros(len(lists)), SHARE)
    ordered = np.sort(counts[1:])
    n_rarer = np.searchsorted(ordered, counts, side="left")
    n_commoner = n_items - np.searchsorted(ordered, counts, side="right")
    # The Gini index is the mean of this standing over all the places of all lists.
    standing = (n_rarer - n_commoner) / n_items
    filled = lists != 0
    return ratio((standing[lists] * filled).sum(axis=1), filled.sum(axis=1, dtype=float), SHARE)


def head_items(counts: ArrayLike, share: float = 0.2) -> Mask:
    """The most logged `share` of the items that were logged at all, as nearly as ties allow."""
    counts = finite(counts, "counts")
    levels, sizes = np.unique(counts[counts > 0], return_counts=True)
    if not len(levels):
        return np.zeros(len(counts), dtype=bool)
    n_at_least = np.cumsum(sizes[::-1])[::-1]
    return counts >= levels[np.abs(n_at_least - share * sizes.sum()).argmin()]


def _rows_of(wanted: np.ndarray, users: np.ndarray) -> Indices:
    if not np.isin(wanted, users).all():
        raise ValueError("every test user needs a list, if only an empty one")
    order = np.argsort(users)
    return order[np.searchsorted(users, wanted, sorter=order)]


def _times_listed(top_items: ArrayLike, n_items: int) -> tuple[Indices, Indices]:
    lists = np.asarray(top_items, dtype=np.intp)
    if not len(lists) or lists.max(initial=0) > n_items:
        raise ValueError(f"expected at least one list, of items from 1 to {n_items}")
    counts = np.bincount(lists.ravel(), minlength=n_items + 1)
    counts[0] = 0
    return lists, counts
