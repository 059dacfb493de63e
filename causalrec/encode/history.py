"""Counting what each user or item met in the log."""

import numpy as np

from causalrec.encode.inputs import Period
from causalrec.encode.values import Array, Bags, Encoded

LONGEST_HISTORY = 128


def count_events(owners: Array, size: int, met: Encoded) -> Bags:
    """For each owner code, its most frequent values and their counts. Tags split an event."""
    counts: Array
    if isinstance(met, Bags):
        met = met.compact()
        pairs = _paired(np.repeat(owners, met.lengths), met.slots)
        pairs, places = np.unique(pairs, return_inverse=True)
        counts = np.bincount(places, met.weights).astype(np.float32)
    else:
        pairs, counts = np.unique(_paired(owners, met), return_counts=True)
    owners, slots = pairs >> 32, pairs & 0xFFFFFFFF
    kept = _most_frequent(owners, slots, counts)
    return Bags.packed(np.bincount(owners[kept], minlength=size), slots[kept], counts[kept])


def period_of(column: str, owners: Array, size: int, times: Array, part: int, of: int) -> Period:
    """Cuts each owner's events into equal parts in time. Events at one time stay together."""
    order = np.lexsort((times, owners))
    owners, times = owners[order], times[order]
    places = np.arange(len(order))
    is_new_moment = np.append(True, (owners[1:] != owners[:-1]) | (times[1:] != times[:-1]))
    earlier = np.maximum.accumulate(places * is_new_moment) - np.searchsorted(owners, owners)
    inside = earlier * of // np.bincount(owners)[owners] == part - 1
    first, last = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(first, owners[inside], times[inside])
    np.maximum.at(last, owners[inside], times[inside])
    return Period(column, first, last)


def within(period: Period, owners: Array, times: Array) -> Array:
    return (period.first[owners] <= times) & (times <= period.last[owners])


def _paired(owners: Array, slots: Array) -> Array:
    return owners.astype(np.int64) << 32 | slots


def _most_frequent(owners: Array, slots: Array, counts: Array) -> Array:
    """Which pairs to keep. Breaking ties by id would give all long histories the same low ids."""
    kept = np.ones(len(owners), bool)
    long = np.flatnonzero(np.bincount(owners)[owners] > LONGEST_HISTORY)
    owners = owners[long]
    # Ranks among logged codes do not move when other tables bring more ids.
    lottery = _scrambled(_paired(_ranks(owners), _ranks(slots[long])))
    rarity = _ranks_from_top(counts[long])
    order = np.argsort(rarity << 32 | (lottery >> 32).astype(np.int64), kind="stable")
    order = order[np.argsort(owners[order], kind="stable")]
    places = np.arange(len(long)) - np.searchsorted(owners, owners)
    kept[long[order[places >= LONGEST_HISTORY]]] = False
    return kept


def _ranks(codes: Array) -> Array:
    return np.cumsum(np.bincount(codes) > 0)[codes]


def _ranks_from_top(counts: Array) -> Array:
    distinct = np.unique(counts)
    return len(distinct) - np.searchsorted(distinct, counts)


def _scrambled(keys: Array) -> Array:
    """SplitMix64's finaliser: a fixed order that looks random."""
    keys = keys.astype(np.uint64)
    keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> 31
