"""Finding the values that follow from a user or an item, and keeping one for each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalrec.encode.values import (
    NOWHERE,
    Array,
    Bags,
    Encoded,
    pick,
    pick_among,
    same,
    some_row_of_each,
)
from causalrec.schema import Owner

_LEAST_EVIDENCE = 4
"""How many rows would break constancy if it were luck. Luck then passes about once in fifty."""


class Sightings(NamedTuple):
    """Values, with the profile row that each belongs to and whether it is empty."""

    places: Array
    values: Encoded
    empty: Array


def last_values(blank: Encoded, size: int, sightings: Sequence[Sightings]) -> Encoded:
    """Each place's last value that is not empty, else its last, else `blank`."""
    total = 1 + sum(len(each.places) for each in sightings)
    best, start = np.zeros(size, np.int64), 1
    for places, _, empty in sightings:
        np.maximum.at(best, places, start + np.arange(len(places)) + total * ~empty)
        start += len(places)
    return pick_among([blank, *(each.values for each in sightings)], best % total)


def constant_within(values: Encoded, codes: Mapping[Owner, Array]) -> Owner | None:
    """The owner whose ids fix the value, if they repeat often enough to show that."""
    for owner in sorted(codes):  # the item first
        events = np.bincount(codes[owner])
        rows = some_row_of_each(codes[owner], len(events))
        if same(values, pick(values, rows[codes[owner]])):
            logged = rows != NOWHERE
            if _evidence(pick(values, rows[logged]), events[logged]) >= _LEAST_EVIDENCE:
                return owner
    return None


def _evidence(values: Encoded, events: Array) -> float:
    """The repeats of an id that would have shown another value, had values been shuffled."""
    if isinstance(values, Bags):
        bags = values.compact()
        values = np.bincount(
            np.repeat(np.arange(len(bags)), bags.lengths), np.sqrt(bags.slots + 2), len(bags)
        )
    levels = np.unique(values.reshape(len(values), -1).sum(axis=1), return_inverse=True)[1]
    shares = np.bincount(levels, events) / events.sum()
    chance_to_differ = 1 - (shares**2).sum() if len(shares) > 1 else 1
    return float((events - 1).sum() * chance_to_differ)
