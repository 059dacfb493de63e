"""Checks queries, and above all that the served one can be computed before the outcome is known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import networkx as nx

from causalrec.resolve.estimands import entries, estimand_of, node_named, outcome_of
from causalrec.resolve.expressions import Checker
from causalrec.resolve.functions import STATISTICS, Kind, Place
from causalrec.resolve.graph import SERVED, Query, Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report, first_on
from causalrec.syntax import tree


def gather_queries(program: tree.Program, checker: Checker) -> dict[str, tree.Ask]:
    """The checked queries by name, the served one first."""
    asks: dict[str, tree.Ask] = {}
    report = checker.report
    for ask in program.statements:
        if not isinstance(ask, tree.Ask):
            continue
        checker.check(ask.expr, Place.QUERY, Kind.VALUE)
        if ask.name and ask.name.text == SERVED:
            report.error(f"{SERVED} is the served query's name", ask.name.span, "choose another")
        elif (first := asks.setdefault(ask.name.text if ask.name else SERVED, ask)) is ask:
            continue
        elif ask.name:
            message = f"there are two queries named {ask.name.text}"
            report.error(message, ask.name.span, first_on(first.span))
        else:
            report.error("a graph serves one query", ask.span, "name the others: query name = ...")
    if SERVED not in asks:
        report.error("the graph serves nothing", None, f"add a query: {_suggestion(checker.names)}")
    return dict(sorted(asks.items(), key=lambda named: named[0] != SERVED))


def _suggestion(names: Names) -> str:
    by_role = {node.role: node.name for node in reversed(list(names.nodes.values()))}
    pair = [by_role[role] for role in (Role.USER, Role.ITEM) if role in by_role]
    return f"serve E[{by_role.get(Role.OUTCOME, 'Y')} | do({', '.join(pair) or 'X'})]"


def query_of(name: str, ask: tree.Ask, names: Names) -> Query:
    estimands = dict.fromkeys(map(estimand_of, _asked(ask.expr, names)))
    return Query(name, ask.expr, tuple(estimands), ask.span)


def _asked(expr: tree.Expr, names: Names) -> Iterator[tree.Expect | tree.Effect]:
    return (part for part in names.reach(expr) if isinstance(part, tree.Expect | tree.Effect))


def check_leaks(
    served: tree.Expr,
    references: Mapping[str, tree.Expr],
    dag: nx.DiGraph,
    names: Names,
    report: Report,
) -> None:
    asked = list(_asked(served, names))
    outcomes = [node.name for node in names.nodes.values() if node.role is Role.OUTCOME]
    for estimand in asked:
        if (outcome := outcome_of(estimand)) and outcome.text in names.nodes:
            outcomes.append(outcome.text)
            _check_conditions(estimand, outcome.text, dag, report)
    leaky = _effects(dag, outcomes)
    has_effect = any(isinstance(expr, tree.Effect) for expr in asked)
    for expr in (served, *(references.values() if has_effect else ())):
        for name in _read_from_row(expr, names):
            if outcome_name := leaky.get(name.text):
                message = f"the served query reads {_leak(name.text, outcome_name)}"
                hint = f"it is not known when serving; use its expectation, E[{name.text} | ...]"
                report.error(message, name.span, hint)


def _check_conditions(
    expr: tree.Expect | tree.Effect, outcome: str, dag: nx.DiGraph, report: Report
) -> None:
    effects = nx.descendants(dag, outcome)
    for entry, treated in entries(expr):
        if not treated and (name := node_named(entry)) and name.text in effects:
            message = f"the served query conditions on {_leak(name.text, outcome)}"
            hint = f"{name.text} is not known when serving; drop it, or ask this as a named query"
            report.error(message, entry.span, hint)


def _leak(node: str, outcome: str) -> str:
    what = f"the outcome {node}" if node == outcome else f"{node}, an effect of {outcome}"
    return f"{what}, which is a leak"


def _effects(dag: nx.DiGraph, outcomes: Iterable[str]) -> dict[str, str]:
    """Each outcome and each of its effects, with the outcome that it gives away."""
    leaky = {outcome: outcome for outcome in outcomes}
    pending = list(leaky)
    while pending:
        for effect in dag.successors(cause := pending.pop()):
            if effect not in leaky:
                leaky[effect] = leaky[cause]
                pending.append(effect)
    return leaky


def _read_from_row(expr: tree.Expr, names: Names) -> Iterator[tree.Name]:
    """The mentions of nodes, bar those that ask for an outcome's model in place of its data."""
    parts = list(names.reach(expr, row_only=True))
    modelled = {
        id(names.follow(model))
        for part in parts
        if isinstance(part, tree.Call) and part.function in ("pred", "score", "copy")
        for model in part.positional
        if (node := names.original(model)) and node.role is Role.OUTCOME
    }
    return (part for part in parts if isinstance(part, tree.Name) and id(part) not in modelled)


def check_statistics(
    served: Sequence[tree.Expr],
    mechanisms: Mapping[str, tree.Mechanism],
    dag: nx.DiGraph,
    names: Names,
    report: Report,
) -> None:
    """Without `on=` a statistic covers the batch, and a score must not depend on its batch."""
    needed = {node for expr in served for node in names.nodes_in(expr)}
    upstream = nx.bfs_layers(dag.reverse(copy=False), list(needed))
    needed.update(node for layer in upstream for node in layer)
    used = [mechanism.expr for node, mechanism in mechanisms.items() if node in needed]
    parts = (part for expr in (*served, *used) for part in names.reach(expr))
    for call in (part for part in parts if isinstance(part, tree.Call)):
        if call.function in STATISTICS and "on" not in call.keywords:
            message = f"this {call.function} is served, so it must say which rows it covers"
            report.error(message, call.span, "add on=log, or another set of rows")
