"""Cuts numbers or words into a few named groups."""

from collections.abc import Sequence

import numpy as np

from causalrec.encode.statistics import Bins
from causalrec.encode.values import NOWHERE, Words
from causalrec.metrics.arrays import Floats, Indices

Span = tuple[float, float]
QUANTILES, MOST_GROUPS = 5, 8


def popularity_groups(counts: Indices) -> tuple[list[str], Indices]:
    names, of_known = quantile_groups(counts[1:].astype(float))
    return names, np.concatenate([[0], of_known])


def quantile_groups(values: Floats, count: int = QUANTILES) -> tuple[list[str], Indices]:
    """Groups of about equal size, named by their least and greatest value."""
    bounds, (places,) = ranges([values], count)
    return spans(bounds), places


def ranges(values: Sequence[Floats], count: int | None) -> tuple[list[Span], list[Indices]]:
    """Without a `count`, a few distinct values each get a group of their own."""
    known = values[0][~np.isnan(values[0])]
    levels = np.unique(known)
    is_few = count is None and len(levels) <= MOST_GROUPS
    bins = Bins(levels[:-1]) if is_few else Bins.learn(known, count or QUANTILES)
    ends = np.searchsorted(levels, bins.edges, side="right")
    bounds = [(part[0], part[-1]) for part in np.split(levels, ends) if len(part)]
    return bounds, [np.where(np.isnan(each), NOWHERE, bins.place(each)) for each in values]


def commonest(first: Words, values: Sequence[Words]) -> tuple[list[str], list[Indices]]:
    sizes = np.bincount(first.codes[first.codes != NOWHERE], minlength=len(first.labels))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    kept = first.labels.take(order[: MOST_GROUPS - (len(order) > MOST_GROUPS)])
    places = [
        np.where(each.codes == NOWHERE, NOWHERE, (each.codes_in(kept) - 1) % (len(kept) + 1))
        for each in values
    ]
    has_others = any((each == len(kept)).any() for each in places)
    return kept.to_pylist() + ["(others)"] * has_others, places


def spans(bounds: Sequence[Span]) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in (3, 6, 17):
        ends = [dict.fromkeys(_figure(each, digits) for each in pair) for pair in bounds]
        names = [(" to " if min(bounds)[0] < 0 else "–").join(pair) for pair in ends]
        if len(set(names)) == len(names):
            break
    return names


def dates(bounds: Sequence[Span]) -> list[str]:
    """When each group starts, to the day if that tells them apart."""
    starts = np.array([start for start, _ in bounds]).astype("datetime64[s]")
    is_daily = len(np.unique(starts.astype("datetime64[D]"))) == len(starts)
    texts = np.datetime_as_string(starts, unit="D" if is_daily else "m")
    return [str(each).replace("T", " ") for each in texts]


def _figure(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
