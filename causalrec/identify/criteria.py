"""Searches for the sets that the backdoor, front-door and mediation formulas sum over."""

from collections.abc import Collection

import networkx as nx

from causalrec.identify.paths import (
    Visit,
    ancestors,
    connected,
    in_order,
    reach,
    without_edges_from,
)
from causalrec.identify.question import Question


def backdoor_set(question: Question) -> tuple[str, ...] | None:
    """A minimal set that closes every back-door path, together with the conditions."""
    if question.affected_conditions:
        return None
    found = minimal_separator(
        without_edges_from(question.dag, question.treatments),
        question.treatments,
        [question.outcome],
        given=question.conditions,
        allowed=question.measured - question.affected,
    )
    return None if found is None else in_order(question.dag, found)


def mediation_set(question: Question) -> tuple[str, ...] | None:
    """A set that deconfounds the treatments and mediators, and both of those and the outcome."""
    dag, treatments = question.dag, question.treatments
    causes = (*treatments, *question.mediators)
    demands = [
        (without_edges_from(dag, causes), causes, (question.outcome,)),
        (without_edges_from(dag, treatments), treatments, question.mediators),
    ]
    allowed = question.measured - question.affected
    chosen: set[str] = set()
    # What meets one demand may be a collider that spoils the other, so go round until it settles.
    while True:
        before = len(chosen)
        for cut, xs, ys in demands:
            more = minimal_separator(cut, xs, ys, given=chosen, allowed=allowed)
            if more is None:
                return None
            chosen |= more
        if len(chosen) == before:
            return in_order(dag, chosen)


def frontdoor_set(question: Question) -> tuple[str, ...] | None:
    """A minimal set that meets the front-door criterion given the conditions, in linear time."""
    if question.affected_conditions:
        return None
    dag, outcome, treated = question.dag, question.outcome, set(question.treatments)
    confounded = connected(without_edges_from(dag, treated), treated, question.conditions)
    candidates = question.measured - confounded - ancestors(dag, question.conditions) - {outcome}
    usable = _unconfounded_with_outcome(question, set(candidates))

    upstream = reach([outcome], lambda node: () if node in usable else dag.predecessors(node))
    if upstream & treated:
        return None
    last = upstream & usable
    first = last & reach(treated, lambda node: () if node in last else dag.successors(node))
    return in_order(dag, _with_back_door_neighbours(question, first, last))


def minimal_separator(
    dag: nx.DiGraph,
    xs: Collection[str],
    ys: Collection[str],
    given: Collection[str],
    allowed: frozenset[str],
) -> set[str] | None:
    """Of the allowed ancestors, those that `xs` meet first and that `ys` then meet too."""
    relevant = ancestors(dag, [*xs, *ys, *given])
    separator = relevant.intersection(allowed).difference(xs, ys, given)
    for side, other in ((xs, ys), (ys, xs)):
        met = connected(dag, side, separator.union(given), colliders=relevant)
        if not met.isdisjoint(other):
            return None
        separator &= met
    return separator


def _unconfounded_with_outcome(question: Question, candidates: set[str]) -> set[str]:
    """The largest subset with no open back-door path to the outcome.

    One walk from the outcome, which may use no edge out of a candidate. A candidate that it
    arrives at all the same is dropped, and the steps that the candidate held up are then taken.
    """
    dag, given = question.dag, {*question.treatments, *question.conditions}
    held_up: set[str] = set()
    seen: set[Visit] = set()
    pending = [Visit(question.outcome, True)]
    while pending:
        node, upward = visit = pending.pop()
        if upward and node in candidates:
            held_up.add(node)
        elif visit not in seen:
            seen.add(visit)
            candidates.discard(node)
            if node in held_up:
                pending.append(Visit(node, True))
            if node not in given:
                pending += [Visit(child, False) for child in dag.successors(node)]
            if upward != (node in given):
                pending += [Visit(parent, True) for parent in dag.predecessors(node)]
    return candidates


def _with_back_door_neighbours(question: Question, needed: set[str], last: set[str]) -> set[str]:
    """`needed`, and each member of `last` that a back-door path from a needed node runs into.

    Every member of `last` leads straight to the outcome, so leaving one out would open that path.
    """
    dag, given = question.dag, {*question.treatments, *question.conditions}
    seen: set[Visit] = set()
    pending = [Visit(node, True) for node in needed]
    while pending:
        node, upward = visit = pending.pop()
        if visit not in seen:
            seen.add(visit)
            if node not in given and node not in last:
                pending += [Visit(child, False) for child in dag.successors(node)]
            if node in last or upward != (node in given):
                pending += [Visit(parent, True) for parent in dag.predecessors(node)]
    return last.intersection(visit.node for visit in seen)
