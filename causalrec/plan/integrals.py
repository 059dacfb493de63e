"""Turns any identified formula into nested averages over models and stored rows.

Each summed variable takes one of its probabilities as the distribution to be drawn from. The
probabilities that are left over become weights. So no sum needs a list of its variable's values.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from causalrec.identify import formula as f
from causalrec.identify import separated
from causalrec.plan.errors import BeyondCompiler
from causalrec.plan.structure import Factor, Structure

MOST_PROBABILITIES = 200
MOST_GIVEN = 64
ASKED, AT_REFERENCE = 0, -1


@dataclass(frozen=True)
class Variable:
    """A node's value: as the query has it, at its reference, or in the sum with this number."""

    node: str
    binding: int = ASKED


@dataclass(frozen=True)
class Term:
    reads: tuple[Variable, ...]

    @cached_property
    def free(self) -> frozenset[Variable]:
        return frozenset(self.reads)


@dataclass(frozen=True)
class Reading(Term):
    """The value of the one variable that it reads."""


@dataclass(frozen=True)
class Mean(Term):
    node: str


@dataclass(frozen=True)
class Chance(Term):
    """The probability, or density, of `variable` given those that it reads."""

    variable: Variable

    @cached_property
    def free(self) -> frozenset[Variable]:
        return frozenset([self.variable, *self.reads])


@dataclass(frozen=True)
class Nested(Term):
    body: Product
    bound: tuple[Variable, ...] = ()

    @cached_property
    def free(self) -> frozenset[Variable]:
        return frozenset(self.reads).union(*(term.free for term in self.body)) - set(self.bound)


@dataclass(frozen=True)
class Reciprocal(Nested):
    """One over the body."""


@dataclass(frozen=True)
class OverModel(Nested):
    """The body's average when one variable is drawn from its model."""


@dataclass(frozen=True)
class OverRows(Nested):
    """The body's average over the training rows that agree on what it reads."""


Product = tuple[Term, ...]
Scope = Mapping[str, Variable]


@dataclass(frozen=True)
class Integral:
    """`added` less `subtracted`, which is None unless the formula is an effect."""

    added: Product
    subtracted: Product | None = None

    @property
    def terms(self) -> Iterator[Term]:
        pending = [*self.added, *(self.subtracted or ())]
        while pending:
            yield (term := pending.pop())
            pending += term.body if isinstance(term, Nested) else ()


def integral(formula: f.Formula, outcome: str, structure: Structure) -> Integral:
    translate = _Translation(outcome, structure).closed
    if isinstance(formula, f.Difference):
        return Integral(translate(formula.left, {}), translate(formula.right, {}))
    return Integral(translate(formula, {}))


def model_of(term: Term, structure: Structure) -> Factor | None:
    match term:
        case Mean(node=node) | Chance(variable=Variable(node)) | OverModel(bound=(Variable(node),)):
            return structure.factor(node, {each.node for each in term.reads})
    return None


@dataclass
class _OpenSum:
    """Sums within a product move to its front, where each can meet its own probability."""

    summed: list[Variable] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    divisors: list[Term] = field(default_factory=list)


