"""Expectations and effects, as expressions over the fitted models."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from causalrec.identify.verdict import Kind
from causalrec.plan.algebra import (
    ONE,
    ZERO,
    apply,
    factors,
    from_row,
    inlined,
    product,
    substitute,
    summands,
)
from causalrec.plan.builder import Builder
from causalrec.plan.distributions import Distribution, next_depth
from causalrec.plan.errors import Refusal
from causalrec.plan.ir import (
    Constant,
    Input,
    Layer,
    Learned,
    Missing,
    Part,
    Value,
    bare,
    free_nodes,
    named,
    variables,
    walk,
)
from causalrec.plan.models import Models
from causalrec.plan.plan import Observation, RowSet
from causalrec.plan.recipes import Factor, Recipe, Recipes
from causalrec.plan.statistics import WeightedRows, statistic
from causalrec.resolve.graph import Assignment, Contrast, Estimand, Expectation
from causalrec.schema import Category, InputType, Number, Vector, propensity_input
from causalrec.syntax import tree

STUDY_DRAWS = 1024
RANKING_DRAWS = 64
"""A ranking scores every item for every user, and needs their order more than their level."""

World = Mapping[str, Value]


class Queries:
    def __init__(
        self, models: Models, recipes: Recipes, value_of: Callable[[str, tree.Expr], Value]
    ) -> None:
        """`value_of` lowers an expression as a value of the named node."""
        self.models, self.recipes, self._value_of = models, recipes, value_of
        self.builder: Builder = models.builder
        self.graph = models.graph
        self._populations: dict[tuple[tuple[str, ...], tuple[str, ...]], Layer] = {}
        self._steps: dict[Factor, Distribution] = {}
        self._references: dict[str, Value] = {}

    def value(self, estimand: Estimand) -> Value:
        if isinstance(estimand, Contrast):
            return self._effect(estimand)
        return self._expectation(estimand)

    def propensity(self) -> Value | None:
        node = self.graph.selection
        if node and self.graph.nodes[node].columns:
            return Input(propensity_input(node))
        if node in self.graph.mechanisms and node:
            return self.models.eliminate(self.models.distribution(Factor(node)).mean(self.builder))
        return None

    def _expectation(self, query: Expectation) -> Value:
        world = {each.node: self._assigned(each) for each in (*query.do, *query.given)}
        return self._outcome(query, self.recipes.recipe(query), world, world)

    def _effect(self, effect: Contrast) -> Value:
        if self.recipes.finding(effect).kind is Kind.NO_EFFECT:
            return ZERO
        recipe = self.recipes.recipe(effect)
        between = self.models.structure.between(effect.treatments, effect.outcome)
        referenced = [node for node in between if node in self.graph.references]
        # A total effect through measured mediators is the plain one, whatever their references.
        is_held = effect.kind != "TE" or any(map(self.models.structure.is_latent, referenced))
        declared = {node: self._reference(node) for node in referenced if is_held}
        actual = {node: self._assigned(Assignment(node)) for node in effect.treatments}
        reference = {node: self._reference(node) for node in effect.treatments}
        # What follows from the reference item is that of no item in particular.
        followers = self.models.structure.known(effect.treatments, ()) - set(effect.treatments)
        starred = {node: self._reference(node) for node in followers} | reference | declared
        direct, indirect = {
            "TE": (actual, actual),
            "NDE": (actual, starred),
            "NIE": (reference, actual),
        }[effect.kind]
        changed = self._outcome(effect, recipe, direct, indirect)
        return apply("-", changed, self._outcome(effect, recipe, reference, starred))

    def _outcome(self, query: Estimand, recipe: Recipe, direct: World, indirect: World) -> Value:
        """The outcome, when it reads treatments in one world and its mediators do in another."""
        model = self.models.distribution(recipe.outcome)
        value = model.score if query.before_link else model.mean(self.builder)
        # A stand-in keeps the front-door formula's redrawn treatment apart from the one that is
        # set.
        redrawn = {
            node: Input(f"<{node}>", type=self.models.node(node).type)
            for node in recipe.averaged
            if node in direct
        }
        value = substitute(value, self._by_node({**direct, **redrawn}))
        steps = {factor.node: self._step(factor) for factor in recipe.steps}
        value = self.models.eliminate(value, indirect, steps)
        value = substitute(value, {mark: self.models.node(node) for node, mark in redrawn.items()})
        return from_row(self._over_rows(value, recipe, indirect))

    def _by_node(self, world: World) -> dict[Value, Value]:
        return {self.models.node(node): value for node, value in world.items()}

    def _assigned(self, assignment: Assignment) -> Value:
        node = self.models.node(assignment.node)
        if assignment.value is None:
            return from_row(self.models.eliminate(node))
        return from_row(self.models.eliminate(self._value_of(node.name, assignment.value)))

    def _reference(self, node: str) -> Value:
        if node not in self._references:
            kind = self.builder.schema.types.get(node)
            if expr := self.graph.references.get(node) or default_reference(node, kind):
                value = self._assigned(Assignment(node, expr))
            elif self.models.structure.is_latent(node):
                value = Constant(0.0, type=self.models.node(node).type)
            else:
                value = Missing(node, type=self.builder.schema.types[node])
            self._references[node] = named(f"{node}_reference", value)
        return self._references[node]

    def _step(self, factor: Factor) -> Distribution:
        """A mediator's distribution. A normal one with no sd takes that of its residuals."""
        if factor not in self._steps:
            model = self.models.distribution(factor)
            if model.family == "normal" and model.sd is None:
                mean = self.models.eliminate(model.parameter)
                residual = apply("-", self.models.node(factor.node), mean)
                rows = (WeightedRows(RowSet.LOG, self.models.eliminate(product(*model.gates))),)
                doc = f"the spread of {factor.node} around its model"
                model = replace(model, sd=statistic(self.builder, "std", residual, rows, None, doc))
            self._steps[factor] = model
        return self._steps[factor]

    def _over_rows(self, value: Value, recipe: Recipe, world: World) -> Value:
        nodes = tuple(node for node in recipe.averaged if node in free_nodes(value))
        if not nodes:
            return value
        if isinstance(value.type, Vector):
            raise Refusal("a query must give one number for each row, not a vector")
        background = Learned(
            self._population(nodes, recipe.strata),
            options=(("depth", next_depth(value)),),
            arguments=_scalars([world[node] for node in recipe.strata]),
        )
        drawn = {
            node: apply("drawn", background, node=node, type=self.builder.schema.types[node])
            for node in nodes
        }
        body = substitute(value, self._by_node(drawn))
        is_per_row = variables(body) != variables(background)
        return (is_per_row and _hoisted(background, inlined(body))) or apply(
            "average", background, body
        )

    def _population(self, nodes: tuple[str, ...], strata: tuple[str, ...]) -> Layer:
        if (nodes, strata) not in self._populations:
            draws = RANKING_DRAWS if self.graph.user and self.graph.item else STUDY_DRAWS
            part = Part("Population", (list(nodes),), (("draws", draws),))
            layer = self.builder.layer(f"{'_'.join(nodes[:3])}_population", part, None)
            arguments = [apply("list", *map(self.models.node, nodes))]
            propensity = self.propensity()
            if strata or propensity:
                arguments.append(apply("list", *_scalars([self.models.node(n) for n in strata])))
            if propensity:
                arguments.append(apply("/", ONE, propensity))
            method = self.builder.method(
                f"observe_{layer.name}",
                f"Keep a sample of {', '.join(nodes)} from the whole log, to average over.",
                from_row(Learned(layer, "learn", arguments=tuple(arguments))),
            )
            self.builder.observations.append(Observation(layer, method, RowSet.LOG, whole=True))
            self._populations[nodes, strata] = layer
        return self._populations[nodes, strata]


