"""Rows of a world, with each node computed when first asked for.

Two draws of one stream share their noise, so they differ only by what was set in them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from causalrec.simulate.arrays import Array, constant, generator, pooled
from causalrec.simulate.functions import Cause, RandomFunction
from causalrec.simulate.population import RANK, look_up
from causalrec.simulate.reading import stages_of, subject_of
from causalrec.syntax import tree

if TYPE_CHECKING:
    from causalrec.simulate.world import World

Kept = TypeVar("Kept")

CANDIDATES = 24
HISTORY_LIKENESS = 0.7
EDGE = 1e-9


@dataclass(frozen=True, eq=False)
class Draw:
    """`shape` is that of the noise; values set in `do` may broadcast against it.

    `picks` replaces the choice of a user or an item, so that its popularity and history come
    along. `do` on an id leaves those as they would have been, which is what cuts `Z -> I`.
    """

    world: World
    stream: str
    shape: tuple[int, ...]
    bias: float
    do: Mapping[str, Array] = field(default_factory=dict)
    picks: Mapping[str, Array] = field(default_factory=dict)
    time: Array | None = None
    direct_edges: bool = True
    stratified: bool = False
    noises: dict[object, Array] = field(default_factory=dict, repr=False)
    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, node: str) -> Array:
        # A stack in place of recursion, since a chain of nodes may be thousands long.
        pending = [node]
        while pending:
            last = pending[-1]
            if last in self._known:
                pending.pop()
            elif unknown := [each for each in self._inputs(last) if each not in self._known]:
                pending += unknown
            else:
                self._known[last] = self.do[last] if last in self.do else self._natural(last)
        return self._known[node]

    def setting(self, values: Mapping[str, Array]) -> Draw:
        return replace(self, do={**self.do, **values})

    def cause(self, node: str) -> Cause:
        return self.remembered(("cause", node), lambda: self.world.node_cause(node, self[node]))

    def remembered(self, key: object, compute: Callable[[], Kept]) -> Kept:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def passes(self, filters: tuple[str, ...]) -> Array:
        """Whether all of these nodes are 1, for each row."""
        passes = np.ones(self.shape, bool)
        for node in filters:
            passes &= self.spread_out(self[node])[..., 0] == 1
        return passes

    def spread_out(self, value: Array) -> Array:
        """With a row for each of the draw's, even if it is constant."""
        return np.broadcast_to(value, (*self.shape, value.shape[-1]))

    @property
    def direct_strength(self) -> float:
        return self.bias if self.direct_edges else 0.0

    @property
    def times(self) -> Array:
        """From 0 at the start of the log to 1 at its end."""
        return self.uniform("time") if self.time is None else self.time

    def noise(self, node: str, width: int = 1, purpose: str = "noise") -> Array:
        """A property of a user or an item has the same noise wherever that one appears."""
        side = self.world.reading.owners.get(node)
        if side is None:
            return self.uniform((node, purpose), width)
        normals = self.world.populations[side].normals((node, purpose), width)
        return ndtr(look_up(normals, self.owner_of(node)))

    def uniform(self, name: object, width: int = 1) -> Array:
        def draw() -> Array:
            chance = generator(self.world.seed, self.stream, name)
            count = int(np.prod(self.shape))
            if self.stratified:
                middles = (np.arange(count) + 0.5) / count
                drawn = chance.permuted(np.tile(middles[:, None], width), axis=0)
            else:
                drawn = chance.uniform(EDGE, 1 - EDGE, (count, width))
            return drawn.reshape(*self.shape, width)

        if not self.stratified:
            return self.remembered(("uniform", name, width), draw)
        if (name, width) not in self.noises:  # shared, as replicates are used again and again
            self.noises[name, width] = draw()
        return self.noises[name, width]

    def anyone(self, side: str, width: int = 1) -> Array:
        """Ids drawn evenly."""
        return (self.uniform((side, "anyone"), width) * len(self.world.populations[side])).astype(
            int
        )

    def pick(self, side: str) -> Array:
        """The id that the logging policy would choose: one of a few candidates, by their pull."""

        def choose() -> Array:
            if side in self.picks:
                return self.picks[side]
            if not (self.world.steers(side) and self.bias):
                return self.anyone(side)
            if (events := self.world.populations[side].events) is not None:
                weights = np.cumsum(events**self.bias)
                return np.searchsorted(weights, weights[-1] * self.uniform((side, "choice")))
            slate = self._slate(side)
            chances = softmax(self._pull(side, slate), 0)
            chosen = (chances.cumsum(0) < self.uniform((side, "choice"))).sum(0, keepdims=True)
            candidates = np.broadcast_to(slate, chances.shape)
            return np.take_along_axis(candidates, chosen.clip(max=CANDIDATES - 1), 0)[0]

        return self.remembered(("pick", side), choose)

    def chance_of_pick(self, side: str) -> Array:
        """How likely the policy was to choose the id in `picks`, given the row's other causes."""
        parents, owners = self.world.graph.parents(side), self.world.reading.owners
        is_recorded = self.world.populations[side].events is not None
        if is_recorded or all(owners.get(each) == side for each in parents):
            return constant(1)
        rivals = np.exp(self._pull(side, self._slate(side)[1:])).sum(0)
        own = np.exp(self._pull(side, self.picks[side]))
        return own / (own + rivals)

    def popularity(self, call: tree.Call, node: str | None = None) -> Array:
        """The true share behind `popularity(...)`, `last(...)` or `forecast(...)`."""
        reading = self.world.reading
        bound = call if call.function == "popularity" else reading.derived(subject_of(call))
        assert bound is not None
        side, stages = subject_of(bound), stages_of(bound)
        about = node or (None if bound is call else subject_of(call))
        spread = min(self.bias, 1) if about and reading.leads_to_owner(about) else 1
        shares = self.world.populations[side].shares(stages, spread)
        codes = self.owner_of(node) if node else self[side]
        if bound is call:
            return shares[codes, (self.times * stages).astype(int) if stages > 1 else 0]
        last, before = shares[codes, -1], shares[codes, max(0, stages - 2)]
        match call.function, call.positional:
            case "forecast", _:
                return np.clip(last + 0.5 * (last - before), shares.min(), 1)
            case _, (_, tree.Number(back)):
                return shares[codes, max(0, stages - int(back))]
        return last

    def _inputs(self, node: str) -> tuple[str, ...]:
        is_free = node in self.do or node in self.world.reading.ids
        return () if is_free else self.world.graph.parents(node)

    def _natural(self, node: str) -> Array:
        reading = self.world.reading
        if node in reading.ids:
            return self.pick(node)
        call = reading.derived(node)
        if call is None:
            return self.world.equations[node].value(self)
        others = [self.cause(each) for each in self._inputs(node) if each != subject_of(call)]
        push = 0.3 * pooled(RandomFunction(self.world.seed, node).network(others))
        if call.function == "popularity":
            return self.popularity(call, node) * np.exp(push)
        traits = look_up(self.world.populations[subject_of(call)].traits, self.owner_of(node))
        own = np.sqrt(1 - HISTORY_LIKENESS**2) * ndtri(self.noise(node, RANK))
        spread = min(self.bias, 1) if reading.leads_to_owner(node) else 1
        return spread * (HISTORY_LIKENESS * traits + own) + push

    def owner_of(self, node: str) -> Array:
        reading = self.world.reading
        side = reading.owners[node]
        return self[side] if node == side or reading.follows_owner(node) else self.pick(side)

    def _slate(self, side: str) -> Array:
        """Candidates along a new first axis."""
        return np.moveaxis(self.anyone(side, CANDIDATES), -1, 0)[..., None]

    def _pull(self, side: str, candidates: Array) -> Array:
        """A candidate's own popularity draws the choice, and any other cause draws its like."""
        reading, picks = self.world.reading, {**self.picks, side: candidates}
        for other in (each for each in reading.ids if each not in picks):
            if reading.hinges_on(side, other):
                # Where each choice hinges on the other, the first is made with anyone in mind.
                is_first = reading.order.index(side) < reading.order.index(other)
                is_open = is_first and reading.hinges_on(other, side)
                picks[other] = self.anyone(other) if is_open else self.pick(other)
        trial, candidate = replace(self, picks=picks), self.world.node_cause(side, candidates)
        pull = np.zeros(candidates.shape)
        for parent in self.world.graph.parents(side):
            cause = trial.cause(parent)
            is_own = reading.hinges_on(parent, side)
            pull = pull + (cause.signal if is_own else pooled(cause.traits * candidate.traits))
        return self.bias * pull
