"""The one effect behind a query, or the reason why there is none to probe."""

from dataclasses import dataclass

from causalrec.diagnostics import Diagnostic, GraphError
from causalrec.identify import Identification, Kind
from causalrec.resolve.graph import Graph

_NOT_COVERED = {
    Kind.ASSOCIATION: "it claims nothing causal, so no confounder can overturn it",
    Kind.NO_EFFECT: "the graph says that there is no effect to overturn",
    Kind.FRONTDOOR: "it already allows hidden causes of the treatment and the outcome",
    Kind.GENERAL: "its formula is not one adjustment",
    Kind.MECHANISM: "it rests on a latent's mechanism, not on adjustment",
    Kind.UNIDENTIFIED: "there is no answer to overturn",
}


@dataclass(frozen=True)
class Question:
    """`controls` are the adjustment set, the query's conditions and its other treatments."""

    query: str
    treatment: str
    outcome: str
    controls: tuple[str, ...]


def question_of(graph: Graph, found: Identification, name: str) -> Question:
    query = graph.query(name)
    verdict = next(each for each in found.verdicts if each.name == name)

    def refusal(message: str, hint: str) -> GraphError:
        return GraphError([Diagnostic("error", message, query.span, hint)], graph.source)

    if verdict.kind is not Kind.BACKDOOR:
        message = f"sensitivity covers backdoor answers, and this verdict is {verdict.kind}"
        raise refusal(message, _NOT_COVERED[verdict.kind])
    findings = [each for each in verdict.findings if each.kind is Kind.BACKDOOR]
    if len({(each.estimand.outcome, each.estimand.treatments) for each in findings}) > 1:
        message = "this query combines several effects"
        raise refusal(message, "give each a query of its own, and choose one with --query")
    finding, estimand = findings[0], findings[0].estimand
    treatments = [node for node in estimand.treatments if node not in (graph.user, graph.item)]
    if len(treatments) != 1:
        message = "sensitivity needs one treatment other than the user and the item"
        raise refusal(message, "ask for one effect, as in: query effect = TE(X -> Y)")
    if finding.selected or graph.nodes[estimand.outcome].is_logged:
        message = f"whether a row is in the log depends on {estimand.outcome}"
        raise refusal(message, "sensitivity covers confounding alone, not selection")
    others = (*finding.adjustment, *estimand.conditions, *estimand.treatments)
    controls = tuple(node for node in dict.fromkeys(others) if node not in treatments)
    return Question(name, treatments[0], estimand.outcome, controls)
