"""Judges whole queries, which may do arithmetic on several expectations and effects."""

from collections.abc import Iterable, Iterator, Mapping

from causalrec.diagnostics import Diagnostic
from causalrec.identify.cautions import cautions
from causalrec.identify.findings import NO_INTERVENTION, find
from causalrec.identify.notation import is_atom
from causalrec.identify.paths import in_order
from causalrec.identify.verdict import Finding, Identification, Kind, Verdict
from causalrec.resolve import estimand_of
from causalrec.resolve.graph import Estimand, Graph, Query
from causalrec.syntax import show, tree


def identify(graph: Graph, *, confirm: bool = True) -> Identification:
    """A verdict for each query, with an error for each refusal and any warnings."""
    estimands = dict.fromkeys(each for query in graph.queries for each in query.estimands)
    found = {each: find(graph, each, confirm=confirm) for each in estimands}
    verdicts = tuple(_verdict(graph, query, found) for query in graph.queries)
    diagnostics = (
        diagnostic
        for query, verdict in zip(graph.queries, verdicts, strict=True)
        for diagnostic in _diagnostics(graph, query, verdict.findings)
    )
    return Identification(verdicts, tuple(dict.fromkeys(diagnostics)))


def _verdict(graph: Graph, query: Query, found: Mapping[Estimand, Finding]) -> Verdict:
    findings = tuple(found[each] for each in query.estimands)
    weakest = max(findings, key=lambda each: list(Kind).index(each.kind), default=None)
    if weakest and weakest.kind is Kind.UNIDENTIFIED:
        return Verdict(query.name, weakest.kind, "", weakest.explanation, (), (), (), findings)

    def merged(parts: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
        return in_order(graph.dag, {node for part in parts for node in part})

    return Verdict(
        query.name,
        weakest.kind if weakest else Kind.ASSOCIATION,
        _formula(graph, query, found),
        weakest.explanation if weakest else NO_INTERVENTION,
        adjustment=merged(each.adjustment for each in findings),
        mediators=merged(each.mediators for each in findings),
        needs=tuple(dict.fromkeys(need for each in findings for need in each.needs)),
        findings=findings,
    )


def _formula(graph: Graph, query: Query, found: Mapping[Estimand, Finding]) -> str:
    """The query with each estimand replaced by its formula, then each `let` that holds one."""

    def written(expr: tree.Expr) -> str:
        def substitute(part: tree.Syntax) -> tree.Name | None:
            if not isinstance(part, tree.Expect | tree.Effect):
                return None
            finding = found[estimand_of(part)]
            bare = part is expr or (finding.expression and is_atom(finding.expression))
            return tree.Name(finding.formula if bare else f"({finding.formula})")

        return show(tree.rewrite(expr, substitute))

    def holds_estimand(expr: tree.Expr) -> bool:
        return any(isinstance(part, tree.Expect | tree.Effect) for part in graph.walk(expr))

    named = (part.text for part in graph.walk(query.expr) if isinstance(part, tree.Name))
    lets = (graph.lets[name] for name in dict.fromkeys(named) if name in graph.lets)
    clauses = [f"{let.name.text} = {written(let.expr)}" for let in lets if holds_estimand(let.expr)]
    return written(query.expr) + (f", where {'; '.join(clauses)}" if clauses else "")


def _diagnostics(graph: Graph, query: Query, findings: Iterable[Finding]) -> Iterator[Diagnostic]:
    for finding in findings:
        if finding.kind is Kind.UNIDENTIFIED:
            sentence = finding.explanation.removesuffix(".")
            yield Diagnostic(
                "error", sentence[0].lower() + sentence[1:], query.span, finding.remedy
            )
        yield from cautions(graph, query, finding)
