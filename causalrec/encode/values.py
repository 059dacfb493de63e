"""A column's values in memory. Text is kept once per distinct value, never once per row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]
Kind = Literal["number", "time", "words", "tags", "vector"]

_BLOCK, _FEW = 2**16, 8
NOWHERE = -1
"""The row or code of what is absent. As an index, it reads a blank appended to the values."""


@dataclass(frozen=True, eq=False)
class Words:
    """Each row's place among distinct `labels`, or NOWHERE for an empty cell."""

    codes: Array
    labels: pa.Array
    written: Words | None = None
    """The same rows as the table spelled them, where that differs from `labels`."""

    @staticmethod
    def of(texts: pa.Array) -> Words:
        found = pc.dictionary_encode(texts.cast(pa.string()))
        return Words(found.indices.fill_null(NOWHERE).to_numpy(), found.dictionary)

    @staticmethod
    def of_numbers(numbers: Array) -> Words:
        distinct, codes = np.unique(numbers + 0.0, return_inverse=True)  # -0 + 0 is 0
        return Words.of(pa.array(distinct, from_pandas=True)).take(codes)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array) -> Words:
        written = None if self.written is None else self.written.take(rows)
        return Words(spread(self.codes, rows, NOWHERE), self.labels, written)

    def spelled_as(self, known: pa.Array) -> Words:
        """A spelling that is known stands. Or else `True`, from a log that also had `Maybe`, would
        turn into `true` in a later table that has nothing else.
        """
        if self.written is None:
            return self
        changed = self.written.labels.filter(pc.invert(pc.is_in(self.written.labels, self.labels)))
        if not pc.any(pc.is_in(changed, known)).as_py():
            return self
        texts = self.written.texts()
        return Words.of(pc.if_else(pc.is_in(texts, known), texts, self.texts()))

    def texts(self) -> pa.Array:
        return self.labels.take(pa.array(self.codes, mask=self.codes == NOWHERE))

    def codes_in(self, known: pa.Array) -> Array:
        """Each row's place in `known`, from 1, and 0 if it has none. An empty cell is ""."""
        words = self.spelled_as(known)
        labels = pa.concat_arrays([words.labels, pa.array([""])])
        codes = np.arange(1, len(known) + 1)
        if _FEW * len(labels) < len(known):  # it is quicker to build a hash table of the few
            is_met = pc.is_in(known, value_set=labels)
            known, codes = known.filter(is_met), codes[is_met.to_numpy(zero_copy_only=False)]
        places = pc.index_in(labels, value_set=known).fill_null(NOWHERE).to_numpy()
        return spread(codes, places, 0)[words.codes]


@dataclass(frozen=True, eq=False)
class Bags:
    """Ragged weighted slots: row n holds `lengths[n]` from `starts[n]` on. Rows may share them."""

    starts: Array
    lengths: Array
    slots: Array
    weights: Array

    @staticmethod
    def packed(lengths: Array, slots: Array, weights: Array | None = None) -> Bags:
        """Rows laid end to end. Without weights, a row's slots share a weight of 1."""
        lengths = lengths.astype(np.int64)
        if weights is None:
            weights = np.repeat(1 / np.maximum(lengths, 1), lengths)
        starts = np.cumsum(lengths) - lengths
        return Bags(starts, lengths, slots.astype(np.int64), weights.astype(np.float32))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Array) -> Bags:
        starts, lengths = spread(self.starts, rows, 0), spread(self.lengths, rows, 0)
        return replace(self, starts=starts, lengths=lengths)

    def compact(self) -> Bags:
        """The same rows laid end to end, with nothing shared and nothing unused."""
        moves = self.starts - (np.cumsum(self.lengths) - self.lengths)
        places = np.repeat(moves, self.lengths) + np.arange(self.lengths.sum())
        return Bags.packed(self.lengths, self.slots[places], self.weights[places])


@dataclass(frozen=True, eq=False)
class Tags:
    """Several words a row: the bags' slots are places among `labels`."""

    bags: Bags
    labels: pa.Array

    @staticmethod
    def of(lists: pa.Array) -> Tags:
        texts = pc.utf8_trim_whitespace(pc.list_flatten(lists).cast(pa.string())).fill_null("")
        rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
        filled = pc.not_equal(texts, "")
        words = Words.of(texts.filter(filled))
        lengths = np.bincount(rows[filled.to_numpy(zero_copy_only=False)], minlength=len(lists))
        return Tags(Bags.packed(lengths, words.codes), words.labels)

    @staticmethod
    def split(words: Words, separator: str) -> Tags:
        words = words.written or words
        return Tags.of(pc.split_pattern(words.labels, separator)).take(words.codes)

    def __len__(self) -> int:
        return len(self.bags)

    def take(self, rows: Array) -> Tags:
        return Tags(self.bags.take(rows), self.labels)


NO_SLOTS = Bags.packed(np.zeros(1), np.zeros(0))
"""One empty row."""

Raw = Array | Words | Tags
"""What a column expression gives. An array holds a number or a vector a row, NaN where empty."""

Encoded = Array | Bags
"""What a model reads: int64 codes, float32 numbers or vectors, or weighted slots."""


def spread(values: Array, rows: Array, blank: float) -> Array:
    """`values[rows]`, with `blank` where the row is NOWHERE."""
    padding = np.full((1, *values.shape[1:]), blank, values.dtype)
    return np.concatenate([values, padding])[rows]


def take(raw: Raw, rows: Array) -> Raw:
    return raw.take(rows) if isinstance(raw, Words | Tags) else spread(raw, rows, np.nan)


def gaps(raw: Raw) -> Array:
    """Which rows are empty."""
    if isinstance(raw, Words):
        return raw.codes == NOWHERE
    if isinstance(raw, Tags):
        return raw.bags.lengths == 0
    return np.isnan(raw) if raw.ndim == 1 else np.asarray(np.isnan(raw).any(axis=1))


def pick(encoded: Encoded, rows: Array) -> Encoded:
    return encoded.take(rows) if isinstance(encoded, Bags) else encoded[rows]


def pick_among(parts: Sequence[Encoded], rows: Array) -> Encoded:
    """The given rows of the parts laid end to end."""
    bags = [part for part in parts if isinstance(part, Bags)]
    if not bags:
        return np.concatenate([part for part in parts if isinstance(part, np.ndarray)])[rows]
    moves = np.cumsum([0, *(len(each.slots) for each in bags[:-1])])
    pooled = Bags(
        np.concatenate([each.starts + move for each, move in zip(bags, moves, strict=True)]),
        np.concatenate([each.lengths for each in bags]),
        np.concatenate([each.slots for each in bags]),
        np.concatenate([each.weights for each in bags]),
    )
    return pooled.take(rows).compact()


def same(left: Encoded, right: Encoded) -> bool:
    if isinstance(left, Bags) and isinstance(right, Bags):
        return np.array_equal(left.lengths, right.lengths) and np.array_equal(
            left.compact().slots, right.compact().slots
        )
    return np.array_equal(np.asarray(left), np.asarray(right), equal_nan=True)


def some_row_of_each(codes: Array, size: int) -> Array:
    """For each code below `size`, a row that has it, or NOWHERE."""
    rows = np.full(size, NOWHERE)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK]
        rows[block] = np.arange(start, start + len(block))
    return rows
