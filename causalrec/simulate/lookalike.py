"""A world whose mechanisms are those of a fitted model, wherever the fit has one."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax

from causalrec.diagnostics import Diagnostic
from causalrec.plan.ir import Method
from causalrec.plan.models import cite
from causalrec.resolve.graph import Role
from causalrec.schema import Category, InputType, Number, Record
from causalrec.serve import Fit
from causalrec.simulate.arrays import Array, constant
from causalrec.simulate.bindings import function_of, is_position
from causalrec.simulate.draw import Draw
from causalrec.simulate.equations import Equation
from causalrec.simulate.fitted import Fitted, Recorded
from causalrec.simulate.marginals import QUANTILES, Marginal
from causalrec.simulate.population import Population
from causalrec.simulate.sizes import Sizes
from causalrec.simulate.types import Marginals, assume_marginals, drawn_columns
from causalrec.simulate.world import World
from causalrec.syntax import show, tree

RATE_ROUNDS = 4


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

    def derived(self, call: tree.Call, draw: Draw) -> Array:
        """As the fit learned it from the real log."""
        if (owner := self.schema.owners.get(show(call))) is None:
            return super().derived(call, draw)
        codes = draw[(self.graph.user if owner == "user" else self.graph.item) or ""]
        return torch.as_tensor(self.profile(show(call), codes)).cpu().numpy().reshape(codes.shape)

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
