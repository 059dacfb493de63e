"""Judges one expectation or effect."""

from causalrec.identify import formula as f
from causalrec.identify.derivation import Derivation, confirm_sets, derive_effect, derive_mean
from causalrec.identify.general import Hedge, Recanting
from causalrec.identify.notation import write
from causalrec.identify.paths import ancestors, between, in_order, reach, separated
from causalrec.identify.question import Question
from causalrec.identify.refusal import Refusal, refuse_hedge, refuse_recanting
from causalrec.identify.verdict import Finding, Kind, Rule
from causalrec.identify.wording import listed
from causalrec.resolve.graph import Contrast, Estimand, Expectation, Graph, Role
from causalrec.syntax import show

UNBIASED_ROWS = "random traffic or logged propensities"
NO_INTERVENTION = "The query has no intervention, so it predicts the log and claims nothing causal."

_KINDS = {
    Rule.CONDITIONING: Kind.NO_EFFECT,
    Rule.ZERO: Kind.NO_EFFECT,
    Rule.BACKDOOR: Kind.BACKDOOR,
    Rule.FRONTDOOR: Kind.FRONTDOOR,
    Rule.MEDIATION: Kind.GENERAL,
    Rule.ID: Kind.GENERAL,
}


def find(graph: Graph, estimand: Estimand, *, confirm: bool = True) -> Finding:
    """The first verdict that fits. With `confirm`, DoWhy checks the sets that it reports."""
    if not estimand.treatments:
        mean = f.Mean(estimand.outcome, estimand.conditions)
        text = _written(estimand, mean)
        return Finding(
            estimand,
            Kind.ASSOCIATION,
            text,
            NO_INTERVENTION,
            rule=Rule.CONDITIONING,
            expression=mean,
        )

    held, modelled = _held_and_modelled(graph, estimand)
    question = _question(graph, estimand, modelled)
    derivation = _derive(question, estimand, held)
    if isinstance(derivation, Refusal):
        return Finding(
            estimand,
            Kind.UNIDENTIFIED,
            formula="",
            explanation=f"The effect of {listed(estimand.treatments)} on {estimand.outcome} is "
            f"not identified: {derivation.reason}.",
            open_path=derivation.path,
            remedy=derivation.remedy,
        )
    if confirm:
        confirm_sets(question, derivation)

    kind = _KINDS[derivation.rule] if question.outcome in question.affected else Kind.NO_EFFECT
    explanation, mechanisms = _explain(question, derivation), _resting_on(graph, question, modelled)
    if modelled:
        kind, explanation = Kind.MECHANISM, _explain_mechanisms(graph, modelled, mechanisms)
    selected = _is_selected(graph, question, derivation)
    return Finding(
        estimand,
        kind,
        _written(estimand, derivation.formula),
        explanation,
        derivation.adjustment,
        derivation.mediators,
        needs=(UNBIASED_ROWS,) if selected else (),
        selected=selected,
        rule=derivation.rule,
        expression=derivation.formula,
        mechanisms=mechanisms,
    )


