"""Checks mechanisms, regressions and references: what a graph says about single nodes."""

import networkx as nx

from causalrec.resolve.expressions import Checker
from causalrec.resolve.functions import Kind, Place
from causalrec.resolve.graph import Node, Role
from causalrec.resolve.report import first_on, listed
from causalrec.syntax import show, tree

_DEFINABLE = (Role.LATENT, Role.OUTCOME)


def resolve_mechanisms(
    program: tree.Program, dag: nx.DiGraph, checker: Checker
) -> dict[str, tree.Mechanism]:
    mechanisms: dict[str, tree.Mechanism] = {}
    for mechanism in program.statements:
        if not isinstance(mechanism, tree.Mechanism):
            continue
        node = _check_form(mechanism, checker)
        if node and (first := mechanisms.setdefault(node.name, mechanism)) is not mechanism:
            message = f"{node.name} has two mechanisms"
            checker.report.error(message, mechanism.node.span, first_on(first.span))
    for name, mechanism in mechanisms.items():
        _check_reads_parents(mechanism, list(dag.predecessors(name)), checker)
        # A hidden root without a mechanism has no value that could be read.
        readable = [
            parent
            for parent in dag.predecessors(name)
            if parent in mechanisms or dag.in_degree(parent) or not _is_hidden(parent, checker)
        ]
        _warn_of_ignored(mechanism, readable, checker)
    return mechanisms


def _is_hidden(name: str, checker: Checker) -> bool:
    node = checker.names.nodes.get(name)
    return node is None or node.role is Role.LATENT


def _check_form(mechanism: tree.Mechanism, checker: Checker) -> Node | None:
    name, expr, report = mechanism.node, mechanism.expr, checker.report
    kind = checker.check(expr, Place.MECHANISM)
    if not (node := checker.names.node(name)):
        return None
    if node.role in (Role.USER, Role.ITEM):
        report.error(f"{node.name} is the {node.role}, which takes no mechanism", name.span)
        return None
    if mechanism.random:
        _check_distribution(expr, kind, checker, definable=node.role in _DEFINABLE)
    elif kind is Kind.DISTRIBUTION:
        report.error("a distribution is given with ~, not =", name.span, f"write {node.name} ~ ...")
    elif node.role not in _DEFINABLE:
        hint = f"give it a distribution: {node.name} ~ normal(...) or bernoulli(logit=...)"
        message = f"only a latent or an outcome is defined with =, and {node.name} is neither"
        report.error(message, name.span, hint)
    elif kind not in (Kind.VALUE, Kind.UNKNOWN):
        report.error(f"expected a value, but {show(expr)} is {kind.value}", expr.span)
    return node


def _check_distribution(expr: tree.Expr, kind: Kind, checker: Checker, *, definable: bool) -> None:
    if kind not in (Kind.DISTRIBUTION, Kind.UNKNOWN):
        hint = (
            "wrap it in bernoulli(logit=...), normal(...), categorical(logit=...) or ranking(...)"
        )
        if definable:
            hint = "define the node with =, or wrap this in bernoulli(logit=...) or normal(...)"
        checker.report.error("~ needs a distribution on its right", expr.span, hint)


def _check_reads_parents(mechanism: tree.Mechanism, parents: list[str], checker: Checker) -> None:
    node = mechanism.node.text
    for read, mention in checker.names.nodes_in(mechanism.expr, row_only=True).items():
        if read == node:
            checker.report.error(f"the mechanism of {node} reads {node} itself", mention.span)
        elif read not in parents:
            message = f"the mechanism of {node} reads {read}, which is not one of its parents"
            checker.report.error(message, mention.span, f"add the edge {read} -> {node}")


def _warn_of_ignored(mechanism: tree.Mechanism, parents: list[str], checker: Checker) -> None:
    node, read = mechanism.node, checker.names.nodes_in(mechanism.expr)
    if ignored := [parent for parent in parents if parent not in read]:
        several = len(ignored) > 1
        checker.report.warn(
            f"the mechanism of {node.text} ignores its parent{'s' * several} {listed(ignored)}",
            mechanism.span,
            f"read {'them' if several else 'it'}, or remove {', '.join(ignored)} -> {node.text}",
        )


def resolve_regressions(program: tree.Program, checker: Checker) -> tuple[tree.Regression, ...]:
    regressions: dict[tuple[str, frozenset[str]], tree.Regression] = {}
    for regression in program.statements:
        if not isinstance(regression, tree.Regression):
            continue
        _check_regression(regression, checker)
        key = regression.node.text, frozenset(name.text for name in regression.given)
        if (first := regressions.setdefault(key, regression)) is not regression:
            message = f"{key[0]} has two models given the same nodes"
            checker.report.error(message, regression.node.span, first_on(first.span))
    return tuple(regressions.values())


def _check_regression(regression: tree.Regression, checker: Checker) -> None:
    names, report, modelled = checker.names, checker.report, regression.node
    kind = checker.check(regression.expr, Place.MECHANISM)
    _check_distribution(regression.expr, kind, checker, definable=False)
    if (node := names.node(modelled)) and node.role is Role.LATENT:
        hint = f"give it a mechanism: {node.name} ~ ..."
        report.error(f"{node.name} is latent, so there is no data to regress", modelled.span, hint)
    seen = {modelled.text}
    for name in regression.given:
        if names.node(name) and name.text in seen:
            report.error(f"{name.text} appears twice in this regression", name.span)
        seen.add(name.text)
    given = {name.text for name in regression.given}
    for read, mention in names.nodes_in(regression.expr, row_only=True).items():
        if read not in given:
            message = f"this model of {modelled.text} reads {read}, which it is not given"
            hint = f"add {read} after the bar"
            report.error(message, mention.span, None if read == modelled.text else hint)


def resolve_references(program: tree.Program, checker: Checker) -> dict[str, tree.Expr]:
    references: dict[str, tree.Reference] = {}
    for reference in program.statements:
        if not isinstance(reference, tree.Reference):
            continue
        checker.check(reference.expr, Place.QUERY, Kind.VALUE, Kind.TEXT)
        node = checker.names.node(reference.node)
        if node and (first := references.setdefault(node.name, reference)) is not reference:
            message = f"{node.name} has two references"
            checker.report.error(message, reference.node.span, first_on(first.span))
    return {name: reference.expr for name, reference in references.items()}
