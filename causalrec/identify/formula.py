"""Formulas over the distribution of the measured nodes, and constructors that simplify them.

A sum binds its variables, hiding any of the same name outside it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Probability:
    nodes: tuple[str, ...]
    given: tuple[str, ...] = ()

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset(self.nodes + self.given)


@dataclass(frozen=True)
class Mean:
    node: str
    given: tuple[str, ...] = ()

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset(self.given)


@dataclass(frozen=True)
class Value:
    node: str

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset([self.node])


@dataclass(frozen=True)
class Sum:
    over: tuple[str, ...]
    body: Formula

    @cached_property
    def free(self) -> frozenset[str]:
        return self.body.free.difference(self.over)


@dataclass(frozen=True)
class Product:
    factors: tuple[Formula, ...]

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset().union(*(factor.free for factor in self.factors))


@dataclass(frozen=True)
class Ratio:
    numerator: Formula
    denominator: Formula

    @cached_property
    def free(self) -> frozenset[str]:
        return self.numerator.free | self.denominator.free


@dataclass(frozen=True)
class Difference:
    left: Formula
    right: Formula

    @cached_property
    def free(self) -> frozenset[str]:
        return self.left.free | self.right.free


@dataclass(frozen=True)
class AtReference:
    """`body` with each of `nodes` at its reference value."""

    nodes: tuple[str, ...]
    body: Formula

    @cached_property
    def free(self) -> frozenset[str]:
        return self.body.free.difference(self.nodes)


@dataclass(frozen=True, eq=False)
class Shared:
    """A long part that is written once and used by name, which keeps formulas polynomial."""

    arguments: tuple[str, ...]
    body: Formula = field(repr=False)

    @cached_property
    def free(self) -> frozenset[str]:
        return frozenset(self.arguments)


@dataclass(frozen=True)
class Zero:
    @property
    def free(self) -> frozenset[str]:
        return frozenset()


Formula = (
    Probability | Mean | Value | Sum | Product | Ratio | Difference | AtReference | Shared | Zero
)
ONE = Product(())


def probability(nodes: Iterable[str], given: Iterable[str] = ()) -> Formula:
    listed = tuple(nodes)
    return Probability(listed, tuple(given)) if listed else ONE


def product(*factors: Formula) -> Formula:
    flat = tuple(each for factor in factors for each in _factors(factor))
    return flat[0] if len(flat) == 1 else Product(flat)


def at_reference(nodes: Iterable[str], body: Formula) -> Formula:
    read = tuple(node for node in nodes if node in body.free)
    return AtReference(read, body) if read else body


def average(body: Formula, over: tuple[str, ...], given: Iterable[str] = ()) -> Formula:
    """The mean of `body` over the distribution of `over`."""
    return Sum(over, product(body, probability(over, given))) if over else body


def ratio(numerator: Formula, denominator: Formula) -> Formula:
    """A quotient, with common factors cancelled."""
    above, below = Counter(_factors(numerator)), Counter(_factors(denominator))
    top, bottom = product(*(above - below).elements()), product(*(below - above).elements())
    match top, bottom:
        case _, Product(()):
            return top
        case Probability(joint, given), Probability(part, same) if given == same:
            if set(part) <= set(joint):
                return probability((node for node in joint if node not in part), part + given)
    return Ratio(top, bottom)


def marginal(body: Formula, over: Iterable[str]) -> Formula:
    """A sum, less the probabilities that add up to one, and with constants moved out of it."""
    summed = dict.fromkeys(over)
    if not summed:
        return body
    mentions = Counter(node for factor in _factors(body) for node in factor.free)
    kept: list[Formula] = []
    # Effects come after their causes, so going backwards frees each cause before its turn.
    for factor in reversed(_factors(body)):
        if isinstance(factor, Probability):
            spent = {node for node in factor.nodes if node in summed and mentions[node] == 1}
            for node in spent:
                del summed[node]
            if len(spent) == len(factor.nodes):
                mentions.subtract(factor.given)
            factor = probability((node for node in factor.nodes if node not in spent), factor.given)
        kept += _factors(factor)
    kept.reverse()
    outside = [factor for factor in kept if summed.keys().isdisjoint(factor.free)]
    inside = product(*(factor for factor in kept if not summed.keys().isdisjoint(factor.free)))
    if not summed:
        return product(*outside)
    if isinstance(inside, Sum):
        return product(*outside, marginal(inside.body, (*summed, *inside.over)))
    return product(*outside, Sum(tuple(summed), inside))


def expectation(node: str, distribution: Formula) -> Formula:
    """The mean of `node`, written as E[node | ...] where a single probability holds it."""
    match distribution:
        case Probability(nodes, given) if node in nodes:
            rest = tuple(each for each in nodes if each != node)
            return product(Mean(node, rest + given), probability(rest, given))
        case Sum(over, body):
            return Sum(over, expectation(node, body))
        case AtReference(nodes, body):
            return AtReference(nodes, expectation(node, body))
        case Ratio(numerator, denominator) if node not in denominator.free:
            return Ratio(expectation(node, numerator), denominator)
        case Product(factors) if sum(node in factor.free for factor in factors) == 1:
            return product(*(expectation(node, f) if node in f.free else f for f in factors))
    return Sum((node,), product(Value(node), distribution))


def length(formula: Formula) -> int:
    """How many names the formula prints, not counting the bodies of shared parts."""
    match formula:
        case Sum(over, body):
            return len(over) + length(body)
        case AtReference(_, body):
            return length(body)
        case Product(factors):
            return sum(map(length, factors))
        case Ratio(left, right) | Difference(left, right):
            return length(left) + length(right)
    return len(formula.free)


def _factors(formula: Formula) -> tuple[Formula, ...]:
    return formula.factors if isinstance(formula, Product) else (formula,)
