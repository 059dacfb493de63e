"""How one column's values become codes, numbers or slots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from causalrec import schema
from causalrec.encode.values import NO_SLOTS, NOWHERE, Array, Bags, Kind, Raw, Tags, Words, gaps

MOST_DISCRETE_LEVELS = 256
QUANTILES = 64


class Sample(NamedTuple):
    """Values seen in training, and how many events each stands for."""

    raw: Raw
    events: Array


@dataclass(frozen=True, eq=False)
class CategoryCodec:
    labels: pa.Array

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.labels) + 1,)

    def encode(self, raw: Raw) -> Array:
        return cast(Words, raw).codes_in(self.labels)

    def blank(self) -> Array:
        return np.zeros(1, np.int64)


@dataclass(frozen=True, eq=False)
class TagsCodec:
    labels: pa.Array

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.labels) + 1,)

    def encode(self, raw: Raw) -> Bags:
        tags = cast(Tags, raw)
        return replace(tags.bags, slots=Words(tags.bags.slots, tags.labels).codes_in(self.labels))

    def blank(self) -> Bags:
        return NO_SLOTS


@dataclass(frozen=True, eq=False)
class NumberCodec:
    """A number or a vector a row. `mean` and `std` have the shape of one row's value."""

    mean: Array
    std: Array
    has_gaps: bool
    levels: Array
    discrete: bool

    @property
    def width(self) -> int:
        return self.mean.size

    @property
    def sizes(self) -> tuple[int, ...]:
        return (1,) * (self.width + self.has_gaps)

    @property
    def type(self) -> schema.Number:
        levels = tuple(self.levels.tolist())
        return schema.Number(levels, self.discrete, float(self.mean), float(self.std))

    def encode(self, raw: Raw) -> Array:
        numbers = cast(Array, raw).astype(np.float32)
        return np.broadcast_to(numbers, (len(numbers), *self.mean.shape)).copy()

    def blank(self) -> Array:
        return np.full((1, *self.mean.shape), np.nan, np.float32)


Codec = CategoryCodec | TagsCodec | NumberCodec


def learn_codec(kind: Kind, samples: Sequence[Sample]) -> Codec:
    if kind == "words":
        return CategoryCodec(_by_frequency([(cast(Words, raw), n) for raw, n in samples]))
    if kind == "tags":
        return TagsCodec(_by_frequency([_each_tag(cast(Tags, raw), n) for raw, n in samples]))
    return _learn_numbers(samples)


def _each_tag(tags: Tags, events: Array) -> tuple[Words, Array]:
    bags = tags.bags.compact()
    return Words(bags.slots, tags.labels), np.repeat(events, bags.lengths)


def _by_frequency(samples: Sequence[tuple[Words, Array]]) -> pa.Array:
    """The labels in use, most frequent first and then by text. An empty cell is ""."""
    tallies = []
    for words, events in samples:
        labels = pa.concat_arrays([pa.array([""]), words.labels])
        places = words.codes - NOWHERE
        tally = pa.table({"label": labels, "n": np.bincount(places, events, len(labels)) + 0.0})
        tallies.append(tally.filter(np.bincount(places, minlength=len(labels)) > 0))
    totals = pa.concat_tables(tallies).group_by("label").aggregate([("n", "sum")])
    ordered = totals.sort_by([("n_sum", "descending"), ("label", "ascending")])
    return ordered["label"].combine_chunks()


def _learn_numbers(samples: Sequence[Sample]) -> NumberCodec:
    seen = [(cast(Array, raw), events, ~gaps(raw)) for raw, events in samples]
    has_gaps = not all(filled.all() for _, _, filled in seen)
    values = np.concatenate([raw[filled] for raw, _, filled in seen if filled.any()])
    events = np.concatenate([events[filled] for _, events, filled in seen]).astype(float)
    events = events if events.any() else events + 1
    values = values.astype(np.float32)
    if values.ndim == 1:
        # Summing over sorted distinct values also keeps rounding independent of row order.
        if (events == 1).all():
            values, events = np.unique(values, return_counts=True)
        else:
            values, places = np.unique(values, return_inverse=True)
            events = np.bincount(places, events)
    mean = np.average(values, axis=0, weights=events)
    std = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=events))
    std = np.where(std > 1e-7 * np.abs(mean), std, 1.0)
    discrete = values.ndim == 1 and len(values) <= MOST_DISCRETE_LEVELS
    levels = values if discrete else _quantiles(values, events)
    return NumberCodec(np.asarray(mean), std, has_gaps, levels, discrete)


def _quantiles(values: Array, events: Array) -> Array:
    if values.ndim > 1:
        return np.zeros(0, np.float32)
    shares = np.linspace(0, 1, QUANTILES)
    return np.unique(np.quantile(values, shares, weights=events, method="inverted_cdf"))
