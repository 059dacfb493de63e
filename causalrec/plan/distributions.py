"""Distributions as the compiler sees them: their means, their losses and sums over their values."""

import math
from dataclasses import dataclass

from causalrec.plan.algebra import ONE, ZERO, apply, product, substitute
from causalrec.plan.builder import Builder, origin
from causalrec.plan.errors import BeyondCompiler, Refusal
from causalrec.plan.ir import (
    Apply,
    Constant,
    Free,
    Layer,
    Learned,
    Value,
    bare,
    is_call,
    variables,
    walk,
)
from causalrec.schema import BINARY, Category, Number, Record, Vector

NORMAL_POINTS = 32


@dataclass(frozen=True)
class Distribution:
    """`parameter` is the value before the link or, if `linked`, after it. The distribution holds
    where every gate is 1, and is 0 elsewhere. `node` is whose data it models by default. `unit` is
    the size of an ordinary error, for a normal with no `sd`. A categorical distribution treats a
    continuous node as classes around its quantiles, and `class_means` holds the value of each.
    """

    family: str
    parameter: Value
    linked: bool = False
    sd: Value | None = None
    gates: tuple[Value, ...] = ()
    node: str | None = None
    unit: float = 1.0
    class_means: Layer | None = None

    @property
    def score(self) -> Value:
        if not self.linked:
            return self.parameter
        return apply("logit" if self.family == "bernoulli" else "log", self.parameter)

    def mean(self, builder: Builder) -> Value:
        if self.family == "bernoulli" and not self.linked:
            return product(*self.gates, apply("sigmoid", self.parameter))
        if self.family != "categorical":
            return product(*self.gates, self.parameter)
        if not (self.node and isinstance(builder.schema.types.get(self.node), Number)):
            raise Refusal(
                f"{self.node or 'this distribution'} is a category, which has no mean",
                hint='make it a number, as in `from answer == "yes"`',
            )
        outcome = Free(self.node, type=builder.schema.types[self.node])
        return self.average(outcome, outcome, builder)

    def open_loss(self, label: Value, builder: Builder, *, exact: bool = False) -> Value:
        """The loss where the gates are open. If `exact`, it keeps the likelihood's constant."""
        if self.family == "categorical":
            return apply("categorical_loss", self.score, builder.code(label)[0])
        _check_label(self.family, label)
        if self.family == "bernoulli":
            loss = apply("bernoulli_loss", self.score, label, type=self.parameter.type)
        else:
            sd = self.sd or Constant(self.unit)
            if isinstance(sd, Constant) and not exact:
                loss = apply("squared_loss", self.parameter, label, type=self.parameter.type)
                loss = apply("/", loss, Constant(sd.value**2))
            else:
                loss = apply("normal_loss", self.parameter, label, sd, type=self.parameter.type)
        return apply("sum", loss) if isinstance(loss.type, Vector) else loss

    def density(self, value: Free, builder: Builder) -> Value:
        """The probability of the node's value or, for a normal, its density."""
        if self.family == "bernoulli":
            return apply("bernoulli_chance", self.mean(builder), value)
        if self.gates or self.family == "ranking":
            raise BeyondCompiler(
                f"this formula weights rows by the density of {value.name}, which a gated or "
                "ranking distribution does not have",
                hint=f"give {value.name} a plain normal, bernoulli or categorical distribution",
            )
        return apply("density", self.open_loss(value, builder, exact=True))

    def average(self, body: Value, node: Free, builder: Builder, *, of_loss: bool = False) -> Value:
        """The body with `node` drawn from this distribution and averaged out."""
        if self.family == "ranking":
            raise Refusal(
                f"{node.name} has a ranking distribution, whose values cannot be averaged over",
                hint="give it bernoulli(...) or normal(...)",
            )
        if isinstance(self.parameter.type, Vector) and self.family != "categorical":
            raise Refusal(f"{node.name} is a random vector, which cannot be averaged over yet")
        if self.family == "bernoulli":
            chance = self.mean(builder)
            if not of_loss and substitute(body, {node: ZERO}) == ZERO:
                return product(chance, substitute(body, {node: ONE}))
            return _over(body, node, "bernoulli_draws", (chance,), 2, of_loss)
        if self.family == "normal":
            parameters: tuple[Value, ...] = (self.parameter, self.sd or Constant(self.unit))
            inner = _over(body, node, "normal_draws", parameters, NORMAL_POINTS, of_loss)
        else:
            parameters = (self.score,)
            if self.class_means:
                parameters += (Learned(self.class_means, "values"),)
            elif node.name in builder.schema.types and isinstance(node.type, Number):
                parameters += (Learned(builder.levels(node.name), "values"),)
            count = self.score.type.width if isinstance(self.score.type, Vector) else 1
            inner = _over(body, node, "categorical_draws", parameters, count, of_loss)
        if not self.gates:
            return inner
        return apply("where", product(*self.gates), inner, substitute(body, {node: ZERO}))

    @property
    def value_type(self) -> Number | Vector:
        if self.family == "bernoulli":
            return BINARY
        kind = self.parameter.type
        return kind if isinstance(kind, Vector) and self.family == "normal" else Number()


def next_depth(body: Value) -> int:
    """An axis that no average within the body uses."""
    parts = (part for part in walk(body) if isinstance(part, Apply | Learned))
    depths = (dict(part.options).get("depth") for part in parts)
    return 1 + max((depth for depth in depths if isinstance(depth, int)), default=0)


def fan_out(body: Value) -> int:
    """How many values one row becomes. An average that no row takes part in costs nothing."""
    widest: dict[object, int] = {}
    for part in walk(body):
        if is_call(part, "average") and variables(part):
            draws = part.arguments[0]
            assert isinstance(draws, Apply | Learned)
            options = dict(draws.options)
            known = dict(draws.layer.part.options) if isinstance(draws, Learned) else options
            count = known.get("draws") or known["count"]
            assert isinstance(count, int)
            widest[options["depth"]] = max(count, widest.get(options["depth"], 1))
    return math.prod(widest.values())


def _over(
    body: Value, node: Free, kind: str, parameters: tuple[Value, ...], count: int, of_loss: bool
) -> Value:
    draws = apply(kind, *parameters, depth=next_depth(body), node=node.name, count=count)
    drawn = substitute(body, {node: apply("values", draws, type=node.type)})
    return apply("marginal_loss" if of_loss else "average", draws, drawn)


def _check_label(family: str, label: Value) -> None:
    name, kind = origin(label), bare(label).type
    if isinstance(kind, Category | Record):
        example = kind.labels[0] if isinstance(kind, Category) and kind.labels else "yes"
        raise Refusal(
            f"{name} holds text or several columns, but a {family} distribution models one number",
            hint=f'bind it to a number, as in `{name} from answer == "{example}"`',
        )
    levels = kind.levels if isinstance(kind, Number) else ()
    if family == "bernoulli" and name and levels and not 0 <= levels[0] <= levels[-1] <= 1:
        raise Refusal(
            f"{name} runs from {levels[0]:g} to {levels[-1]:g}, but bernoulli models 0 and 1",
            hint=f"use normal(...), or a threshold such as `{name} from rating >= 4`",
        )
