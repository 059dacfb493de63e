"""Evaluates the language's expressions on a draw."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_softmax, logit

from causalrec.resolve import functions
from causalrec.simulate.arrays import CURVES, OPERATORS, Array, constant, pooled, total
from causalrec.simulate.functions import Cause, RandomFunction
from causalrec.simulate.population import RANK
from causalrec.simulate.statistics import statistic
from causalrec.syntax import show, tree
from causalrec.syntax.tree import Call, Expr, Name

if TYPE_CHECKING:
    from causalrec.simulate.draw import Draw

TRANSPARENT = ("stop", "mask", "snapshot", "copy")
TINY = 1e-12


def _divergence(first: Array, second: Array) -> Array:
    ours, theirs = log_softmax(first, -1), log_softmax(second, -1)
    return total(np.exp(ours) * (ours - theirs))


_OF_VECTORS: dict[str, Callable[..., Array]] = {
    "sqnorm": lambda x: total(x * x),
    "norm": lambda x: np.sqrt(total(x * x) + TINY),  # the average id has no length
    "cosine": lambda a, b: total(a * b) / np.sqrt(total(a * a) * total(b * b) + TINY),
    "kl": _divergence,
}


@dataclass(frozen=True)
class Scope:
    """`node` is the one whose mechanism is being evaluated, if any."""

    draw: Draw
    node: str | None = None

    def value(self, expr: Expr) -> Array:
        world = self.draw.world
        match expr:
            case tree.Number(number):
                return constant(number)
            case Name(name) if name in world.graph.nodes:
                return self._read(name)
            case Name(name) if name in world.graph.lets:
                let = world.graph.lets[name].expr
                return self.draw.remembered(("let", name, self.node), lambda: self.value(let))
            case Name(name):
                return constant({"missing": np.nan, "dim": RANK}.get(name, 0))
            case tree.Unary(sign, operand):
                return -self.value(operand) if sign == "-" else 1.0 * (self.value(operand) == 0)
            case tree.Binary(operator, Name(name), tree.Text(label)):
                return OPERATORS[operator](self.value(Name(name)), world.code_of(name, label, expr))
            case tree.Binary(operator, left, right):
                return OPERATORS[operator](self.value(left), self.value(right))
            case tree.Conditional(then, test, otherwise):
                return np.where(*map(self.value, (test, then, otherwise)))
            case Call():
                return self._call(expr)
        return self.other(expr)

    def other(self, expr: Expr) -> Array:
        raise self.draw.world.refusal(f"{show(expr)} cannot be simulated here", expr)

    def argument(self, model: Expr) -> Array:
        """A distribution's value before its link, or a plain expression's value."""
        if not (isinstance(model, Call) and model.function in functions.DISTRIBUTIONS):
            return self.value(model)
        if "logit" in model.keywords:
            return self.value(model.keywords["logit"])
        given = self.value(model.positional[0])
        is_chance = model.function == "bernoulli"
        return logit(given.clip(TINY, 1 - TINY)) if is_chance else given

    def cause(self, expr: Expr) -> Cause:
        world = self.draw.world
        expr = world.reading.unfolded(expr)
        if isinstance(expr, Call) and expr.function in TRANSPARENT:
            return self.cause(expr.positional[0])
        if isinstance(expr, Name) and expr.text in world.graph.nodes:
            return self.draw.cause(expr.text).scaled(self._strength(expr.text))
        name = _place(expr)
        return world.cause(name, self.value(expr), lambda on: self.on(on).value(expr))

    def on(self, draw: Draw) -> Scope:
        return replace(self, draw=draw)

    def prediction(self, model: Expr, *, before_link: bool) -> Array:
        world = self.draw.world
        core = world.reading.taken_apart(model).core
        assert core is not None
        is_node = isinstance(core, Name) and core.text in world.graph.nodes
        owners = (n for n in world.graph.mechanisms if world.reading.written(n).core is core)
        node = core.text if isinstance(core, Name) and is_node else next(owners, None)
        if node is None:
            return self.free_prediction(model, core, before_link=before_link)
        equation = world.equations[node]
        return equation.score(self.draw) if before_link else equation.mean(self.draw, gated=is_node)

    def free_prediction(self, model: Expr, core: Expr, *, before_link: bool) -> Array:
        """Of a model that is no node's mechanism."""
        score = self.argument(core)
        is_coin = isinstance(core, Call) and core.function == "bernoulli"
        return CURVES["sigmoid"](score) if is_coin and not before_link else score

    def _read(self, node: str) -> Array:
        value, strength = self.draw[node], self._strength(node)
        if strength == 1:
            return value
        centre = self.draw.world.pilot[node].mean(0)
        return centre + strength * (value - centre)

    def _strength(self, cause: str) -> float:
        is_removed = (cause, self.node) in self.draw.world.reading.removed_edges
        return self.draw.direct_strength if is_removed else 1.0

    def _call(self, call: Call) -> Array:
        function, arguments = call.function, call.positional
        if function in CURVES:
            return CURVES[function](*map(self.value, arguments))
        if function in _OF_VECTORS:
            return _OF_VECTORS[function](*map(self.value, arguments))
        if function in functions.LEARNED:
            return self._learned(call)
        if function in functions.STATISTICS:
            return statistic(self, call)
        if function in functions.DERIVED:
            return self.draw.world.derived(call, self.draw)
        if function in TRANSPARENT:
            return self.value(arguments[0])
        match function, arguments:
            case "batchnorm", (inner,):
                return self.cause(inner).signal
            case "pred" | "score", (model,):
                return self.prediction(model, before_link=function == "score")
            case "tune", _:
                low, high = map(self.value, arguments)
                return np.sqrt(low * high) if low > 0 else (low + high) / 2
        return self.other(call)

    def _learned(self, call: Call) -> Array:
        world = self.draw.world
        random = RandomFunction(world.seed, f"{show(call)} {world.occurrence(call)}")
        inputs = [each for each in call.positional if not isinstance(each, tree.Text)]
        causes = [self.cause(each) for each in inputs]
        match call.function, causes:
            case "embed", [cause]:
                return random.embedding(cause)
            case "dot" | "lightgcn" | "ease", [first, second]:
                if not (first.member or second.member):
                    left, right = map(self.value, inputs)
                    if left.shape[-1] == right.shape[-1] == RANK:
                        return total(left * right)
                return pooled(random.embedding(first) * random.embedding(second))
        vector = random.network(causes, interacts=call.function not in ("bias", "linear"))
        is_wide = call.keywords.get("out", tree.Number(1)) != tree.Number(1)
        return vector if is_wide else pooled(vector)


def _place(expr: Expr) -> str:
    return f"{show(expr)} at {expr.span}"
