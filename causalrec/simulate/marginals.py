"""The values that one column takes, and how often."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from causalrec.simulate.arrays import Array

MOST_LEVELS = 256
QUANTILES = np.linspace(0.0025, 0.9975, 200)


@dataclass(frozen=True, eq=False)
class Marginal:
    """`values` run from the least to the most of what the column measures, so positions descend.

    With `shares` they are all its values, and otherwise its `QUANTILES`. The values of a category
    are places in `labels`.
    """

    values: Array
    shares: Array | None = None
    labels: tuple[str, ...] = ()

    @classmethod
    def evenly(cls, values: Array, labels: tuple[str, ...] = ()) -> "Marginal":
        return cls(np.asarray(values, float), np.full(len(values), 1 / len(values)), labels)

    @classmethod
    def category(cls, labels: tuple[str, ...]) -> "Marginal":
        return cls.evenly(np.arange(len(labels)), labels)

    @classmethod
    def coin(cls, share: float) -> "Marginal":
        return cls(np.array([0.0, 1.0]), np.array([1 - share, share]))

    @classmethod
    def of_numbers(cls, numbers: Array) -> "Marginal":
        values, counts = np.unique(numbers, return_counts=True)
        if len(values) <= MOST_LEVELS:
            return cls(values.astype(float), counts / counts.sum())
        return cls(np.quantile(numbers, QUANTILES))

    @classmethod
    def of_texts(cls, texts: Array) -> "Marginal":
        labels, counts = np.unique(texts, return_counts=True)
        return cls(np.arange(len(labels), dtype=float), counts / counts.sum(), tuple(labels))

    @property
    def binary(self) -> bool:
        return not self.labels and self.values.tolist() == [0, 1]

    def from_the_top(self) -> "Marginal":
        """As positions: the smallest value is the most prominent, and becomes 1."""
        shares = None if self.shares is None else self.shares[::-1]
        return Marginal(self.values[::-1] - self.values.min() + 1, shares)

    def at(self, score: Array) -> Array:
        """The value at a standard normal score."""
        if self.shares is None:
            return np.interp(score, _SCORES, self.values)
        return self.values[np.searchsorted(self._cuts[1:-1], score)]

    def scores_around(self, value: Array) -> tuple[Array, Array]:
        """The standard normal scores that give this value, or a narrow band around them."""
        order = np.argsort(self.values, kind="stable")
        if self.shares is None:
            score = np.interp(value, self.values[order], _SCORES[order])
            return score - 0.01, score + 0.01
        nearest = order[np.searchsorted(self.values[order], value).clip(max=len(order) - 1)]
        return self._cuts[nearest], self._cuts[nearest + 1]

    def describe(self) -> str:
        if self.labels:
            return f"one of {len(self.labels)} labels"
        low, high = self.values.min(), self.values.max()
        if self.shares is None:
            return "a number above 0" if low > 0 else "a number"
        if len(self.values) == 2:
            return f"{low:g} or {high:g}"
        return f"one of {len(self.values)} numbers from {low:g} to {high:g}"

    @cached_property
    def _cuts(self) -> Array:
        assert self.shares is not None
        return np.concatenate([[-np.inf], ndtri(np.cumsum(self.shares)[:-1]), [np.inf]])


_SCORES = ndtri(QUANTILES)
STANDARD = Marginal(_SCORES)
POSITIVE = Marginal(np.exp(0.5 * _SCORES))
