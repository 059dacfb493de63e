"""Matches a call against its signature, in the same way for columns and for models."""

from collections.abc import Iterator

from causalrec.diagnostics import did_you_mean
from causalrec.resolve.functions import (
    COLUMN_FUNCTIONS,
    EFFECTS,
    MODEL_FUNCTIONS,
    ONE_OR_THE_OTHER,
    Place,
    Signature,
    Takes,
)
from causalrec.resolve.graph import Node, Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report, listed
from causalrec.syntax import show, tree

# A parameter, and another that it means nothing without.
_COMPANIONS = (("stages", "over"), ("part", "of"), ("of", "part"), ("part", "over"))


def look_up(call: tree.Call, place: Place, report: Report) -> Signature | None:
    name = call.function
    functions = COLUMN_FUNCTIONS if place is Place.COLUMN else MODEL_FUNCTIONS
    if name in functions:
        return functions[name]
    if name in COLUMN_FUNCTIONS:
        hint = f"declare a node for it: observed X from {show(call)}"
        report.error(f"{name} can only come after 'from'", call.span, hint)
    elif name in MODEL_FUNCTIONS:
        report.error(f"{name} cannot come after 'from'", call.span, "use it in a mechanism")
    elif name == "do":
        report.error("do(...) belongs after the bar of E[...]", call.span, "write E[Y | do(X)]")
    elif name == "E":
        report.error("an expectation takes square brackets", call.span, "write E[Y | do(X)]")
    elif name in EFFECTS:
        report.error(f"{name} needs an arrow to its outcome", call.span, f"write {name}(X -> Y)")
    else:
        report.error(f"there is no function {name}", call.span, did_you_mean(name, functions))
    return None


def match(call: tree.Call, signature: Signature, report: Report) -> list[tuple[str, tree.Expr]]:
    """Each argument that has a parameter, with that parameter's name."""
    name, usage = call.function, f"it is written {signature.usage}"
    parameters, count = signature.positional, len(call.positional)
    fits = signature.fewest <= count <= signature.most
    if not fits:
        report.error(f"{name} takes {_arity(signature)}, not {count}", call.span, usage)
    matched = [
        (parameters[min(index, len(parameters) - 1)], argument)
        for index, argument in enumerate(call.positional)
        if fits
    ]
    matched += _keywords(call, signature, report)
    if len(matched) == len(call.arguments) and fits:
        _check_combination(call, {parameter for parameter, _ in matched}, usage, report)
    return matched


def _keywords(
    call: tree.Call, signature: Signature, report: Report
) -> Iterator[tuple[str, tree.Expr]]:
    seen = set()
    for keyword in call.arguments:
        if not isinstance(keyword, tree.Keyword):
            continue
        if keyword.name not in signature.keywords:
            hint = did_you_mean(keyword.name, signature.keywords)
            message = f"{call.function} takes no {keyword.name}="
            report.error(message, keyword.span, hint or f"it is written {signature.usage}")
        elif keyword.name in seen:
            report.error(f"{keyword.name}= is given twice", keyword.span)
        else:
            seen.add(keyword.name)
            yield keyword.name, keyword.value


def _check_combination(call: tree.Call, given: set[str], usage: str, report: Report) -> None:
    either = ONE_OR_THE_OTHER.get(call.function)
    if either and len(given.intersection(either)) != 1:
        message = f"{call.function} takes either {either[0]} or {either[1]}="
        report.error(message, call.span, usage)
    for parameter, companion in _COMPANIONS:
        if parameter in given and companion not in given:
            report.error(f"{parameter}= needs {companion}= beside it", call.span, usage)


def _arity(signature: Signature) -> str:
    fewest, most = signature.fewest, len(signature.positional)
    if signature.most > most:
        return f"at least {fewest} argument{'s' * (fewest > 1)}"
    return f"{listed(map(str, range(fewest, most + 1)), 'or')} argument{'s' * (most > 1)}"


def check_reference(
    function: str, takes: Takes, argument: tree.Expr, names: Names, report: Report
) -> None:
    """Checks an argument that points at a node or a column, and is not itself computed."""
    if takes is Takes.COLUMN:
        fits = isinstance(argument, tree.Name | tree.Text)
    elif isinstance(argument, tree.Name):
        fits = (node := names.node(argument)) is None or _suits(node, takes)
    else:
        fits = False
    if not fits:
        report.error(f"{function} needs {takes.value} here, not {show(argument)}", argument.span)


def _suits(node: Node, takes: Takes) -> bool:
    match takes, node.columns:
        case Takes.STAGED, (tree.Call("popularity") as call,):
            return "over" in call.keywords
        case Takes.NODE, _:
            return node.measured
    return takes in {
        Role.USER: (Takes.USER, Takes.SIDE),
        Role.ITEM: (Takes.ITEM, Takes.SIDE),
    }.get(node.role, ())
