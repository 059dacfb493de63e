"""A world whose mechanisms are those of a fitted model, wherever the fit has one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax

from causalrec.diagnostics import Diagnostic
from causalrec.plan.ir import Free, Input, Method
from causalrec.plan.models import cite
from causalrec.resolve.graph import Role
from causalrec.schema import Category, InputType, Number, Record
from causalrec.serve import Fit
from causalrec.simulate.arrays import Array, constant
from causalrec.simulate.bindings import function_of, is_position
from causalrec.simulate.draw import Draw
from causalrec.simulate.equations import Equation
from causalrec.simulate.expressions import TINY
from causalrec.simulate.links import Classes, Link, Normal, Rounded
from causalrec.simulate.marginals import QUANTILES, Marginal
from causalrec.simulate.population import Population
from causalrec.simulate.sizes import Sizes
from causalrec.simulate.types import Marginals, assume_marginals, drawn_columns
from causalrec.simulate.world import World
from causalrec.syntax import tree

RATE_ROUNDS = 4
LEAST_NOISE = 0.1
CHUNK_ROWS = 2**15


class Lookalike(World):
    def __init__(
        self, fit: Fit, marginals: Marginals, sizes: Sizes, seed: int, bias: float
    ) -> None:
        plan = fit.runnable.plan
        super().__init__(plan.graph, marginals, sizes, seed, bias)
        self.fit, self.schema = fit, plan.schema
        self.populations = {side: self._population(side) for side in self.reading.ids}
        self.equations = {node: self._equation(node) for node in self.graph.nodes}

    @property
    def invented(self) -> list[str]:
        """The nodes with causes whose mechanisms the fit never learned."""
        return [
            node
            for node, equation in self.equations.items()
            if type(equation) is Equation and node in self.reading.learned
            if node not in self.reading.ids and not self.reading.derived(node)
        ]

    def _population(self, side: str) -> Population:
        fit, is_user = self.fit, side == self.graph.user
        ids = fit.encoder.user_ids if is_user else fit.encoder.item_ids
        if is_user:
            counts = fit.seen.starts.diff() if fit.seen is not None else None
        else:
            counts = fit.item_counts
        labels = np.array([str(each) for each in ids.to_pylist()])
        events = None if counts is None else counts.cpu().numpy()[1:] + 0.5
        return Population(side, labels, self.seed, events)

    def _equation(self, node: str) -> Equation:
        kind, owner = self.schema.types.get(node), self.reading.owners.get(node)
        is_property = owner not in (None, node) and node in self.schema.owners
        if is_property and self.marginals[node] and not isinstance(kind, Record):
            return Recorded(self, node)
        method = self._method(node)
        return Fitted(self, node, method) if method else Equation(self, node)

    def _method(self, node: str) -> Method | None:
        """A method is headed by the statement that it computes."""
        if node not in self.graph.mechanisms:
            return None
        core = self.reading.written(node).core
        lets = (let for let in self.graph.lets.values() if let.expr is core)
        docs = {cite(each) for each in (self.graph.mechanisms[node], *lets)}
        for method in (each for each in self.fit.runnable.plan.methods if each.doc in docs):
            names = (each.name for each in method.parameters)
            return method if all(map(self._can_supply, names)) else None
        return None

    def _can_supply(self, name: str) -> bool:
        is_plain = name in self.graph.nodes and not isinstance(self.schema.types.get(name), Record)
        return is_plain or name in self.schema.owners

    def profile(self, name: str, codes: Array) -> object:
        """What the fit saved about these users or items, in one flat row each."""
        flat = torch.from_numpy(codes.ravel() + 1)
        sides = (flat, None) if self.schema.owners[name] == "user" else (None, flat)
        return self.fit.encoder.pairs(*sides).to(self.fit.runnable.device)[name]


@dataclass(frozen=True, eq=False)
class Recorded(Equation):
    """A property of a user or an item, as the log had it."""

    world: Lookalike

    def value(self, draw: Draw) -> Array:
        codes = draw.owner_of(self.node)
        saved = np.asarray(torch.as_tensor(self.world.profile(self.node, codes)).cpu())
        saved = saved.reshape(*codes.shape[:-1], -1)
        if isinstance(self.world.schema.types[self.node], Category):
            values = self.marginals[0].values
            return np.asarray(values[(saved - 1).clip(0, len(values) - 1)])
        return np.where(np.isnan(saved), np.median(self.marginals[0].values), saved)

    def expected(self, draw: Draw, *, gated: bool = True) -> Array:
        return self.value(draw)

    def likelihood(self, draw: Draw, value: Array) -> Array:
        return 1.0 * np.isclose(self.value(draw), value).all(-1, keepdims=True)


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


def lookalike(fit: Fit, rows: int | None, seed: int, bias: float) -> World:
    schema = fit.encoder.schema
    sizes = replace(
        Sizes.of(schema.rows if rows is None else rows, None, None),
        users=schema.users,
        items=schema.items,
    )
    marginals = wanted = _marginals(fit)
    for _ in range(RATE_ROUNDS):
        with np.errstate(all="ignore"):
            marginals = _nearer(Lookalike(fit, marginals, sizes, seed, 1.0), wanted)
    world = Lookalike(fit, marginals, sizes, seed, bias)
    if invented := world.invented:
        message = f"the run has no mechanism for {', '.join(invented)}, so random ones are used"
        world.notes = (Diagnostic("note", message),)
    return world


def _nearer(world: World, wanted: Marginals) -> Marginals:
    """Moves each two-valued outcome's own rate, so that gates and selection leave the log's."""
    marginals, draw = dict(world.marginals), world.traffic
    kept = constant(1)
    for name in world.reading.filters:
        kept = kept * world.equations[name].expected(draw)
    for name, node in world.graph.nodes.items():
        if node.role is Role.OUTCOME and len(wanted[name]) == 1 and wanted[name][0].binary:
            logged = float((draw[name] * kept).mean() / draw.spread_out(kept).mean())
            target, own = (each[name][0].shares for each in (wanted, marginals))
            assert target is not None and own is not None
            shift = logit(target[1]) - logit(np.clip(logged, 1e-4, 1 - 1e-4))
            marginals[name] = (Marginal.coin(float(expit(logit(own[1]) + shift))),)
    return marginals


def _marginals(fit: Fit) -> Marginals:
    graph, types = fit.runnable.plan.graph, fit.encoder.schema.types
    marginals = dict(assume_marginals(graph)[0])
    for name, node in graph.nodes.items():
        columns = drawn_columns(node)
        if len(columns) == len(node.columns) == 1 and (found := _marginal(types[name], columns[0])):
            marginals[name] = (found,)
    return marginals


def _marginal(kind: InputType, column: tree.Expr) -> Marginal | None:
    """A run keeps no counts: only a number's levels, mean and spread, and a category's order."""
    if isinstance(kind, Category):
        if function_of(column) == "bucket":
            return Marginal.evenly(np.array(list(map(_inside, kind.labels))))
        by_rank = 1 / np.sqrt(np.arange(1, len(kind.labels) + 1))
        return replace(Marginal.category(kind.labels), shares=by_rank / by_rank.sum())
    if not isinstance(kind, Number):
        return None
    levels = np.array(kind.levels)
    if not kind.discrete:
        return Marginal(np.interp(QUANTILES, np.linspace(0, 1, len(levels)), levels))
    standard = (levels - kind.mean) / kind.std
    moments = np.stack([standard, standard**2 - 1])
    weights = minimize(lambda w: logsumexp(w @ moments) + 1e-6 * w @ w, np.zeros(2)).x
    marginal = Marginal(levels, softmax(weights @ moments))
    return marginal.from_the_top() if is_position(column) else marginal


def _inside(bucket: str) -> float:
    """A number in the bin labelled "up to 10", "10 to 25" or "over 25"."""
    match bucket.split():
        case ["up", "to", edge]:
            return float(edge) - abs(float(edge)) / 10
        case ["over", edge]:
            return float(edge) + (abs(float(edge)) / 10 or 1)
        case [low, "to", high]:
            return (float(low) + float(high)) / 2
    return 1.0