def _held_and_modelled(graph: Graph, estimand: Estimand) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The mediators that the baseline holds at a declared reference, and the unmeasured nodes
    that are judged as if they were measured."""
    named = {*estimand.treatments, estimand.outcome}
    modelled = {node for node in named if graph.nodes[node].role is Role.LATENT}
    held: tuple[str, ...] = ()
    if isinstance(estimand, Contrast):
        mediators = between(graph.dag, estimand.treatments, estimand.outcome)
        hidden = {node for node in mediators if not graph.nodes[node].measured}
        direct = any(graph.dag.has_edge(each, estimand.outcome) for each in estimand.treatments)
        held = tuple(node for node in mediators if node in graph.references)
        if estimand.kind == "TE" and hidden.isdisjoint(held):
            held = ()
        elif estimand.kind != "NDE" or direct:
            modelled |= hidden
    return held, in_order(graph.dag, modelled)


def _question(graph: Graph, estimand: Estimand, modelled: tuple[str, ...]) -> Question:
    measured = {node.name for node in graph.nodes.values() if node.measured}
    measured.update(modelled)
    # Whether a pair was logged is known, so a query may name it. No search may pick it.
    if graph.selection in (*estimand.treatments, *estimand.conditions, estimand.outcome):
        measured.add(graph.selection)
    return Question(
        graph.dag, frozenset(measured), estimand.treatments, estimand.outcome, estimand.conditions
    )


def _derive(question: Question, estimand: Estimand, held: tuple[str, ...]) -> Derivation | Refusal:
    try:
        if isinstance(estimand, Contrast):
            return derive_effect(question, estimand.kind, held)
        return derive_mean(question)
    except Hedge as hedge:
        return refuse_hedge(question, hedge)
    except Recanting as clash:
        return refuse_recanting(question, clash)


def _written(estimand: Estimand, formula: f.Formula) -> str:
    assigned = estimand.do + estimand.given if isinstance(estimand, Expectation) else ()
    values = {each.node: show(each.value) for each in assigned if each.value}
    return write(formula, values, before_link=estimand.before_link)


def _is_selected(graph: Graph, question: Question, derivation: Derivation) -> bool:
    if graph.selection in (None, question.outcome) or derivation.rule is Rule.ZERO:
        return False
    given = question.treatments + question.conditions + derivation.adjustment
    return not separated(graph.dag, [question.outcome], [str(graph.selection)], given)


def _resting_on(graph: Graph, question: Question, modelled: tuple[str, ...]) -> tuple[str, ...]:
    """The modelled nodes, and those that carry them to the first measured node on the way out."""
    upstream = ancestors(graph.dag, [question.outcome])

    def readers(node: str) -> set[str]:
        return set() if graph.nodes[node].measured else upstream.intersection(graph.dag[node])

    return in_order(graph.dag, reach(modelled, readers))


def _explain(question: Question, derivation: Derivation) -> str:
    causes, outcome = listed(question.treatments), question.outcome
    adjustment, mediators = derivation.adjustment, derivation.mediators
    if outcome not in question.affected:
        return f"No directed path leads from {listed(question.treatments, 'or')} to {outcome}."
    match derivation.rule:
        case Rule.ZERO if mediators:
            return f"No edge leads straight from {causes} to {outcome}, so the effect is zero."
        case Rule.ZERO:
            return f"No mediator lies between {causes} and {outcome}, so the effect is zero."
        case Rule.BACKDOOR:
            paths = f"back-door path from {causes} to {outcome}"
            given = f" given {listed(question.conditions)}" if question.conditions else ""
            if adjustment:
                return f"Adjusting for {listed(adjustment)}{given} closes every {paths}."
            return f"No {paths} is open{given}, so nothing needs adjusting for."
        case Rule.FRONTDOOR:
            return (
                f"No measured set closes the back-door paths, but the whole effect of {causes} on "
                f"{outcome} passes through the front door {listed(mediators)}."
            )
        case Rule.MEDIATION:
            adjusted = f", adjusting for {listed(adjustment)}" if adjustment else ""
            return f"The mediation formula identifies it through {listed(mediators)}{adjusted}."
    if mediators:
        return "The mediation formula does not apply, but the ID algorithm identifies it."
    return "No backdoor or front-door set exists, but the ID algorithm identifies it."


def _explain_mechanisms(graph: Graph, modelled: tuple[str, ...], relied: tuple[str, ...]) -> str:
    origins = {
        "stated": [node for node in relied if node in graph.mechanisms],
        "default": [node for node in relied if node not in graph.mechanisms],
    }
    rests_on = " and ".join(
        f"the {origin} mechanism{'s' if len(nodes) > 1 else ''} of {listed(nodes)}"
        for origin, nodes in origins.items()
        if nodes
    )
    return (
        f"It would be identified if {listed(modelled)} were measured, "
        f"so the answer rests on {rests_on}."
    )