class _Translation:
    def __init__(self, outcome: str, structure: Structure) -> None:
        self.outcome, self.structure = outcome, structure
        self._bindings, self._probabilities = count(1), count(1)

    def closed(self, formula: f.Formula, scope: Scope) -> Product:
        gathered = _OpenSum()
        self._gather(formula, scope, gathered)
        terms = gathered.terms
        for divisor in gathered.divisors:
            if divisor in terms:
                terms.remove(divisor)
            else:
                terms.append(Reciprocal((), (divisor,)))
        for reads, bound, kind in self._draws(gathered.summed, terms):
            inside = [term for term in terms if not term.free.isdisjoint(bound)]
            terms = [term for term in terms if term not in inside]
            terms += [kind(reads, tuple(inside), bound)] if inside else []
        return tuple(terms)

    def _gather(self, formula: f.Formula, scope: Scope, into: _OpenSum) -> None:
        def variable(node: str) -> Variable:
            return scope.get(node, Variable(node))

        match formula:
            case f.Probability(nodes, given):
                for place, node in enumerate(nodes):
                    reads = self._relevant(node, given + nodes[:place])
                    into.terms.append(Chance(tuple(map(variable, reads)), variable(node)))
            case f.Mean(node, given):
                into.terms.append(Mean(tuple(map(variable, self._relevant(node, given))), node))
            case f.Value(node):
                into.terms.append(Reading((variable(node),)))
            case f.Product(factors):
                for factor in factors:
                    self._gather(factor, scope, into)
            case f.Ratio(numerator, denominator):
                self._gather(numerator, scope, into)
                into.divisors += self.closed(denominator, scope)
            case f.Sum(over, body):
                bound = {node: Variable(node, next(self._bindings)) for node in over}
                into.summed += bound.values()
                self._gather(body, {**scope, **bound}, into)
                self._take_mean(bound.get(self.outcome), into)
            case f.AtReference(nodes, body):
                self._gather(body, {**scope, **{n: Variable(n, AT_REFERENCE) for n in nodes}}, into)
            case f.Shared(_, body):
                self._gather(body, scope, into)

    def _take_mean(self, outcome: Variable | None, gathered: _OpenSum) -> None:
        """The sum of y P(y | ...) is a mean, which asks nothing of the outcome's distribution."""
        match [term for term in (*gathered.terms, *gathered.divisors) if outcome in term.free]:
            case [Reading() as reading, Chance() as chance] if chance in gathered.terms:
                gathered.summed.remove(chance.variable)
                gathered.terms.remove(reading)
                gathered.terms[gathered.terms.index(chance)] = Mean(chance.reads, self.outcome)

    def _relevant(self, node: str, given: tuple[str, ...]) -> tuple[str, ...]:
        if next(self._probabilities) > MOST_PROBABILITIES or len(given) > MOST_GIVEN:
            raise BeyondCompiler(
                "the graph identifies this query, but its formula is too long to compile",
                hint="merge some nodes, or measure a confounder that shortens it",
            )
        return self.structure.relevant([node], self.structure.ordered(given))

    def _draws(
        self, summed: list[Variable], terms: list[Term]
    ) -> Iterator[tuple[tuple[Variable, ...], tuple[Variable, ...], type[Nested]]]:
        """Takes each variable's distribution out of `terms`. The innermost average comes first."""
        sources = self._sources(summed, terms)
        samples: list[list[Variable]] = []
        modelled: list[Chance] = []
        for source in sources:
            sample = next((each for each in samples if self._extends(each, source)), None)
            if sample is not None:
                sample.append(source.variable)
            elif source.reads:
                modelled.append(source)
            else:
                samples.append([source.variable])
        for source in reversed(modelled):
            can_model = self.structure.can_model(source.variable.node)
            yield source.reads, (source.variable,), OverModel if can_model else OverRows
        samples.sort(key=lambda sample: sum(not each.free.isdisjoint(sample) for each in terms))
        for sample in samples:
            yield (), tuple(sample), OverRows

    def _sources(self, summed: list[Variable], terms: list[Term]) -> list[Chance]:
        """A probability for each variable, after those of the variables that it reads."""
        pending, sources = set(summed), []
        while pending:
            ready = (
                term
                for term in terms
                if isinstance(term, Chance) and term.free & pending == {term.variable}
            )
            if (source := next(ready, None)) is None:
                raise BeyondCompiler("this formula has a sum with no distribution to draw from")
            terms.remove(source)
            pending.remove(source.variable)
            sources.append(source)
        return sources

    def _extends(self, sample: list[Variable], source: Chance) -> bool:
        """Whether drawing the variable after the sample gives the distribution of the log."""
        node, nodes = source.variable.node, [each.node for each in sample]
        given = [each.node for each in source.reads]
        return (
            node not in nodes
            and set(source.reads) <= set(sample)
            and separated(self.structure.graph.dag, [node], nodes, given)
        )
