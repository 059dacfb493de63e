"""Rows that an encoder's training rows gave it no reason to expect."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from causalrec.encode.codecs import MOST_DISCRETE_LEVELS, CategoryCodec, Codec, NumberCodec
from causalrec.encode.values import Array, Bags, Encoded, Raw, Tags, Words, gaps


def new_values(codec: Codec, raw: Raw, encoded: Encoded) -> Iterator[Array]:
    """A row for each new category or level, and for a first gap or a new extreme."""
    if isinstance(codec, NumberCodec):
        yield from _new_numbers(codec, cast(Array, encoded))
    elif isinstance(codec, CategoryCodec):
        yield _one_of_each(cast(Words, raw).codes, cast(Array, encoded) == 0)
    else:
        tags, bags = cast(Tags, raw).bags.compact(), cast(Bags, encoded).compact()
        rows = np.repeat(np.arange(len(bags)), bags.lengths)
        yield rows[_one_of_each(tags.slots, bags.slots == 0)]


def first_difference(left: Encoded, right: Encoded) -> Array:
    if isinstance(left, Bags) and isinstance(right, Bags):
        if len(uneven := np.flatnonzero(left.lengths != right.lengths)):
            return uneven[:1]
        differs = left.compact().slots != right.compact().slots
        return np.repeat(np.arange(len(left)), left.lengths)[differs][:1]
    left, right = np.asarray(left), np.asarray(right)
    differs = (left != right) & ~(np.isnan(left) & np.isnan(right))
    return np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1))[:1]


def _new_numbers(codec: NumberCodec, numbers: Array) -> Iterator[Array]:
    empty = gaps(numbers)
    if not codec.has_gaps:
        yield np.flatnonzero(empty)[:1]
    if codec.discrete:
        nearest = codec.levels.take(np.searchsorted(codec.levels, numbers), mode="clip")
        yield _one_of_each(numbers, (nearest != numbers) & ~empty)[: MOST_DISCRETE_LEVELS + 1]
    elif numbers.ndim == 1 and not empty.all():
        extremes = np.array([np.nanargmin(numbers), np.nanargmax(numbers)])
        yield extremes[
            (numbers[extremes] < codec.levels[0]) | (numbers[extremes] > codec.levels[-1])
        ]


def _one_of_each(values: Array, among: Array) -> Array:
    rows = np.flatnonzero(among)
    return rows[np.unique(values[rows], return_index=True)[1]]
