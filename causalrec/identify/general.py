"""The ID algorithm in Tian and Pearl's form, for conditional and path-specific effects too.

Q[S], the kernel of S, is the distribution of S when every other measured node is set. An effect
is a sum over a product of kernels, one for each district, and is identified if each of them is.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from causalrec.identify import formula as f
from causalrec.identify.paths import Visit, open_walks, without_edges_into
from causalrec.identify.projection import Nodes, project
from causalrec.identify.question import Question

_LONGEST_REPEATED_PART = 30


@dataclass
class Hedge(Exception):
    """Hidden causes tie `district` to a treatment within `tangle`, and nothing unties them."""

    district: Nodes
    tangle: Nodes


@dataclass
class Recanting(Exception):
    """Hidden causes in `district` tie the outcome to `witness`, a child of the same treatment."""

    witness: str
    district: Nodes


def interventional_mean(question: Question) -> f.Formula:
    """E[outcome | do(treatments), conditions], by IDC. Raises Hedge."""
    outcome = question.outcome
    # A condition with no open back-door path to the outcome may as well be set.
    arrivals = open_walks(
        without_edges_into(question.dag, question.treatments),
        [outcome],
        question.treatments + question.conditions,
    )
    observed = [node for node in question.conditions if Visit(node, False) in arrivals]
    fixed = {*question.treatments, *question.conditions}.difference(observed)

    kernels = _Kernels(question, fixed, [outcome, *observed])
    joint = kernels.joint(kernel for _, kernel in kernels.by_district())
    if observed:
        joint = kernels.shared(joint)
        joint = f.ratio(joint, f.marginal(joint, [outcome]))
    return kernels.closed(f.expectation(outcome, joint))


def nested_mean(question: Question, held: tuple[str, ...], *, direct: bool) -> f.Formula:
    """The outcome's mean when the treatments act on one kind of path and are at their reference
    on the other: on edges into the outcome if `direct`, else on edges into mediators.

    The mediators in `held` are set to their own references. Raises Hedge or Recanting.
    """
    dag, outcome = question.dag, question.outcome
    kernels = _Kernels(question, {*question.treatments, *held}, [outcome])
    factors = []
    for district, kernel in kernels.by_district():
        resting = list(held)
        for treatment in question.treatments:
            on_direct_edge = outcome in district and dag.has_edge(treatment, outcome)
            if on_direct_edge and (witnesses := district.intersection(dag[treatment]) - {outcome}):
                raise Recanting(kernels.graph.sorted(witnesses)[0], district)
            if on_direct_edge != direct:
                resting.append(treatment)
        factors.append(f.at_reference(resting, kernel))
    return kernels.closed(f.expectation(outcome, kernels.joint(factors)))


class _Kernels:
    """The kernels whose product is the distribution of `targets` when `fixed` are set."""

    def __init__(self, question: Question, fixed: Collection[str], targets: list[str]) -> None:
        self.graph = project(question.dag, question.measured, targets)
        self._fixed, self._targets = fixed, targets
        everything = frozenset(self.graph.order)
        self._needed = self.graph.ancestors(targets, everything.difference(fixed))
        self._home = {node: d for d in self.graph.districts(everything) for node in d}
        self._observational: dict[Nodes, f.Formula] = {}

    def by_district(self) -> Iterator[tuple[Nodes, f.Formula]]:
        return ((each, self._kernel(each)) for each in self.graph.districts(self._needed))

    def joint(self, factors: Iterable[f.Formula]) -> f.Formula:
        others = self.graph.sorted(self._needed.difference(self._targets))
        return f.marginal(f.product(*factors), others)

    def closed(self, mean: f.Formula) -> f.Formula:
        """Averages out each leftover variable: the mean is the same at all of its values."""
        return f.average(mean, self.graph.sorted(mean.free.difference(self._fixed, self._targets)))

    def shared(self, formula: f.Formula) -> f.Formula:
        if isinstance(formula, f.Shared) or f.length(formula) <= _LONGEST_REPEATED_PART:
            return formula
        return f.Shared(self.graph.sorted(formula.free), formula)

    def _kernel(self, district: Nodes) -> f.Formula:
        """Shrinks the surrounding district to `district`, by turns summing and factorising."""
        around = self._home[next(iter(district))]
        if around == district:
            return self._from_data(around)
        if around not in self._observational:
            self._observational[around] = self.shared(self._from_data(around))
        kernel = self._observational[around]
        while around != district:
            ancestral = self.graph.ancestors(district, around)
            if ancestral == around:
                raise Hedge(district, around)
            kernel = f.marginal(self.shared(kernel), self.graph.sorted(around - ancestral))
            around = self.graph.district(district, ancestral)
            if around != ancestral:
                kernel = self._factor(self.shared(kernel), ancestral, around)
        return kernel

    def _from_data(self, district: Nodes) -> f.Formula:
        """Each run of members, given the earlier members and the parents of both."""
        factors = []
        earlier: set[str] = set()
        members = enumerate(self.graph.sorted(district))
        for _, numbered in groupby(members, lambda each: self.graph.position[each[1]] - each[0]):
            run = [node for _, node in numbered]
            earlier.update(*(self.graph.parents[node] for node in run))
            factors.append(f.probability(run, self.graph.sorted(earlier.difference(run))))
            earlier.update(run)
        return f.product(*factors)

    def _factor(self, kernel: f.Formula, whole: Nodes, part: Nodes) -> f.Formula:
        """Q[part] from Q[whole], where `part` is a district of `whole`: the chain rule."""
        order = self.graph.sorted(whole)
        factors, end = [], 0
        for inside, run in groupby(order, part.__contains__):
            start, end = end, end + len(list(run))
            if inside:
                through = f.marginal(kernel, order[end:])
                before = f.marginal(kernel, order[start:]) if start else f.ONE
                factors.append(f.ratio(through, before))
        return f.product(*factors)
