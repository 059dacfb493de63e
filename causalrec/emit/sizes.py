"""The constructor of a generated model: what it is told about each vocabulary."""

from collections.abc import Iterator
from dataclasses import dataclass

from causalrec.emit.layout import SUM, Code, call, infix, literal
from causalrec.plan.ir import Dim, Part, Size
from causalrec.plan.names import MODULE_GLOBALS, Namer
from causalrec.plan.plan import Plan
from causalrec.schema import Category, Number, Record


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str
    value: object


def parameters(plan: Plan) -> dict[str, Parameter]:
    """By input, in the order in which the graph declares them."""
    sized = {size.input for layer in plan.layers for size in _sizes(layer.part)}
    names = Namer(MODULE_GLOBALS)
    found = {}
    for name in (name for name in (*plan.graph.nodes, *plan.graph.derived) if name in sized):
        match plan.schema.types[name]:
            case Category(size):
                found[name] = Parameter(names.fresh(f"n_{name}"), "int", size)
            case Record(sizes):
                found[name] = Parameter(names.fresh(f"{name}_sizes"), "list[int]", list(sizes))
            case Number(levels):
                found[name] = Parameter(names.fresh(f"{name}_levels"), "list[float]", list(levels))
    return found


def constructor_arguments(plan: Plan) -> dict[str, object]:
    return {each.name: each.value for each in parameters(plan).values()}


def construction(part: object, plan: Plan, known: dict[str, Parameter]) -> Code:
    def inner(value: object) -> Code:
        return construction(value, plan, known)

    match part:
        case Part(kind, arguments, options):
            keywords = (inner(value).prefixed(f"{key}=") for key, value in options)
            return call(f"layers.{kind}", [*map(inner, arguments), *keywords])
        case list():
            return call("", map(inner, part), "[]")
        case Dim():
            return Code("dim")
        case Size(source, form):
            return _size(known[source].name, form, type(plan.schema.types[source]))
    return literal(part)


def uses_dim(part: object) -> bool:
    return any(isinstance(each, Dim) for each in _leaves(part))


def _size(name: str, form: str, kind: type) -> Code:
    if form in ("size", "levels"):
        return Code(name)
    if kind is Number:
        return (
            infix(Code(f"len({name})"), "+", Code("1"), SUM)
            if form == "codes"
            else Code(f"len({name})")
        )
    codes = Code(f"{name}[0]" if kind is Record else name)
    return codes if form == "codes" else infix(codes, "-", Code("1"), SUM)


def _sizes(part: Part) -> Iterator[Size]:
    return (each for each in _leaves(part) if isinstance(each, Size))


def _leaves(part: object) -> Iterator[object]:
    if isinstance(part, Part):
        part = [*part.arguments, *(value for _, value in part.options)]
    if isinstance(part, list):
        for each in part:
            yield from _leaves(each)
    else:
        yield part
