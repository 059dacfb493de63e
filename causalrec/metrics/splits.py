"""Ways to hold rows back. Each returns ascending training and held row numbers.

The held side is empty where no row may be taken; the training side never is.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from causalrec.metrics.arrays import Indices, Mask, finite, place_in_run, run_starts, sums_by

Split: TypeAlias = tuple[Indices, Indices]


@dataclass(frozen=True)
class _Pairs:
    """The distinct user-item pairs in a seeded order. A pair's rows are never parted."""

    users: Indices
    items: Indices
    of_row: Indices

    @classmethod
    def shuffled(cls, users: ArrayLike, items: ArrayLike, random: np.random.Generator) -> "_Pairs":
        _, user = np.unique(np.asarray(users), return_inverse=True)
        catalogue, item = np.unique(np.asarray(items), return_inverse=True)
        keys, pair = np.unique(user * len(catalogue) + item, return_inverse=True)
        places = random.permutation(len(keys))
        shuffled = np.empty_like(keys)
        shuffled[places] = keys
        return cls(shuffled // len(catalogue), shuffled % len(catalogue), places[pair])


def random_split(n: int, share: float, seed: int) -> Split:
    _check(share)
    return _sides(np.random.default_rng(seed).permutation(n) < _n_held(n, share))


def temporal_split(times: ArrayLike, share: float) -> Split:
    """Holds the latest rows. Rows with one time stay together, so the share is approximate."""
    _check(share)
    times = finite(times, "times")
    moments, sizes = np.unique(times, return_counts=True)
    if len(moments) < 2:
        return _sides(np.zeros(len(times), dtype=bool))
    n_later = len(times) - np.cumsum(sizes[:-1])
    return _sides(times > moments[np.abs(n_later - share * len(times)).argmin()])


def per_user_split(
    users: ArrayLike, share: float, seed: int, *, items: ArrayLike | None = None
) -> Split:
    """Holds that share of each user's items, never all. Without `items`, each row is its own."""
    _check(share)
    random = np.random.default_rng(seed)
    pairs = _Pairs.shuffled(users, np.arange(np.size(users)) if items is None else items, random)
    sizes = np.bincount(pairs.users)
    # Rounded at random, or users with few rows would never be held.
    quotas = np.minimum(np.floor(share * sizes + random.random(len(sizes))), sizes - 1)
    held = _running_totals(pairs.users, np.ones_like(pairs.users)) <= quotas[pairs.users]
    return _sides(held[pairs.of_row])


def balanced_split(users: ArrayLike, items: ArrayLike, share: float, seed: int) -> Split:
    """Holds about as many rows of each item: never over half of its rows, nor a user's last."""
    _check(share)
    pairs = _Pairs.shuffled(users, items, np.random.default_rng(seed))
    sizes = np.bincount(pairs.of_row)
    limits = sums_by(pairs.items, sizes)[pairs.items] / 2
    is_users_last = _running_totals(pairs.users, sizes) == sums_by(pairs.users, sizes)[pairs.users]
    free = np.flatnonzero(~is_users_last & (sizes <= limits))

    # Every item gives its first row before any gives its second, and so on.
    depths = _running_totals(pairs.items[free], sizes[free])
    allowed = depths <= limits[free]
    queue = free[allowed][np.argsort(depths[allowed], kind="stable")]
    taken_before = np.cumsum(sizes[queue]) - sizes[queue]
    held = np.zeros(len(sizes), dtype=bool)
    held[queue[taken_before < _n_held(len(pairs.of_row), share)]] = True
    return _sides(held[pairs.of_row])


def _running_totals(groups: Indices, sizes: Indices) -> Indices:
    """For each entry, its size plus those of the entries of its group before it."""
    order = np.argsort(groups * len(groups) + np.arange(len(groups)))
    totals = np.cumsum(sizes[order])
    group_starts = np.arange(len(order)) - place_in_run(run_starts(groups[order]))
    running = np.empty_like(totals)
    running[order] = totals - (totals - sizes[order])[group_starts]
    return running


def _n_held(n_rows: int, share: float) -> int:
    return min(max(1, round(share * n_rows)), n_rows - 1)


def _check(share: float) -> None:
    if not 0 < share < 1:
        raise ValueError(f"the held share must lie between 0 and 1, not {share}")


def _sides(held: Mask) -> Split:
    return np.flatnonzero(~held), np.flatnonzero(held)
