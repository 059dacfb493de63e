"""A node's values as plain columns, and the curves that stand for each in a regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from causalrec.layers import Features
from causalrec.schema import Category, InputType, Record, Vector

Array = NDArray[Any]
"""Several curves make a matrix with a row for each curve, and a column for each row of the log."""

FEW_LEVELS = 12
CAUSE_KNOTS = np.array([-1.0, 0.0, 1.0])
CONTROL_KNOTS = np.linspace(-2.0, 2.0, 9)


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` number the distinct values in order, and `counts` says how often each occurs."""

    values: Array
    codes: Array
    counts: Array
    known: Array
    is_number: bool

    @staticmethod
    def of(values: Array, known: Array, *, is_number: bool) -> "Column":
        distinct, inverse, counts = np.unique(
            values[known], return_inverse=True, return_counts=True
        )
        codes = np.zeros(len(values), np.intp)
        codes[known] = inverse
        return Column(distinct, codes, counts, known, is_number)

    @property
    def is_continuous(self) -> bool:
        return self.is_number and len(self.counts) > FEW_LEVELS

    @property
    def is_wide(self) -> bool:
        """An id, or a category with too many values to give each a curve."""
        return not self.is_number and len(self.counts) > FEW_LEVELS

    @cached_property
    def ranks(self) -> Array:
        """From 0 to 1, so that no scale, skew or outlier matters. A gap is in the middle."""
        middles = (self.counts.cumsum() - self.counts / 2) / self.counts.sum()
        return np.where(self.known, middles[self.codes], 0.5)

    @cached_property
    def leading(self) -> Array:
        """The fewest curves that stand for the column: its normal score, or a flag per value."""
        if not self.is_number:
            return centred(self._flags)
        return centred(torch.special.ndtri(torch.from_numpy(self.ranks)).numpy()[None])

    def curves(self, knots: Array) -> Array:
        """A broken line for a number with many values, and a flag per value for anything else."""
        if not self.is_continuous:
            return self._flags
        return np.vstack([self.leading, np.maximum(self.leading - knots[:, None], 0)])

    @property
    def _flags(self) -> Array:
        return (self.codes == np.arange(1, len(self.counts))[:, None]).astype(float)


def columns_of(value: Any, kind: InputType) -> Iterator[Column]:
    """The columns of one encoded input. The code 0 and NaN are gaps."""
    if isinstance(kind, Record):
        yield from _fields(value, kind)
    elif isinstance(kind, Category):
        codes = value.numpy()
        blank = kind.labels.index("") + 1 if "" in kind.labels else 0
        yield Column.of(codes, (codes != 0) & (codes != blank), is_number=False)
    else:
        for numbers in value.numpy().T if isinstance(kind, Vector) else [value.numpy()]:
            yield Column.of(numbers, ~np.isnan(numbers), is_number=True)


def _fields(value: Features, kind: Record) -> Iterator[Column]:
    slots, weights = value.slots.numpy(), value.weights.numpy()
    everywhere = np.ones(len(slots), bool)
    numbers: list[tuple[Array, Array]] = []
    for start, end in pairwise(accumulate(kind.sizes, initial=0)):
        own = (start <= slots) & (slots < end) & (weights != 0)
        if end - start > 1:
            # A set of tags counts as one category, named by a sum that no other set has.
            names = np.random.default_rng(0).integers(2**40, size=end)
            yield Column.of((names[slots * own] * own).sum(1), everywhere, is_number=False)
        elif numbers and np.isin(found := (weights * own).sum(1), (0, 1)).all():
            # Numbers are standardised, so this is the flag that marks the gaps of the last.
            numbers[-1] = (numbers[-1][0], numbers[-1][1] & (found == 0))
        else:
            numbers.append(((weights * own).sum(1), everywhere))
    for values, known in numbers:
        yield Column.of(values, known, is_number=True)


def centred(curves: Array) -> Array:
    return curves - curves.mean(-1, keepdims=True)


def dense(codes: Array) -> Array:
    """The same groups, numbered from 0 without holes."""
    return np.unique(codes, return_inverse=True)[1]


def crossed(columns: list[Array], rows: int) -> Array:
    """A code for each combination of these codes."""
    codes = np.zeros(rows, np.intp)
    for column in columns:
        codes = dense(codes * (column.max(initial=0) + 1) + column)
    return codes
