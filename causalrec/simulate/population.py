"""The users or the items of a world. Code -1 is the average one, which effects refer to."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from causalrec.simulate.arrays import Array, generator

RANK = 3
SHARED_LEVEL = 0.6
STAGE_DRIFT = 0.15


@dataclass(eq=False)
class Population:
    """`traits` decide who likes what, and `levels` how active or popular each one is.

    `events` are the ids' counts in a real log, where the world imitates one.
    """

    node: str
    labels: Array
    seed: int
    events: Array | None = None
    _tables: dict[object, Array] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def traits(self) -> Array:
        return self.normals("traits", RANK)

    @property
    def levels(self) -> Array:
        if self.events is None:
            return self.normals("level")
        logs = np.log(self.events)
        return np.append(logs - logs.mean(), 0)[:, None]

    def normals(self, name: object, width: int = 1) -> Array:
        if (name, width) not in self._tables:
            drawn = generator(self.seed, self.node, name).standard_normal((len(self), width))
            self._tables[name, width] = np.vstack([drawn, np.zeros(width)])
        return self._tables[name, width]

    def leanings(self, name: object) -> Array:
        """A number for each id that goes with its level, as popular items are also liked."""
        return SHARED_LEVEL * self.levels + np.sqrt(1 - SHARED_LEVEL**2) * self.normals(name)

    def shares(self, stages: int, spread: float) -> Array:
        """`shares[code, stage]` is the id's true popularity, which wanders from stage to stage."""
        key = ("shares", stages, spread)
        if key not in self._tables:
            steps = STAGE_DRIFT * self.normals("drift", stages)[:-1]
            buzz = self.levels[:-1] + np.cumsum(steps, 1) - steps[:, :1]
            average = np.full(stages, 1 / len(self))
            self._tables[key] = np.vstack([softmax(spread * buzz, 0), average])
        return self._tables[key]


def look_up(table: Array, codes: Array) -> Array:
    return table[codes[..., 0]]
