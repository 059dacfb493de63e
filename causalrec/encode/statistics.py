"""What derived columns remember of the log."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from causalrec.encode.values import NOWHERE, Array, Words


@dataclass(frozen=True, eq=False)
class Bins:
    """Bins of equally many values. A value on an edge falls below it, so ties stay together.

    Where there are bins enough, each distinct value has its own.
    """

    edges: Array

    @staticmethod
    def learn(values: Array, count: int) -> Bins:
        ordered = np.sort(values[~np.isnan(values)])
        if not len(ordered):
            return Bins(ordered)
        if len(distinct := np.unique(ordered)) <= count:
            return Bins(distinct[:-1])
        edges = np.unique(ordered[(np.arange(1, count) * len(ordered) - 1) // count])
        return Bins(edges[edges < ordered[-1]])

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def place(self, values: Array) -> Array:
        """Each value's bin, from 0. A gap falls in the last."""
        return np.searchsorted(self.edges, values)

    def words(self, values: Array) -> Words:
        codes = np.where(np.isnan(values), NOWHERE, self.place(values))
        return Words(codes, pa.array(self._labels()))

    def _labels(self) -> list[str]:
        if not len(self.edges):
            return ["all"]
        for digits in (6, 12, 17):
            edges = [f"{edge:.{digits}g}" for edge in self.edges]
            if len(set(edges)) == len(edges):
                break
        between = (f"{low} to {high}" for low, high in pairwise(edges))
        return [f"up to {edges[0]}", *between, f"over {edges[-1]}"]


@dataclass(frozen=True, eq=False)
class Shares:
    """`table[stage, code]` is an id's share of the stage's events, with one added to each count."""

    table: Array

    @staticmethod
    def learn(codes: Array, size: int, stages: Array, count: int) -> Shares:
        events = np.bincount(stages * size + codes, minlength=count * size)
        return Shares.of(events.reshape(count, size))

    @staticmethod
    def of(events: Array) -> Shares:
        # Ids that only other tables know must not dilute the log's shares.
        logged_ids = np.count_nonzero(events.sum(axis=0))
        return Shares((events + 1) / (events.sum(axis=1, keepdims=True) + logged_ids))

    def last(self, back: int) -> Array:
        return self.table[-min(back, len(self.table))]

    def forecast(self) -> Array:
        last = self.last(1)
        floor = last[0]  # the unseen id has no events
        return np.clip(last + 0.5 * (last - self.last(2)), floor, 1)


@dataclass(frozen=True, eq=False)
class Summary:
    """A number for each group. `values[0]` covers all rows, and stands in for an unseen group."""

    groups: pa.Array
    values: Array

    @staticmethod
    def learn(function: str, numbers: Array, groups: Words | None) -> Summary:
        filled = ~np.isnan(numbers)
        overall = getattr(np, function)(numbers[filled]) if filled.any() else np.nan
        if groups is None:
            return Summary(pa.array([], pa.string()), np.array([overall]))
        rows = pa.table({"group": groups.codes[filled], "number": numbers[filled]})
        aggregate = "stddev" if function == "std" else function
        found = rows.group_by("group", use_threads=False).aggregate([("number", aggregate)])
        labels = Words(found["group"].to_numpy(), groups.labels).texts().fill_null("")
        return Summary(labels, np.append(overall, found[f"number_{aggregate}"].to_numpy()))

    def of(self, groups: Words | None, length: int) -> Array:
        if groups is None:
            return np.full(length, self.values[0])
        return self.values[groups.codes_in(self.groups)]


Statistic = Bins | Shares | Summary
