"""Building and rewriting expressions, with constants folded and opposite terms cancelled."""

import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import replace
from functools import reduce

from causalrec.plan.errors import Refusal
from causalrec.plan.ir import (
    NUMBER,
    Apply,
    Code,
    Constant,
    Free,
    Input,
    Invoke,
    Layer,
    Learned,
    Missing,
    Named,
    Replacements,
    Value,
    bare,
    free_nodes,
    is_call,
    named,
    trained_layers,
)
from causalrec.schema import BINARY, InputType, Vector

ZERO: Value = Constant(0.0)
ONE: Value = Constant(1.0)

COMPARISONS: dict[str, Callable[..., float]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
ELEMENTWISE: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "neg": operator.neg,
    "sigmoid": lambda x: 0.5 + 0.5 * math.tanh(x / 2),
    "logit": lambda p: math.log(max(p, 1e-7) / max(1 - p, 1e-7)),
    "tanh": math.tanh,
    "relu": lambda x: max(x, 0.0),
    "elu": lambda x: x if x > 0 else math.expm1(x),
    "softplus": lambda x: max(x, 0.0) + math.log1p(math.exp(-abs(x))),
    "exp": math.exp,
    "log": math.log,
    "log2": math.log2,
    "log1p": math.log1p,
    "sqrt": math.sqrt,
    "abs": abs,
    "clip": lambda x, low, high: min(max(x, low), high),
    "where": lambda test, then, otherwise: then if test else otherwise,
    **COMPARISONS,
}
PASS_THROUGH = ("stop", "mask", "shuffle")


def apply(
    function: str, *arguments: Value, type: InputType | None = None, **options: Hashable
) -> Value:
    simpler = _simplified(function, tuple(map(bare, arguments)), arguments)
    if simpler is not None:
        return simpler
    vector = next((each.type for each in arguments if isinstance(each.type, Vector)), None)
    if function in ELEMENTWISE and vector:
        arguments = tuple(_against_vector(each, vector) for each in arguments)
    if type is None:
        if function in PASS_THROUGH:
            type = arguments[0].type
        elif function in ELEMENTWISE:
            type = vector or (BINARY if function in COMPARISONS else NUMBER)
    return Apply(function, tuple(options.items()), arguments=arguments, type=type or NUMBER)


def total(values: Iterable[Value]) -> Value:
    return reduce(lambda left, right: apply("+", left, right), values, ZERO)


def product(*values: Value) -> Value:
    return reduce(lambda left, right: apply("*", left, right), values, ONE)


def summands(value: Value, sign: int = 1) -> list[tuple[int, Value]]:
    inner = bare(value)
    if isinstance(inner, Apply) and inner.function in ("+", "-", "neg"):
        signs = {"+": (1, 1), "-": (1, -1), "neg": (-1,)}[inner.function]
        parts = zip(signs, inner.arguments, strict=True)
        return [term for each, part in parts for term in summands(part, sign * each)]
    return [(sign, value)]


def factors(value: Value) -> list[Value]:
    inner = bare(value)
    if is_call(inner, "*"):
        return [factor for part in inner.arguments for factor in factors(part)]
    return [value]


def transform(value: Value, change: Callable[[Value], Value | None]) -> Value:
    """Replace each outermost part that `change` answers for, and simplify what is around it."""
    done: dict[Value, Value] = {}

    def visit(part: Value) -> Value:
        if part not in done:
            changed = change(part)
            if changed is None:
                changed = rebuilt(part, tuple(map(visit, part.arguments)))
            done[part] = changed
        return done[part]

    return visit(value)


def rebuilt(value: Value, arguments: tuple[Value, ...]) -> Value:
    if arguments == value.arguments:
        return value
    if isinstance(value, Named):
        return named(value.name, *arguments)
    if isinstance(value, Apply):
        return apply(value.function, *arguments, type=value.type, **dict(value.options))
    return replace(value, arguments=arguments)


def substitute(value: Value, replacements: Replacements) -> Value:
    return transform(value, replacements.get)


def from_row(value: Value) -> Value:
    """Every node that is still open takes the row's value."""
    return transform(value, lambda v: Input(v.name, type=v.type) if isinstance(v, Free) else None)


def opened(call: Invoke) -> Value:
    """The body of the method, on the call's arguments."""
    passed = zip(call.method.parameters, call.arguments, strict=True)
    return substitute(call.method.body, dict(passed))


