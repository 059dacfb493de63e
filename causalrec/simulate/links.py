"""From a node's score and its own noise to its value. The noise is uniform from 0 to 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from causalrec.simulate.arrays import Array, side_by_side, total
from causalrec.simulate.marginals import Marginal


class Link(ABC):
    @abstractmethod
    def value(self, score: Array, noise: Array) -> Array: ...

    @abstractmethod
    def likelihood(self, score: Array, value: Array) -> Array:
        """Up to a factor that does not depend on the score."""

    def mean(self, score: Array, noise: Array) -> Array:
        """Anything whose average over the noise is the mean. Without noise it converges faster."""
        return self.value(score, noise)


@dataclass(frozen=True)
class Coin(Link):
    """`power` opens a gate: at 0 it is always open, and above 1 it is more often shut."""

    power: float = 1.0

    def value(self, score: Array, noise: Array) -> Array:
        return 1.0 * (noise < self.chance(score))

    def likelihood(self, score: Array, value: Array) -> Array:
        return np.where(value, self.chance(score), 1 - self.chance(score))

    def mean(self, score: Array, noise: Array) -> Array:
        return self.chance(score)

    def chance(self, score: Array) -> Array:
        return expit(score) if self.power == 1 else expit(score) ** self.power


@dataclass(frozen=True)
class Normal(Link):
    sd: Array | float

    def value(self, score: Array, noise: Array) -> Array:
        return score + self.sd * ndtri(noise)

    def likelihood(self, score: Array, value: Array) -> Array:
        return np.exp(-0.5 * ((value - score) / self.sd) ** 2) / self.sd

    def mean(self, score: Array, noise: Array) -> Array:
        return score


@dataclass(frozen=True)
class Rounded(Normal):
    """A normal, moved to the nearest of the ascending `levels`."""

    levels: Array

    def value(self, score: Array, noise: Array) -> Array:
        halfway = (self.levels[1:] + self.levels[:-1]) / 2
        return self.levels[np.searchsorted(halfway, super().value(score, noise))]

    def mean(self, score: Array, noise: Array) -> Array:
        return self.value(score, noise)


@dataclass(frozen=True)
class Classes(Link):
    """The score ends in a logit for each of the `levels`, taken in ascending order."""

    levels: Array

    def value(self, score: Array, noise: Array) -> Array:
        places = (self._chances(score).cumsum(-1) < noise).sum(-1, keepdims=True)
        return np.sort(self.levels)[places.clip(max=len(self.levels) - 1)]

    def likelihood(self, score: Array, value: Array) -> Array:
        return total(self._chances(score) * (np.sort(self.levels) == value))

    def _chances(self, score: Array) -> Array:
        return softmax(score[..., -len(self.levels) :], -1)


@dataclass(frozen=True)
class Ordered(Link):
    """Score plus normal noise, cut so that each column has its marginal whatever the `spread`."""

    marginals: tuple[Marginal, ...]
    spread: float

    def value(self, score: Array, noise: Array) -> Array:
        normal = (score + ndtri(noise)) / np.hypot(1, self.spread)
        return side_by_side([each.at(normal[..., [n]]) for n, each in enumerate(self.marginals)])

    def likelihood(self, score: Array, value: Array) -> Array:
        scale, chance = np.hypot(1, self.spread), np.ones(1)
        for n, marginal in enumerate(self.marginals):
            low, high = marginal.scores_around(value[..., [n % value.shape[-1]]])
            centre = score[..., [n % score.shape[-1]]]
            chance = chance * (ndtr(scale * high - centre) - ndtr(scale * low - centre))
        return chance
