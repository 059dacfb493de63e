"""Which models answer an estimand, and which nodes are averaged out around them.

The graph's own mechanisms are used wherever their product is the identified formula. Where a hidden
cause spoils that, the formula's own regressions are fitted in their place. What no named rule
covers becomes an integral.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx

from causalrec.identify import Finding, Kind, Rule, find, separated
from causalrec.plan.errors import BeyondCompiler, Refusal, at
from causalrec.plan.integrals import Chance, Integral, Mean, OverRows, integral, model_of
from causalrec.plan.structure import MOST_CLASSES, Factor, Structure, is_continuous
from causalrec.resolve.graph import Contrast, Estimand, Graph
from causalrec.schema import Schema
from causalrec.syntax import tree

MOST_STEPS = 20
MOST_SMOOTHED_NODES = 2


@dataclass(frozen=True)
class Recipe:
    """`steps` are measured nodes that follow their own models, causes first. `averaged` nodes take
    the values of training rows that agree on `strata`. If a treatment is among them, the outcome
    reads it from those rows while the steps read the intervention: the front-door formula.
    """

    outcome: Factor
    steps: tuple[Factor, ...] = ()
    averaged: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()
    treatments: tuple[str, ...] = ()

    @property
    def models(self) -> dict[Factor, bool]:
        """Each model that it reads, and whether for its whole distribution or just its mean."""
        return {self.outcome: False} | dict.fromkeys(self.steps, True)


@dataclass(frozen=True)
class GeneralRecipe:
    """The identified formula, term by term. `models` and `averaged` are as in `Recipe`."""

    integral: Integral
    models: Mapping[Factor, bool]
    averaged: tuple[str, ...]


class Recipes:
    """Adjustment sets are taken as found: `identify` has DoWhy confirm them beforehand."""

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph = graph
        self.structure = Structure(graph, schema)
        self._findings: dict[Estimand, Finding] = {}
        self._recipes: dict[Estimand, Recipe | GeneralRecipe] = {}

    def finding(self, estimand: Estimand) -> Finding:
        if estimand not in self._findings:
            self._findings[estimand] = find(self.graph, estimand, confirm=False)
        return self._findings[estimand]

    def after_defaults(self, graph: Graph) -> "Recipes":
        """For the same graph with defaults added, which change no finding."""
        recipes = Recipes(graph, self.structure.schema)
        recipes._findings = self._findings
        return recipes

    def is_zero(self, estimand: Estimand) -> bool:
        """Whether it is an effect along paths that the graph does not have."""
        finding = self.finding(estimand)
        return isinstance(estimand, Contrast) and (
            finding.kind is Kind.NO_EFFECT or finding.rule is Rule.ZERO
        )

    def recipe(self, estimand: Estimand) -> Recipe | GeneralRecipe:
        if estimand not in self._recipes:
            with at(estimand.span):
                self._recipes[estimand] = self._choose(estimand, self.finding(estimand))
        return self._recipes[estimand]

    def _choose(self, estimand: Estimand, finding: Finding) -> Recipe | GeneralRecipe:
        if finding.kind is Kind.UNIDENTIFIED:
            raise Refusal(finding.explanation)
        treatments, conditions = estimand.treatments, estimand.conditions
        affected = self.structure.descendants(treatments)
        if finding.kind is Kind.NO_EFFECT and affected.isdisjoint(conditions):
            treatments = ()
        structural = self._structural(estimand.outcome, treatments, conditions, finding)
        direct = self._by_regression(estimand, treatments, finding)
        if direct and (not structural or self._is_simpler(direct, structural, estimand)):
            return self._smoothed(direct)
        return self._smoothed(structural) if structural else self._general(finding)

    def _smoothed(self, recipe: Recipe) -> Recipe:
        """Few rows agree on a continuous condition, so a few averaged nodes are regressed on it."""
        graph, structure, nodes = self.graph, self.structure, recipe.averaged
        if (
            graph.user
            or graph.item
            or len(nodes) > MOST_SMOOTHED_NODES
            or not set(nodes).isdisjoint(recipe.treatments)
            or not any(is_continuous(structure.schema.types.get(node)) for node in recipe.strata)
            or not all(map(structure.can_model, nodes))
        ):
            return recipe
        given = [structure.relevant([n], recipe.strata + nodes[:k]) for k, n in enumerate(nodes)]
        factors = tuple(map(structure.factor, nodes, map(set, given)))
        fitted = {term.subject for term in graph.training.terms}
        if not all(given) or (fitted and not fitted >= set(map(tree.Name, nodes))):
            return recipe
        return replace(recipe, steps=factors + recipe.steps, averaged=(), strata=())

    def _general(self, finding: Finding) -> GeneralRecipe:
        if finding.kind is Kind.MECHANISM or not finding.expression:
            raise BeyondCompiler(
                "this query sets a latent, and a hidden cause keeps the mechanisms from giving its "
                f"formula: {finding.formula}",
                hint="measure the latent or the hidden cause",
            )
        whole = integral(finding.expression, finding.estimand.outcome, self.structure)
        models: dict[Factor, bool] = {}
        for term in whole.terms:
            if isinstance(term, Chance):
                self._check_modelled(term.variable.node)
            if factor := model_of(term, self.structure):
                models[factor] = models.get(factor, False) or not isinstance(term, Mean)
        averaged = {
            v.node for term in whole.terms if isinstance(term, OverRows) for v in term.bound
        }
        return GeneralRecipe(whole, models, self.structure.ordered(averaged))

    def _check_modelled(self, node: str) -> None:
        if not self.structure.can_model(node):
            raise BeyondCompiler(
                f"this formula weights rows by the chance of {node}, so it must be one number or "
                f"one category of at most {MOST_CLASSES:,} values, and not the user or the item",
                hint="declare each of its columns as an observed node of its own",
            )

    def _is_simpler(self, direct: Recipe, structural: Recipe, estimand: Estimand) -> bool:
        """One regression beats a chain of default models, but never a written mechanism."""
        if direct.outcome.given is not None and self.structure.regression(
            direct.outcome.node, direct.outcome.given
        ):
            return True
        if estimand.outcome in self.graph.mechanisms:
            return False
        if isinstance(estimand, Contrast) and self._has_natural_effects:
            return False  # a total effect must come from the same models as its parts
        return bool(structural.steps) or bool(structural.strata and not direct.averaged)

    @cached_property
    def _has_natural_effects(self) -> bool:
        estimands = (each for query in self.graph.queries for each in query.estimands)
        return any(isinstance(each, Contrast) and each.kind != "TE" for each in estimands)

    def _structural(
        self,
        outcome: str,
        treatments: tuple[str, ...],
        conditions: tuple[str, ...],
        finding: Finding,
    ) -> Recipe | None:
        structure = self.structure
        known = structure.known(treatments, conditions)
        affected = structure.descendants(treatments)
        steps: set[str] = set()
        averaged: set[str] = set()
        pending = [outcome]
        while pending:
            for node in structure.reads(pending.pop(), stop=known) - known - steps - averaged:
                if node in affected or structure.can_follow(node, conditions):
                    steps.add(node)
                    pending.append(node)
                else:
                    averaged.add(node)
        if len(steps) > MOST_STEPS or not all(map(structure.can_model, steps)):
            return None
        if (
            averaged
            and not affected.isdisjoint(conditions)
            and not self._apart(averaged, conditions, treatments)
        ):
            return None
        context = {*treatments, *conditions, *averaged, *steps, *finding.adjustment}
        modelled = [outcome, *steps]
        if not all(self._screens_off(node, context, known, conditions) for node in modelled):
            return None
        adjusted = {*averaged, *conditions, *finding.adjustment}
        if not (
            all(self._unconfounded(structure.inputs(node, stop=known), node) for node in modelled)
            or (
                affected.isdisjoint(conditions)
                and self._unconfounded(set(treatments), outcome, adjusted)
            )
        ):
            return None
        ordered = structure.ordered(averaged)
        return Recipe(
            Factor(outcome),
            tuple(Factor(node) for node in structure.ordered(steps)),
            ordered,
            self._strata(ordered, tuple(c for c in conditions if c not in affected)),
            treatments,
        )

    def _by_regression(
        self, estimand: Estimand, treatments: tuple[str, ...], finding: Finding
    ) -> Recipe | None:
        outcome, conditions = estimand.outcome, estimand.conditions
        if not self.graph.nodes[outcome].measured or finding.kind is Kind.MECHANISM:
            return None
        mediators: tuple[str, ...] = ()
        averaged = self.structure.ordered(finding.adjustment)
        if finding.rule is Rule.MEDIATION:
            between = self.structure.between(treatments, outcome)
            mediators = tuple(node for node in between if self.graph.nodes[node].measured)
        elif finding.rule is Rule.FRONTDOOR:
            mediators = self.structure.ordered(finding.mediators)
            averaged = self.structure.ordered(treatments)
        elif finding.rule is Rule.ID or (finding.kind is Kind.NO_EFFECT and treatments):
            return None
        if len(mediators) > MOST_STEPS:
            raise BeyondCompiler(
                f"this query sums over {len(mediators)} mediators, and the limit is {MOST_STEPS}"
            )
        if not all(map(self.structure.can_model, mediators)):
            return None
        base = {*treatments, *conditions, *finding.adjustment}
        known = self.structure.known(treatments, conditions)
        averaged = tuple(node for node in averaged if node in treatments or node not in known)
        factor = self.structure.factor
        steps = [factor(node, base | set(mediators[:n])) for n, node in enumerate(mediators)]
        return Recipe(
            factor(outcome, base | set(mediators)),
            tuple(steps),
            averaged,
            self._strata(averaged, conditions),
            treatments,
        )

    def _screens_off(
        self, node: str, context: set[str], known: set[str], conditions: tuple[str, ...]
    ) -> bool:
        """Whether the node's inputs hold all that the rest of the formula says about it."""
        inputs = self.structure.inputs(node, stop=known)
        earlier = context - self.structure.descendants([node]) | set(conditions)
        return separated(self.graph.dag, {node}, earlier - inputs - {node}, inputs)

    def _unconfounded(self, causes: set[str], node: str, given: set[str] | None = None) -> bool:
        cut = nx.restricted_view(self.graph.dag, (), list(self.graph.dag.out_edges(causes)))
        return separated(cut, causes, {node}, (given or set()) - causes)

    def _apart(
        self, averaged: set[str], conditions: tuple[str, ...], treatments: tuple[str, ...]
    ) -> bool:
        """Whether the conditions that the treatments affect say nothing of the averaged nodes."""
        late = self.structure.descendants(treatments) & set(conditions)
        cut = nx.restricted_view(self.graph.dag, (), list(self.graph.dag.in_edges(treatments)))
        return separated(cut, averaged, late, {*treatments, *conditions} - late)

    def _strata(self, averaged: tuple[str, ...], conditions: tuple[str, ...]) -> tuple[str, ...]:
        return self.structure.relevant(averaged, conditions)
