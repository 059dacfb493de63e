"""Prints the plan's expressions as the statements of one PyTorch method."""

from collections import Counter
from collections.abc import Sequence

from causalrec.emit import layout
from causalrec.emit.layout import (
    ATOM,
    COMPARISON,
    POWER,
    PRODUCT,
    SUM,
    UNARY,
    Code,
    call,
    infix,
    literal,
)
from causalrec.plan import ir
from causalrec.plan.algebra import COMPARISONS, ONE
from causalrec.plan.ir import Apply, Constant, Free, Input, Invoke, Learned, Missing, Named, Value
from causalrec.plan.names import MODULE_GLOBALS, Namer, identifier
from causalrec.schema import Category, Record, Vector

BODY_DEPTH = 2
OPERATORS = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER}
IN_TORCH = frozenset(["sigmoid", "tanh", "relu", "exp", "log", "log2", "log1p", "sqrt", "abs"])
DRAWS = ("bernoulli_draws", "categorical_draws", "normal_draws")
TAKES_NUMBERS = {
    "bernoulli_chance": (1,),
    "bernoulli_loss": (1,),
    "squared_loss": (1,),
    "normal_loss": (1, 2),
    "gated_loss": (2,),
    "normal_draws": (1,),
    "mask": (1,),
    "sum_of_squares": (2, 3),
}
"""The arguments of library functions that may be plain numbers instead of tensors."""


