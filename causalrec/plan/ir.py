"""The plan's expressions: small immutable trees that any back end can print.

Equal trees are one computation. Layers and methods are equal only to themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal

from causalrec.schema import InputType, Number

NUMBER = Number()

ONCE = "<once>"
"""An input on the log: one over the number of rows that hold the row's user-item pair."""
SHARE = "<share>"
"""An input to a statistic: how many rows of its set this one stands for."""


class Dim(int):
    """A width that came from the `dim` setting, and is printed by that name."""


@dataclass(frozen=True)
class Size:
    """A fact about an input's vocabulary, which the model's constructor is told.

    `size` is that of all its fields, `codes` of its first alone, and `classes` leaves out code 0.
    """

    input: str
    form: Literal["size", "codes", "classes", "levels"] = "size"


@dataclass(frozen=True)
class Part:
    """A call to a constructor of the layer library."""

    kind: str
    arguments: tuple[object, ...] = ()
    options: tuple[tuple[str, object], ...] = ()


@dataclass(frozen=True, eq=False)
class Layer:
    """`penalty` multiplies the l2 setting. It is None for a layer that gradients do not train."""

    name: str
    part: Part
    penalty: float | None = 1.0

    @property
    def is_network(self) -> bool:
        """Whether it has hidden units, which cost far more than a lookup."""
        return self.part.kind in ("MLP", "CrossNetwork", "Experts", "Supplied")


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    doc: str
    parameters: tuple[Free | Input, ...]
    body: Value


@dataclass(frozen=True, eq=False)
class Value:
    type: InputType = field(default=NUMBER, kw_only=True, repr=False)
    arguments: tuple[Value, ...] = field(default=(), kw_only=True)

    @cached_property
    def _identity(self) -> tuple[int, tuple[object, ...]]:
        key = (type(self), *(getattr(self, f.name) for f in fields(self) if f.name != "type"))
        return hash(key), key

    def __hash__(self) -> int:
        return self._identity[0]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Value) and self._identity == other._identity)


@dataclass(frozen=True, eq=False)
class Constant(Value):
    value: float


@dataclass(frozen=True, eq=False)
class Code(Value):
    """One category of a node."""

    code: int
    label: str


@dataclass(frozen=True, eq=False)
class Missing(Value):
    """No value for this input. A lookup gives its row for missing values, or else the mean."""

    name: str


@dataclass(frozen=True, eq=False)
class Free(Value):
    """A node whose value is still open: a query may yet set it, or average over it."""

    name: str


@dataclass(frozen=True, eq=False)
class Input(Value):
    """The row's own value, or that of the negative drawn against it."""

    name: str
    rival: bool = False


@dataclass(frozen=True, eq=False)
class Attribute(Value):
    """A plain number on the model: the epoch, or a value that is tuned without retraining."""

    name: str


@dataclass(frozen=True, eq=False)
class Named(Value):
    """Its one argument, under the name that the user gave it."""

    name: str


@dataclass(frozen=True, eq=False)
class Apply(Value):
    """A function without parameters."""

    function: str
    options: tuple[tuple[str, Hashable], ...] = ()


@dataclass(frozen=True, eq=False)
class Learned(Value):
    """A call to a layer, or its method `entry`. If `held`, gradients pass but do not train it."""

    layer: Layer
    entry: str = ""
    options: tuple[tuple[str, Hashable], ...] = ()
    held: bool = False


@dataclass(frozen=True, eq=False)
class Invoke(Value):
    """A call to a method of the model or, if `past`, of its last snapshot."""

    method: Method
    past: bool = False


def invoke(method: Method, *, past: bool = False) -> Invoke:
    return Invoke(method, past, arguments=method.parameters, type=method.body.type)


def named(name: str, value: Value) -> Value:
    if not (value.arguments or isinstance(value, Learned)):
        return value
    return Named(name, arguments=(value,), type=value.type)


def bare(value: Value) -> Value:
    while isinstance(value, Named):
        (value,) = value.arguments
    return value


def is_call(value: Value, *functions: str) -> bool:
    return isinstance(value, Apply) and value.function in functions


def walk(
    *values: Value, into_methods: bool = False, skip: Callable[[Value], bool] | None = None
) -> Iterator[Value]:
    """Each distinct part, arguments first."""
    seen: set[Value] = set()

    def visit(value: Value) -> Iterator[Value]:
        if value in seen or (skip and skip(value)):
            return
        seen.add(value)
        for argument in value.arguments:
            yield from visit(argument)
        if into_methods and isinstance(value, Invoke):
            yield from visit(value.method.body)
        yield value

    for value in values:
        yield from visit(value)


def variables(*values: Value) -> tuple[Free | Input, ...]:
    return tuple(part for part in walk(*values) if isinstance(part, Free | Input))


def free_nodes(*values: Value) -> set[str]:
    return {part.name for part in walk(*values) if isinstance(part, Free)}


def layers_of(*values: Value) -> tuple[Layer, ...]:
    parts = walk(*values, into_methods=True)
    return tuple(dict.fromkeys(part.layer for part in parts if isinstance(part, Learned)))


def trainable_layers(*values: Value) -> tuple[Layer, ...]:
    return tuple(layer for layer in layers_of(*values) if layer.penalty is not None)


def trained_layers(*values: Value) -> tuple[Layer, ...]:
    """The layers that a gradient of these values reaches."""

    def blocks(value: Value) -> bool:
        return is_call(value, "stop") or (isinstance(value, Invoke) and value.past)

    return tuple(
        dict.fromkeys(
            part.layer
            for part in walk(*values, into_methods=True, skip=blocks)
            if isinstance(part, Learned) and not part.held and part.layer.penalty is not None
        )
    )


Replacements = Mapping[Value, Value]