def inlined(value: Value) -> Value:
    return transform(
        value, lambda v: inlined(opened(v)) if isinstance(v, Invoke) and not v.past else None
    )


def hold(value: Value, moving: Collection[Layer] = ()) -> Value:
    """The same value, whose gradient trains no layer but those in `moving`."""

    def is_held(layer: Layer) -> bool:
        return layer not in moving

    def change(part: Value) -> Value | None:
        trained = trained_layers(part)
        if not any(map(is_held, trained)):
            return part
        if all(map(is_held, trained)):
            return apply("stop", part)
        if isinstance(part, Invoke) and any(map(is_held, trained_layers(part.method.body))):
            return hold(opened(part), moving)
        if isinstance(part, Learned) and is_held(part.layer):
            return replace(
                part, held=True, arguments=tuple(hold(a, moving) for a in part.arguments)
            )
        return None

    return transform(value, change)


def _against_vector(value: Value, vector: Vector) -> Value:
    if isinstance(value.type, Vector):
        if value.type.width != vector.width:
            raise Refusal(
                f"a vector of {vector.width} numbers meets one of {value.type.width}",
                hint="give both the same out= or dim=",
            )
        return value
    if isinstance(value, Constant):
        return value
    return Apply("column", arguments=(value,), type=vector)


def _simplified(function: str, parts: tuple[Value, ...], given: tuple[Value, ...]) -> Value | None:
    if function == "stop" and (
        is_call(parts[0], "stop") or not (trained_layers(*parts) or free_nodes(*parts))
    ):
        return given[0]
    if function in ("mask", "shuffle") and isinstance(parts[0], Missing | Constant):
        return parts[0]
    if function == "column" and isinstance(parts[0], Constant):
        return parts[0]
    if function == "logit" and is_call(parts[0], "sigmoid"):
        return parts[0].arguments[0]
    absent = next((part for part in parts if isinstance(part, Missing)), None)
    if absent and function in COMPARISONS:
        return Constant(float(function == "!="), type=BINARY)
    if function == "*" and ZERO in parts:
        return ZERO
    if absent and (function in ELEMENTWISE or function.endswith("_loss")):
        raise Refusal(
            f"{absent.name} is missing here, and only a lookup such as bias({absent.name}) can "
            "read a missing value",
            hint="unlogged pairs have no clicks or positions; fit to a label that exists there",
        )
    if function not in ELEMENTWISE:
        return None
    if function == "where" and isinstance(parts[0], Constant):
        return given[1] if parts[0].value else given[2]
    known = [
        p.value if isinstance(p, Constant) else p.code
        for p in parts
        if isinstance(p, Constant | Code)
    ]
    if len(known) == len(parts):
        return _folded(function, known)
    return _without_identity(function, parts, given)


def _folded(function: str, numbers: list[float]) -> Constant:
    try:
        result = float(ELEMENTWISE[function](*numbers))
    except (ArithmeticError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        shown = " and ".join(f"{number:g}" for number in numbers)
        raise Refusal(f"{function} has no finite value for {shown}")
    return Constant(result, type=BINARY if function in COMPARISONS else NUMBER)


def _without_identity(
    function: str, parts: tuple[Value, ...], given: tuple[Value, ...]
) -> Value | None:
    first, last = parts[0], parts[-1]
    if (function in ("+", "-") and last == ZERO) or (function in ("*", "/", "^") and last == ONE):
        return given[0]
    if (function == "+" and first == ZERO) or (function == "*" and first == ONE):
        return given[1]
    if function == "*" and first == Constant(-1.0):
        return apply("neg", given[1])
    if function == "^" and last == ZERO:
        return ONE
    if function == "-" and first == ZERO:
        return apply("neg", given[1])
    if function == "*" and is_call(first, "/") and first.arguments[0] == ONE:
        return apply("/", given[1], first.arguments[1])
    if function in ("+", "-"):
        return _cancelled(summands(given[0]) + summands(given[1], 1 if function == "+" else -1))
    return None


def _cancelled(terms: list[tuple[int, Value]]) -> Value | None:
    kept: list[tuple[int, Value]] = []
    for sign, term in terms:
        if opposite := next((k for k in kept if k[0] != sign and bare(k[1]) == bare(term)), None):
            kept.remove(opposite)
        else:
            kept.append((sign, term))
    if len(kept) == len(terms):
        return None
    result: Value = ZERO
    for sign, term in sorted(kept, key=lambda signed: -signed[0]):
        result = apply("+" if sign > 0 else "-", result, term)
    return result