class Body:
    """Values that the user named, and values that are used twice, become local variables."""

    def __init__(self, parameters: Sequence[Free | Input], roots: Sequence[Value]) -> None:
        self.names = Namer(MODULE_GLOBALS)
        self.lines: list[str] = []
        self._roots = roots
        self._locals: dict[Value, Code] = {
            each: Code(self.names.fresh(_wish(each))) for each in parameters
        }
        self._uses = Counter(a for part in ir.walk(*roots) for a in part.arguments) + Counter(roots)

    def write(self, head: str, code: Code) -> None:
        self.lines += layout.statement(head, code, BODY_DEPTH)

    def code(self, value: Value) -> Code:
        if value in self._locals:
            return self._locals[value]
        if isinstance(value, Named):
            (inner,) = value.arguments
            if inner in self._locals:
                return self._locals[inner]
            code = self._expression(inner)
            is_lone = self._uses[value] == self._uses[inner] == 1
            if is_lone and (value in self._roots or _wish(inner) == identifier(value.name)):
                return code  # a local would only repeat the name
            return self._bind(inner, value.name, code)
        code = self._expression(value)
        is_shared = self._uses[value] > 1 and (value.arguments or isinstance(value, Learned))
        is_step = ir.is_call(value, "columns", *DRAWS) and value not in self._roots
        if (is_shared and not ir.is_call(value, "values")) or is_step:
            return self._bind(value, _wish(value), code)
        return code

    def tensor(self, value: Value) -> Code:
        """The value as a tensor, where a plain number would not do."""
        code = self.code(value)
        return call("self.constant", [code]) if _is_plain_number(value) else code

    def added(self, total: str | Code, value: Value) -> Code:
        """A running total with the value added, or subtracted if it is a negation."""
        left = Code(total) if isinstance(total, str) else total
        if ir.is_call(value, "neg"):
            return infix(left, "-", self.code(value.arguments[0]), SUM)
        if ir.is_call(value, "+") and self._uses[value] == 1:
            return self.added(self.added(left, value.arguments[0]), value.arguments[1])
        return infix(left, "+", self.code(value), SUM)

    def _bind(self, value: Value, wish: str, code: Code) -> Code:
        name = self.names.fresh(wish, "vector" if isinstance(value.type, Vector) else "value")
        self.write(f"{name} = ", code)
        self._locals[value] = Code(name)
        return self._locals[value]

    def _expression(self, value: Value) -> Code:
        match value:
            case Constant(number) if isinstance(value.type, Vector):
                return self._filled(literal(float(number)), value.type.width)
            case Constant(number):
                return literal(float(number))
            case ir.Code(code):
                return literal(code)
            case Missing():
                return self._missing(value)
            case ir.Attribute(name):
                return Code(f"self.{name}")
            case Named():
                return self.code(value)
            case Invoke(method, past):
                receiver = "self.past" if past else "self"
                return call(f"{receiver}.{method.name}", map(self.tensor, value.arguments))
            case Learned(layer, entry, options, held):
                target = f"layers.held(self.{layer.name})" if held else f"self.{layer.name}"
                arguments = [*map(self.tensor, value.arguments), *_keywords(options)]
                return call(f"{target}.{entry}" if entry else target, arguments)
        assert isinstance(value, Apply)
        return self._operator(value) or self._method(value) or self._function(value)

    def _missing(self, value: Missing) -> Code:
        kind = value.type
        if isinstance(kind, Record):
            return call("self.unseen", [Code(f"self.sizes[{literal(value.name).text}]")])
        if isinstance(kind, Vector):
            return self._filled(Code("torch.nan"), kind.width)
        return call(
            "self.constant", [Code("layers.UNSEEN" if isinstance(kind, Category) else "torch.nan")]
        )

    def _filled(self, number: Code, width: int) -> Code:
        return call(
            "self.constant", [infix(call("", [number], "[]"), "*", literal(int(width)), PRODUCT)]
        )

    def _operator(self, value: Apply) -> Code | None:
        function, arguments = value.function, value.arguments
        if function == "neg":
            return self.code(arguments[0]).within(POWER).prefixed("-", UNARY)
        if function in OPERATORS:
            left, right = map(self.code, arguments)
            if function == "^" and right.text == "2.0":
                right = literal(2)
            return infix(left, function.replace("^", "**"), right, OPERATORS[function])
        return self._comparison(value).suffixed(".float()") if function in COMPARISONS else None

    def _comparison(self, value: Apply) -> Code:
        left, right = value.arguments
        first = self.tensor(left) if _is_plain_number(right) else self.code(left)
        return infix(first, value.function, self.code(right), COMPARISON)

    def _method(self, value: Apply) -> Code | None:
        options = dict(value.options)
        suffix = {
            "stop": ".detach()",
            "column": ".unsqueeze(-1)",
            "sum": ".sum(-1)",
            "float": ".float()",
            "id": ".slots[..., 0]",
            "values": ".values",
            "component": f"[..., {options.get('place')}]",
        }.get(value.function)
        if value.function == "drawn":
            suffix = f"[{literal(options['node']).text}]"
        if suffix:
            return self.tensor(value.arguments[0]).suffixed(suffix)
        if value.function in ("average", "marginal_loss"):
            draws, body = value.arguments
            if draws not in self._locals:
                self._bind(draws, _wish(draws), self._expression(draws))
            return call(f"{self.code(draws).text}.{value.function}", [self.tensor(body)])
        return None

    def _function(self, value: Apply) -> Code:
        function, arguments = value.function, value.arguments
        if function == "list":
            return call("", map(self.tensor, arguments), "[]")
        if function == "filled":
            assert isinstance(value.type, Vector)
            if _is_plain_number(arguments[0]):
                return self._filled(self.code(arguments[0]), value.type.width)
            return self.code(arguments[0]).suffixed(
                f".unsqueeze(-1).expand(-1, {int(value.type.width)})"
            )
        if function == "where":
            return call("torch.where", [self._test(arguments[0]), *map(self.code, arguments[1:])])
        if function == "clip":
            print_bound = self.code if all(map(_is_plain_number, arguments[1:])) else self.tensor
            return call(
                "torch.clamp", [self.tensor(arguments[0]), *map(print_bound, arguments[1:])]
            )
        if function == "sum_of_squares" and arguments[2:] == (ONE, ONE):
            arguments = arguments[:2]
        plain = range(len(arguments)) if function == "columns" else TAKES_NUMBERS.get(function, ())
        printed = [self.code(a) if n in plain else self.tensor(a) for n, a in enumerate(arguments)]
        printed += [Code("self.training")] if function == "mask" else []
        shown = [(k, v) for k, v in value.options if k not in ("node", "count", "side")]
        library = (
            "torch"
            if function in IN_TORCH
            else "nn.functional"
            if function in ("elu", "softplus")
            else "layers"
        )
        return call(f"{library}.{function}", [*printed, *_keywords(shown)])

    def _test(self, value: Value) -> Code:
        if isinstance(value, Apply) and value.function in COMPARISONS:
            return self._comparison(value)
        return self.tensor(value).suffixed(".bool()")


def _keywords(options: Sequence[tuple[str, object]]) -> list[Code]:
    return [literal(value).prefixed(f"{key}=", ATOM) for key, value in options]


def _is_plain_number(value: Value) -> bool:
    value = ir.bare(value)
    if ir.is_call(value, "neg", *OPERATORS):
        return all(map(_is_plain_number, value.arguments))
    return isinstance(value, Constant | ir.Code | ir.Attribute) and not isinstance(
        value.type, Vector
    )


def _wish(value: Value) -> str:
    match value:
        case Input(name, rival=True):
            return f"rival_{name}"
        case Free(name) | Input(name):
            return name
        case Invoke(method):
            return method.name
        case Learned(layer):
            is_sample = layer.part.kind == "Population"
            return layer.name.replace("population", "sample") if is_sample else layer.name
        case Apply(function, options):
            named = dict(options)
            if function in DRAWS or function == "drawn":
                return f"{named['node']}_drawn"
            if function.endswith("_loss"):
                return "row_loss"
            if function == "sigmoid":
                return "probability"
            if function == "stop":
                return f"held_{_wish(ir.bare(value.arguments[0]))}"
            return str(named.get("side") or (function if function.isidentifier() else "part"))
    return "part"
