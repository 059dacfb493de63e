"""Structural equations that a fitted model supplies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.special import logit

from causalrec.plan.ir import Free, Input, Method
from causalrec.resolve.graph import Role
from causalrec.schema import Category, Number, Record
from causalrec.simulate.arrays import Array
from causalrec.simulate.draw import Draw
from causalrec.simulate.equations import Equation
from causalrec.simulate.expressions import TINY
from causalrec.simulate.links import Classes, Link, Normal, Rounded
from causalrec.syntax import tree

if TYPE_CHECKING:
    from causalrec.simulate.lookalike import Lookalike

LEAST_NOISE = 0.1
CHUNK_ROWS = 2**15


@dataclass(frozen=True, eq=False)
class Recorded(Equation):
    """A property of a user or an item, as the log had it."""

    world: Lookalike

    def value(self, draw: Draw) -> Array:
        codes = draw.owner_of(self.node)
        saved: Array = np.asarray(torch.as_tensor(self.world.profile(self.node, codes)).cpu())
        saved = saved.reshape(*codes.shape[:-1], -1)
        if isinstance(self.world.schema.types[self.node], Category):
            values = self.marginals[0].values
            return np.asarray(values[(saved - 1).clip(0, len(values) - 1)])
        return np.where(np.isnan(saved), float(np.median(self.marginals[0].values)), saved)

    def expected(self, draw: Draw, *, gated: bool = True) -> Array:
        return self.value(draw)

    def likelihood(self, draw: Draw, value: Array) -> Array:
        return np.asarray(np.isclose(self.value(draw), value).all(-1, keepdims=True), float)


@dataclass(frozen=True, eq=False)
class Fitted(Equation):
    """A fitted score that is no probability, as under a ranking or squared loss, is rescaled."""

    world: Lookalike
    method: Method

    def link(self, draw: Draw) -> Link:
        if self.written.family == "categorical":
            kind = self.world.schema.types.get(self.node)
            if isinstance(kind, Number):
                return Classes(np.array(kind.levels))
            return Classes(self.marginals[0].values if kind else np.arange(len(self._moments[0])))
        if self._is_coin or not self._is_exact or self._is_latent or len(self.marginals) != 1:
            return super().link(draw)
        kind = self.world.schema.types[self.node]
        assert isinstance(kind, Number)
        unexplained = max(kind.std**2 - self._moments[1].item() ** 2, LEAST_NOISE * kind.std**2)
        sd = float(np.sqrt(unexplained))
        return Rounded(sd, np.sort(self.marginals[0].values)) if kind.discrete else Normal(sd)

    def _drive(self, draw: Draw) -> Array:
        score, removed = self._computed(draw), self.world.reading.removed_edges
        direct = [cause for cause, effect in removed if effect == self.node]
        if not direct or draw.direct_strength == 1:
            return score
        held = {parent: draw[parent] for parent in self.world.graph.parents(self.node)}
        averages = {
            node: np.array([-1]) if node in self.world.populations else self._average(node)
            for node in direct
        }
        without = self._computed(draw.setting(held | averages))
        return without + draw.direct_strength * (score - without)

    def _average(self, node: str) -> Array:
        return np.asarray(self.world.pilot[node].mean(0))

    @torch.no_grad()
    def _computed(self, draw: Draw) -> Array:
        runnable = self.world.fit.runnable
        values = {each.name: self._source(draw, each.name) for each in self.method.parameters}
        shape = np.broadcast_shapes(*(value.shape[:-1] for value in values.values()))
        flat = {
            name: np.broadcast_to(value, (*shape, value.shape[-1])).reshape(-1, value.shape[-1])
            for name, value in values.items()
        }
        runnable.model.eval()
        parts = []
        for start in range(0, int(np.prod(shape)), CHUNK_ROWS):
            rows = {name: value[start : start + CHUNK_ROWS] for name, value in flat.items()}
            inputs = {name: self._encoded(name, value) for name, value in rows.items()}
            result = runnable.call(self.method, _reader(inputs)).cpu().double().numpy()
            parts.append(result.reshape(len(next(iter(rows.values()), "1")), -1))
        score = np.concatenate(parts).reshape(*shape, -1)
        core = self.written.core
        if isinstance(core, tree.Call) and core.positional:
            linked = {"bernoulli": logit, "categorical": np.log}.get(core.function)
            return linked(score.clip(TINY, 1 - TINY)) if linked else score
        return score

    def _source(self, draw: Draw, name: str) -> Array:
        """The node's value or, where the fit looks it up by id, that id."""
        world = self.world
        if not self._is_looked_up(name):
            is_set = name in draw.do  # C=0 sets every component
            return draw[name] * np.ones(world.pilot[name].shape[-1] if is_set else 1)
        if name in world.reading.owners:
            return draw.owner_of(name)
        side = world.graph.user if world.schema.owners[name] == "user" else world.graph.item
        return draw[side or ""]

    def _is_looked_up(self, name: str) -> bool:
        world = self.world
        is_record = isinstance(world.schema.types.get(name), Record)
        return is_record or name in world.populations or name not in world.graph.nodes

    def _encoded(self, name: str, value: Array) -> object:
        world, device = self.world, self.world.fit.runnable.device
        if self._is_looked_up(name):
            return world.profile(name, value)
        if isinstance(world.schema.types.get(name), Category):
            values = world.marginals[name][0].values
            order = np.argsort(values)
            places = order[np.searchsorted(values, value[:, 0], sorter=order) % len(order)]
            return torch.tensor(np.where(np.isnan(value[:, 0]), 0, places + 1), device=device)
        cells = value[:, 0] if value.shape[-1] == 1 else value
        return torch.tensor(cells, dtype=torch.float32, device=device)

    @cached_property
    def _is_exact(self) -> bool:
        if self._is_coin:
            return self.written.family == "bernoulli"
        is_number = isinstance(self.world.schema.types.get(self.node, Number()), Number)
        return self.written.family == "categorical" or (
            is_number and self.written.family != "ranking"
        )

    @property
    def _needs_offset(self) -> bool:
        """Sampled negatives and corrections leave an outcome's fitted rate off the log's."""
        graph, reading = self.world.graph, self.world.reading
        is_corrected = graph.selection and graph.nodes[self.node].role is Role.OUTCOME
        return self._is_coin and bool(
            not self._is_exact or self.node in reading.filters or is_corrected
        )


def _reader(inputs: dict[str, object]) -> Callable[[Free | Input], object]:
    return lambda each: inputs[each.name]
