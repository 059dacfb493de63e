"""Stand-ins for learned functions, with random weights and results of about unit size.

Weights are positive, so that the biases of several paths add up and do not cancel by luck.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalrec.simulate.arrays import Array, generator, pooled
from causalrec.simulate.population import RANK, Population, look_up

ID_BESIDE_MATCH = 0.5
SIDE_INTERACTION = 0.35


@dataclass(frozen=True)
class Cause:
    """An input as a function sees it: one standardised number, and `RANK` traits.

    `interplay` is how strongly it interacts with other inputs. An id also has its `member`.
    """

    name: str
    signal: Array
    traits: Array
    interplay: float = SIDE_INTERACTION
    member: tuple[Population, Array] | None = None
    strength: float = 1.0

    def scaled(self, strength: float) -> "Cause":
        return self if strength == 1 else replace(self, strength=strength)


@dataclass(frozen=True)
class RandomFunction:
    seed: int
    name: str

    def effect(self, cause: Cause) -> Array:
        signal = cause.signal
        if cause.member:
            population, codes = cause.member
            signal = look_up(population.leanings(self.name), codes)
        return cause.strength * self._weights(cause, 1) * signal

    def embedding(self, cause: Cause) -> Array:
        """The traits, seen a little differently by each function."""
        tilt = generator(self.seed, self.name, cause.name, "tilt").normal(0, 0.15, (RANK, RANK))
        return cause.traits @ (cause.strength * (np.eye(RANK) + tilt))

    def vector(
        self, causes: Sequence[Cause], *, interacts: bool = True, id_weight: float = 1.0
    ) -> Array:
        """Components whose pooled sum is the main effects plus every pairwise interaction."""
        result, earlier = np.zeros(RANK), None
        for cause in causes:
            traits = self.embedding(cause)
            weight = id_weight if cause.member else 1.0
            result = result + weight * self._spread(cause, traits)
            if interacts:
                traits = cause.interplay * traits
                result = result if earlier is None else result + earlier * traits
                earlier = traits if earlier is None else earlier + traits
        return result

    def network(self, causes: Sequence[Cause], *, interacts: bool = True) -> Array:
        has_match = interacts and sum(cause.interplay > SIDE_INTERACTION for cause in causes) > 1
        weight = ID_BESIDE_MATCH if has_match else 1.0
        return self.vector(causes, interacts=interacts, id_weight=weight)

    def _spread(self, cause: Cause, traits: Array) -> Array:
        """The main effect over all components, plus traits that vanish when they are pooled."""
        if cause.interplay <= SIDE_INTERACTION:
            return self.effect(cause) / np.sqrt(RANK)
        return (self.effect(cause) - pooled(traits)) / np.sqrt(RANK) + traits

    def _weights(self, cause: Cause, count: int) -> Array:
        return generator(self.seed, self.name, cause.name).uniform(0.8, 1.2, count)
