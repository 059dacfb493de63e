"""Collects the layers and methods of a plan as lowering makes them."""

from dataclasses import replace

from causalrec.plan.algebra import PASS_THROUGH, apply, transform
from causalrec.plan.errors import Refusal
from causalrec.plan.ir import (
    Code,
    Free,
    Input,
    Invoke,
    Layer,
    Learned,
    Method,
    Missing,
    Part,
    Size,
    Value,
    bare,
    free_nodes,
    is_call,
    trainable_layers,
    variables,
)
from causalrec.plan.names import MODULE_ATTRIBUTES, Namer
from causalrec.plan.plan import Observation
from causalrec.resolve.graph import Graph
from causalrec.schema import Category, Number, Record, Schema


class Builder:
    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph, self.schema = graph, schema
        self.names = Namer(MODULE_ATTRIBUTES)
        self.layers: list[Layer] = []
        self.observations: list[Observation] = []
        self._levels: dict[str | None, Layer] = {}
        self._places = {name: place for place, name in enumerate(graph.nodes)}

    def layer(self, wish: str, part: Part, penalty: float | None = 1.0, *also: str) -> Layer:
        self.layers.append(Layer(self.names.fresh(wish, *also), part, penalty))
        return self.layers[-1]

    def method(self, wish: str, doc: str, body: Value, *also: str, exact: bool = False) -> Method:
        """`exact` is for a name that the back end reserves."""

        def place(variable: Free | Input) -> tuple[bool, int]:
            is_rival = isinstance(variable, Input) and variable.rival
            return is_rival, self._places.get(variable.name, len(self._places))

        parameters = tuple(sorted(variables(body), key=place))
        return Method(wish if exact else self.names.fresh(wish, *also), doc, parameters, body)

    def clone(self, values: tuple[Value, ...], prefix: str) -> tuple[Value, ...]:
        """The same computations on fresh parameters."""
        layers: dict[Layer, Layer] = {}
        methods: dict[Method, Method] = {}

        def change(part: Value) -> Value | None:
            if isinstance(part, Learned) and part.layer.penalty is not None:
                old = part.layer
                if old not in layers:
                    layers[old] = self.layer(f"{prefix}_{old.name}", old.part, old.penalty)
                return replace(part, layer=layers[old], arguments=copies(part.arguments))
            if isinstance(part, Invoke):
                original = part.method
                if original not in methods:
                    methods[original] = replace(
                        original,
                        name=self.names.fresh(prefix, original.name),
                        doc=f"A copy of the method {original.name}, with parameters of its own.",
                        body=transform(original.body, change),
                    )
                return replace(part, method=methods[original], arguments=copies(part.arguments))
            return None

        def copies(parts: tuple[Value, ...]) -> tuple[Value, ...]:
            return tuple(transform(part, change) for part in parts)

        return copies(values)

    def is_data(self, value: Value) -> bool:
        """Whether the value follows from the rows alone, whatever the parameters are."""
        return not trainable_layers(value) and all(
            n in self.schema.types for n in free_nodes(value)
        )

    def code(self, value: Value) -> tuple[Value, Size | int]:
        """The value as one whole number for a lookup, and how many such numbers there are."""
        source, kind = origin(value), value.type
        if isinstance(kind, Number) and (kind.binary or (source and kind.levels)):
            levels = self.levels(None if kind.binary else source)
            size = 3 if kind.binary or not source else Size(source, "codes")
            return Learned(levels, arguments=(value,), type=Category(len(kind.levels) + 1)), size
        if source and isinstance(kind, Category):
            return value, Size(source, "codes")
        if source and isinstance(kind, Record) and source in (self.graph.user, self.graph.item):
            return apply("id", value, type=Category(kind.sizes[0])), Size(source, "codes")
        raise Refusal(
            f"{source or 'this value'} is not one category, so it cannot be looked up",
            hint="bin a number with bucket(column, 10) after `from`, or use mlp(...)",
        )

    def levels(self, source: str | None) -> Layer:
        """The layer that codes an input's levels or, without one, 0 and 1."""
        if source not in self._levels:
            part = Part("Levels", (Size(source, "levels") if source else [0, 1],))
            self._levels[source] = self.layer(f"{source or 'binary'}_code", part, None)
        return self._levels[source]

    def category(self, node: str, label: str) -> Code:
        kind = self.schema.types[node]
        if not isinstance(kind, Category) or not kind.labels:
            raise Refusal(
                f'{node} has no categories, so it cannot be "{label}"',
                hint="a user or item takes its value from the row, and a number is written bare",
            )
        if label not in kind.labels:
            shown = ", ".join(f'"{each}"' for each in kind.labels[:8])
            raise Refusal(
                f'{node} is never "{label}" in the log', hint=f"its values include {shown}"
            )
        return Code(kind.labels.index(label) + 1, label, type=kind)


def origin(value: Value) -> str | None:
    """The input that this value is, perhaps masked or shuffled."""
    value = bare(value)
    if is_call(value, *PASS_THROUGH):
        return origin(value.arguments[0])
    return value.name if isinstance(value, Free | Input | Missing) else None
