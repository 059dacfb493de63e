"""Expectations and effects, as expressions over the fitted models."""

from collections.abc import Callable

from causalrec.plan.algebra import ZERO, apply, from_row, substitute
from causalrec.plan.averages import Averages, World
from causalrec.plan.builder import Builder
from causalrec.plan.integration import Integration
from causalrec.plan.ir import Constant, Input, Missing, Value, named
from causalrec.plan.models import Models
from causalrec.plan.recipes import GeneralRecipe, Recipe, Recipes
from causalrec.resolve.graph import Assignment, Contrast, Estimand, Expectation
from causalrec.schema import Category, InputType, Number
from causalrec.syntax import tree


class Queries:
    def __init__(
        self, models: Models, recipes: Recipes, value_of: Callable[[str, tree.Expr], Value]
    ) -> None:
        """`value_of` lowers an expression as a value of the named node."""
        self.models, self.recipes, self._value_of = models, recipes, value_of
        self.builder: Builder = models.builder
        self.graph = models.graph
        self.averages = Averages(models)
        self._references: dict[str, Value] = {}

    def value(self, estimand: Estimand) -> Value:
        if isinstance(estimand, Contrast):
            return self._effect(estimand)
        return self._expectation(estimand)

    def _expectation(self, query: Expectation) -> Value:
        world = {each.node: self._assigned(each) for each in (*query.do, *query.given)}
        recipe = self.recipes.recipe(query)
        if isinstance(recipe, GeneralRecipe):
            return self._integral(query, recipe, world)
        return self._outcome(query, recipe, world, world)

    def _effect(self, effect: Contrast) -> Value:
        if self.recipes.is_zero(effect):
            return ZERO
        recipe = self.recipes.recipe(effect)
        actual = {node: self._assigned(Assignment(node)) for node in effect.treatments}
        if isinstance(recipe, GeneralRecipe):
            return self._integral(effect, recipe, actual)
        between = self.models.structure.between(effect.treatments, effect.outcome)
        referenced = [node for node in between if node in self.graph.references]
        # A total effect through measured mediators is the plain one, whatever their references.
        is_held = effect.kind != "TE" or any(map(self.models.structure.is_latent, referenced))
        declared = {node: self._reference(node) for node in referenced if is_held}
        reference = {node: self._reference(node) for node in effect.treatments}
        # What follows from the reference item is that of no item in particular.
        followers = self.models.structure.known(effect.treatments, ()) - set(effect.treatments)
        starred = {node: self._reference(node) for node in followers} | reference | declared
        name, direct, indirect = {
            "TE": ("treated", actual, actual),
            "NDE": ("direct_only", actual, starred),
            "NIE": ("indirect_only", reference, actual),
        }[effect.kind]
        changed = named(name, self._outcome(effect, recipe, direct, indirect))
        baseline = named("baseline", self._outcome(effect, recipe, reference, starred))
        return apply("-", changed, baseline)

    def _integral(self, query: Estimand, recipe: GeneralRecipe, asked: World) -> Value:
        integration = Integration(
            self.averages, asked.__getitem__, self._reference, before_link=query.before_link
        )
        return integration.value(recipe.integral)

    def _outcome(self, query: Estimand, recipe: Recipe, direct: World, indirect: World) -> Value:
        """The outcome, when it reads treatments in one world and its mediators do in another."""
        model = self.models.distribution(recipe.outcome)
        value = model.score if query.before_link else model.mean(self.builder)
        # A stand-in keeps the front door's redrawn treatment apart from the one that is set.
        redrawn = {
            node: Input(f"<{node}>", type=self.models.node(node).type)
            for node in recipe.averaged
            if node in direct
        }
        value = substitute(value, self._by_node({**direct, **redrawn}))
        steps = {factor.node: self.averages.distribution(factor) for factor in recipe.steps}
        value = self.models.eliminate(value, indirect, steps)
        value = substitute(value, {mark: self.models.node(node) for node, mark in redrawn.items()})
        strata = {node: indirect[node] for node in recipe.strata}
        return from_row(self.averages.over_rows(value, recipe.averaged, strata))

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


def default_reference(node: str, kind: InputType | None) -> tree.Expr | None:
    """None where it is the mean embedding, which the language has no word for."""
    if isinstance(kind, Number):
        if kind.binary or (kind.discrete and 0 in kind.levels):
            return tree.Number(0)
        return tree.Call("mean", (tree.Name(node), tree.Keyword("on", tree.Name("log"))))
    return tree.Text(kind.labels[0]) if isinstance(kind, Category) and kind.labels else None