def default_reference(node: str, kind: InputType | None) -> tree.Expr | None:
    """None where it is the mean embedding, which the language has no word for."""
    if isinstance(kind, Number):
        if kind.binary or (kind.discrete and 0 in kind.levels):
            return tree.Number(0)
        return tree.Call("mean", (tree.Name(node), tree.Keyword("on", tree.Name("log"))))
    return tree.Text(kind.labels[0]) if isinstance(kind, Category) and kind.labels else None


def _scalars(values: list[Value]) -> tuple[Value, ...]:
    return tuple(
        part
        for value in values
        for part in (
            [apply("component", value, place=n) for n in range(value.type.width)]
            if isinstance(value.type, Vector)
            else [value]
        )
    )


def _hoisted(background: Value, body: Value) -> Value | None:
    """The average moved inside sums and products, which is exact, if that frees it of rows."""
    result: Value = ZERO
    for sign, term in summands(body):
        drawn = [part for part in factors(term) if background in walk(part)]
        if any(part not in variables(background) for part in variables(*drawn)):
            return None
        rest = [part for part in factors(term) if part not in drawn]
        averaged = [apply("average", background, bare(product(*drawn)))] if drawn else []
        result = apply("+" if sign > 0 else "-", result, product(*rest, *averaged))
    return result
