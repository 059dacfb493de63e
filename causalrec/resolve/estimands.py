"""Reads `E[...]`, `TE(...)`, `NDE(...)` and `NIE(...)`, and checks their shape."""

from collections.abc import Iterator

from causalrec.diagnostics import did_you_mean
from causalrec.resolve.functions import EFFECTS
from causalrec.resolve.graph import Assignment, Contrast, Estimand, Expectation, Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report, listed
from causalrec.syntax import show, tree

Entry = tree.Expr | tree.Keyword


def estimand_of(expr: tree.Expect | tree.Effect) -> Estimand:
    """What a checked expectation or effect asks for."""
    target = outcome_of(expr)
    assert target is not None
    before_link = target is not expr.target
    treatments = tuple(_assignment(entry) for entry, treated in entries(expr) if treated)
    if isinstance(expr, tree.Effect):
        nodes = tuple(each.node for each in treatments)
        return Contrast(expr.operator, nodes, target.text, before_link, expr.span)
    given = tuple(_assignment(entry) for entry, treated in entries(expr) if not treated)
    return Expectation(target.text, treatments, given, before_link, expr.span)


def outcome_of(expr: tree.Expect | tree.Effect) -> tree.Name | None:
    match expr.target:
        case (tree.Name() as name) | tree.Call("score", (tree.Name() as name,)):
            return name
    return None


def entries(expr: tree.Expect | tree.Effect) -> Iterator[tuple[Entry, bool]]:
    """Each treatment and condition as written, and whether it is a treatment."""
    if isinstance(expr, tree.Effect):
        yield from ((entry, True) for entry in expr.treatments)
        return
    for entry in expr.given:
        if isinstance(entry, tree.Call) and entry.function == "do" and entry.arguments:
            yield from ((treatment, True) for treatment in entry.arguments)
        else:
            yield entry, False


def node_named(entry: Entry) -> tree.Name | None:
    if isinstance(entry, tree.Keyword):
        return tree.Name(entry.name, span=entry.span)
    return entry if isinstance(entry, tree.Name) else None


def _assignment(entry: Entry) -> Assignment:
    if isinstance(entry, tree.Keyword):
        return Assignment(entry.name, entry.value)
    assert isinstance(entry, tree.Name)
    return Assignment(entry.text)


def check_estimand(expr: tree.Expect | tree.Effect, names: Names, report: Report) -> None:
    _check_operator(expr, report)
    outcome = _check_outcome(expr, names, report)
    seen = set()
    for entry, treated in entries(expr):
        if not (name := node_named(entry)):
            report.error(f"expected a node, not {show(entry)}", entry.span, _entry_hint(entry))
        elif not (node := names.node(name)):
            continue
        elif node.name == outcome:
            use = "a treatment" if treated else "a condition"
            report.error(f"{outcome} cannot be both the outcome and {use}", entry.span)
        elif node.name in seen:
            report.error(f"{node.name} appears twice in this query", entry.span)
        elif node.role is Role.LATENT and not treated:
            message = f"{node.name} is latent, so a query cannot condition on it"
            report.error(message, entry.span, f"set it instead: do({node.name}=1)")
        elif isinstance(expr, tree.Effect) and isinstance(entry, tree.Keyword):
            hint = f"it compares the row's {node.name} with the value in: reference {node.name} = 0"
            report.error(f"{expr.operator} takes nodes without values", entry.span, hint)
        else:
            seen.add(node.name)


def _check_operator(expr: tree.Expect | tree.Effect, report: Report) -> None:
    operator = expr.operator
    if isinstance(expr, tree.Expect) and operator != "E":
        report.error(f"there is no {operator}[...]", expr.span, "an expectation is written E[...]")
    elif isinstance(expr, tree.Effect) and operator not in EFFECTS:
        hint = did_you_mean(operator, EFFECTS) or f"the effects are {listed(EFFECTS)}"
        report.error(f"there is no effect {operator}", expr.span, hint)


def _check_outcome(expr: tree.Expect | tree.Effect, names: Names, report: Report) -> str | None:
    if not (name := outcome_of(expr)):
        message = f"a query is about one node or its score, not {show(expr.target)}"
        report.error(message, expr.target.span, "do arithmetic outside: 2 * E[Y | do(X)]")
        return None
    if (node := names.node(name)) and node.role in (Role.USER, Role.ITEM):
        report.error(f"{node.name} is the {node.role}, which cannot be predicted", name.span)
    return name.text


def _entry_hint(entry: Entry) -> str:
    match entry:
        case tree.Binary("==", left, right):
            return f"write {show(left)}={show(right)}"
        case tree.Call(function) if function != "do" and function.casefold() == "do":
            return "did you mean do?"
    return "write X, X=1, do(X) or do(X=1)"
