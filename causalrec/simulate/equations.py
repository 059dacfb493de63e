"""A node's structural equation: its value from its parents and its own noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import brentq

from causalrec.resolve.graph import Role
from causalrec.simulate.arrays import Array, constant, pooled
from causalrec.simulate.expressions import Scope
from causalrec.simulate.functions import RandomFunction
from causalrec.simulate.links import Coin, Link, Normal, Ordered
from causalrec.simulate.marginals import Marginal
from causalrec.simulate.reading import Written
from causalrec.syntax import tree

if TYPE_CHECKING:
    from causalrec.simulate.draw import Draw
    from causalrec.simulate.world import World

OUTCOME_LOGIT_SD, OTHER_LOGIT_SD = 2.5, 1.5
OUTCOME_SIGNAL, OTHER_SIGNAL = 1.5, 1.0
RANKER_HABITS = 2.0
"""How much more the logging ranker goes by its favourites than by the user's match."""
LATENT_NOISE = 0.3
LATENT_CLASSES = Marginal.evenly(np.arange(3))
SUREST_LOGIT = 30


@dataclass(frozen=True, eq=False)
class Equation:
    """A mechanism with nothing to learn is followed to the letter. Any other is given random
    weights, and then scaled so that the node varies and depends visibly on its parents.
    """

    world: World
    node: str

    def value(self, draw: Draw) -> Array:
        return self._gated(draw, self.link(draw).value(self.score(draw), self._noise(draw)))

    def mean(self, draw: Draw, *, gated: bool = True) -> Array:
        if self.written.family == "ranking":
            return self.score(draw)
        return self.expected(draw, gated=gated)

    def expected(self, draw: Draw, *, gated: bool = True) -> Array:
        """The mean of the column. It differs from `mean` for a ranking, which has only a score."""
        mean = self.link(draw).mean(self.score(draw), self._noise(draw))
        return self._gated(draw, mean) if gated else mean

    def likelihood(self, draw: Draw, value: Array) -> Array:
        chance = self.link(draw).likelihood(self.score(draw), value)
        return np.where(self._is_open(draw), chance, value == 0)

    def score(self, draw: Draw) -> Array:
        """The value before the link."""
        return draw.remembered(("score", self.node), lambda: self._offset + self._swing(draw))

    def link(self, draw: Draw) -> Link:
        world, core = self.world, self.written.core
        if self._is_coin:
            return Coin(draw.bias if self.node in world.reading.opened_gates else 1.0)
        if self._is_function:
            return Normal(0.0)
        if self._is_exact and self.written.family in ("normal", None):
            sd = (
                core.keywords.get("sd")
                if self.written.family and isinstance(core, tree.Call)
                else None
            )
            if len(self.marginals) <= 1:
                return Normal(Scope(draw, self.node).value(sd) if sd else 1.0)
        if self._is_latent and self.written.family != "categorical":
            return Normal(LATENT_NOISE if world.graph.parents(self.node) else 1.0)
        spread = self._sharpness * self._strength(draw) * (self._moments[1] > 0)
        return Ordered(self.marginals or (LATENT_CLASSES,), float(np.max(spread)))

    @cached_property
    def written(self) -> Written:
        return self.world.reading.written(self.node)

    @cached_property
    def marginals(self) -> tuple[Marginal, ...]:
        return self.world.marginals.get(self.node, ())

    def _swing(self, draw: Draw) -> Array:
        drive, strength = self._drive(draw), self._strength(draw)
        if self._is_function:
            return strength * drive
        if self._is_exact and strength == 1:
            return drive
        centre, spread = self._moments
        if self._is_exact:
            return centre + strength * (drive - centre)
        return (drive - centre) * (strength * self._sharpness / np.where(spread > 0, spread, 1))

    def _drive(self, draw: Draw) -> Array:
        drive, core = self._default_terms(draw), self.written.core
        if core is not None:
            drive = drive + Scope(draw, self.node).argument(core)
        width = max(1, len(self.marginals))
        if self._is_function or (self._is_latent and self.written.family == "normal"):
            return drive
        return pooled(drive) if width == 1 else drive[..., np.arange(width) % drive.shape[-1]]

    def _default_terms(self, draw: Draw) -> Array:
        """As in the compiler's defaults, a latent of a user and an item is their match, and their
        own edges beside it only shift the level.
        """
        reading, scope = self.world.reading, Scope(draw, self.node)
        causes = [scope.cause(tree.Name(each)) for each in reading.unread_parents(self.node)]
        if not causes:
            return constant(0)
        function = RandomFunction(self.world.seed, self.node)
        if reading.matched.intersection(self.world.graph.parents(self.node)):
            terms = function.vector(causes, interacts=False)
        elif self.node in reading.matched and not self._is_coin:
            terms = function.vector(causes, id_weight=0)
        elif self.node in reading.positions:
            terms = function.vector(causes, id_weight=RANKER_HABITS)
        else:
            terms = function.network(causes)
        return terms if len(self.marginals) > 1 else pooled(terms)

    def _strength(self, draw: Draw) -> float:
        """The bias is whatever steers a treatment or the selection."""
        reading = self.world.reading
        is_steered = self.node in reading.treatments or self.node == self.world.graph.selection
        return draw.bias if is_steered and self.node not in reading.opened_gates else 1.0

    def _noise(self, draw: Draw) -> Array:
        return draw.noise(self.node, max(1, len(self.marginals)))

    def _gated(self, draw: Draw, value: Array) -> Array:
        return value * self._is_open(draw) if self.written.gates else value

    def _is_open(self, draw: Draw) -> Array:
        is_open = constant(1)
        for gate in self.written.gates:
            is_open = is_open * (Scope(draw, self.node).value(gate) != 0)
        return is_open

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        drive = self.world.pilot.spread_out(self._drive(self.world.pilot))
        spread = drive.std(0)
        return drive.mean(0), np.where(spread > 1e-9, spread, 0)

    @cached_property
    def _offset(self) -> Array | float:
        """The intercept that gives a coin its rate. A filter's rate must fill the log."""
        if not self._needs_offset:
            return 0.0
        world = self.world
        if self.node in world.reading.filters:
            draw, rate = world.traffic, world.filter_rate
        else:
            draw, rate = world.pilot, self._rate
        swing = draw.spread_out(self._swing(draw))
        is_open = self._is_open(draw) if self.node in world.reading.filters else constant(1)
        rate = min(rate, 0.9 * float(is_open.mean()))
        if rate <= 0 or not np.isfinite(swing).all():
            return 0.0
        reach = SUREST_LOGIT + float(np.abs(swing).max())
        return float(
            brentq(lambda c: (is_open * Coin().chance(swing + c)).mean() - rate, -reach, reach)
        )

    @property
    def _needs_offset(self) -> bool:
        return self._is_coin and not self._is_exact

    @property
    def _rate(self) -> float:
        shares = self.marginals[0].shares if self.marginals else None
        return float(shares[-1]) if shares is not None and len(shares) == 2 else 0.5

    @cached_property
    def _sharpness(self) -> float:
        is_outcome = self.world.graph.nodes[self.node].role is Role.OUTCOME
        if self._is_coin:
            return OUTCOME_LOGIT_SD if is_outcome else OTHER_LOGIT_SD
        is_sharp = is_outcome or self.node in self.world.reading.positions
        return OUTCOME_SIGNAL if is_sharp else OTHER_SIGNAL

    @cached_property
    def _is_coin(self) -> bool:
        reading = self.world.reading
        if self.node in reading.filters or self.written.family == "bernoulli":
            return len(self.marginals) <= 1
        if self._is_latent:
            return self.node in reading.gates and self.written.core is None
        return len(self.marginals) == 1 and self.marginals[0].binary

    @cached_property
    def _is_exact(self) -> bool:
        if self.written.core is None or self.node in self.world.reading.learned:
            return False
        return self.written.family in (("bernoulli",) if self._is_coin else ("normal", None))

    @property
    def _is_function(self) -> bool:
        return self._is_latent and self.written.core is not None and not self.written.family

    @property
    def _is_latent(self) -> bool:
        return self.world.reading.is_latent(self.node)
