"""Tries the rules in turn, from the simplest, until one yields a formula."""

from dataclasses import dataclass, replace

from causalrec.identify import formula as f
from causalrec.identify.confirm import confirm_closed
from causalrec.identify.criteria import backdoor_set, frontdoor_set, mediation_set
from causalrec.identify.general import interventional_mean, nested_mean
from causalrec.identify.paths import descendants, without_edges_into
from causalrec.identify.question import Question
from causalrec.identify.verdict import Rule


@dataclass(frozen=True)
class Derivation:
    rule: Rule
    formula: f.Formula
    adjustment: tuple[str, ...] = ()
    mediators: tuple[str, ...] = ()


def derive_mean(question: Question) -> Derivation:
    """E[outcome | do(treatments), conditions]. Raises Hedge."""
    outcome, treatments, conditions = question.outcome, question.treatments, question.conditions
    if outcome not in question.affected and not question.affected_conditions:
        return Derivation(Rule.CONDITIONING, f.Mean(outcome, conditions))
    if (adjustment := backdoor_set(question)) is not None:
        return Derivation(Rule.BACKDOOR, _adjusted(question, adjustment), adjustment=adjustment)
    if mediators := frontdoor_set(question):
        seen = f.Mean(outcome, treatments + mediators + conditions)
        onward = f.average(seen, treatments, conditions)
        whole = f.average(onward, mediators, treatments + conditions)
        return Derivation(Rule.FRONTDOOR, whole, mediators=mediators)
    return Derivation(Rule.ID, interventional_mean(question))


def derive_effect(question: Question, kind: str, held: tuple[str, ...]) -> Derivation:
    """TE, NDE or NIE, with the mediators in `held` at their declared references in the baseline.

    Raises Hedge or Recanting.
    """
    mediators = question.mediators
    direct = any(question.dag.has_edge(each, question.outcome) for each in question.treatments)
    if not {"TE": direct or mediators, "NDE": direct, "NIE": mediators}[kind]:
        return Derivation(Rule.ZERO, f.Zero(), mediators=mediators)
    if not mediators or (kind == "TE" and not held):
        total = derive_mean(question)
        untreated = f.at_reference(question.treatments, total.formula)
        return replace(total, formula=f.Difference(total.formula, untreated))

    adjustment = mediation_set(question)
    treated = _world(
        question,
        adjustment,
        held if kind == "NDE" else (),
        direct=kind != "NIE",
        indirect=kind != "NDE",
    )
    baseline = _world(question, adjustment, held, direct=False, indirect=False)
    rule = Rule.ID if adjustment is None else Rule.MEDIATION
    return Derivation(rule, f.Difference(treated, baseline), adjustment or (), mediators)


def confirm_sets(question: Question, derivation: Derivation) -> None:
    """Has DoWhy check each separation that the derivation's rule relies on."""
    dag, treatments, outcome = question.dag, question.treatments, (question.outcome,)
    given, mediators = derivation.adjustment + question.conditions, derivation.mediators
    match derivation.rule:
        case Rule.BACKDOOR:
            confirm_closed(dag, treatments, outcome, given)
        case Rule.FRONTDOOR:
            confirm_closed(dag, treatments, mediators, given)
            confirm_closed(dag, mediators, outcome, treatments + given)
        case Rule.MEDIATION:
            confirm_closed(dag, treatments, mediators, given)
            confirm_closed(dag, treatments + mediators, outcome, given)


def _adjusted(question: Question, adjustment: tuple[str, ...]) -> f.Formula:
    seen = f.Mean(question.outcome, question.treatments + question.conditions + adjustment)
    return f.average(seen, adjustment, question.conditions)


def _world(
    question: Question,
    adjustment: tuple[str, ...] | None,
    held: tuple[str, ...],
    *,
    direct: bool,
    indirect: bool,
) -> f.Formula:
    """The outcome's mean when the treatments act on the paths named, and rest on the others."""
    treatments = question.treatments
    resting_directly = () if direct else treatments
    if adjustment is None or _feeds_other_mediators(question, held):
        if direct != indirect:
            return nested_mean(question, held, direct=direct)
        mean = interventional_mean(replace(question, treatments=treatments + held))
        return f.at_reference(resting_directly + held, mean)
    if direct == indirect and not held:
        return f.at_reference(resting_directly, _adjusted(question, adjustment))

    mean = f.Mean(question.outcome, treatments + question.mediators + adjustment)
    mean = f.at_reference(resting_directly + held, mean)
    if following := tuple(node for node in question.mediators if node not in held):
        spread = f.Probability(following, treatments + adjustment)
        mean = f.Sum(
            following, f.product(mean, f.at_reference(() if indirect else treatments, spread))
        )
    return f.average(mean, adjustment)


def _feeds_other_mediators(question: Question, held: tuple[str, ...]) -> bool:
    downstream = descendants(without_edges_into(question.dag, question.treatments), held)
    return not downstream.difference(held).isdisjoint(question.mediators)
