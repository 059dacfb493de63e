"""Learned functions: the layers that each call makes, chosen by the types of its arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from causalrec.plan.algebra import ONE, apply, from_row
from causalrec.plan.builder import Builder, origin
from causalrec.plan.errors import Refusal
from causalrec.plan.ir import NUMBER, Constant, Dim, Input, Learned, Part, Size, Value
from causalrec.plan.names import identifier
from causalrec.plan.plan import Observation, RowSet
from causalrec.resolve.graph import Role
from causalrec.schema import Category, InputType, Number, Record, Vector

SMALL_EMBEDDING = 16
CURVE_PIECES = 12
MOST_CURVED_COLUMNS = 32
EXPERTS, HIDDEN = 3, 32
RIDGE, HOPS = 250.0, 2


@dataclass(frozen=True)
class Site:
    """Where a call stands. `whole` is true if it is all that a `let` names. `classes` is the node
    whose categorical distribution it feeds, which sets how many outputs it has.
    """

    owner: str
    whole: bool = False
    classes: str | None = None


@dataclass(frozen=True)
class LearnedCall:
    builder: Builder
    site: Site
    function: str
    options: Mapping[str, float]
    default_dim: Dim
    label: str | None = None

    def value(self, arguments: Sequence[Value]) -> Value:
        return getattr(self, f"_{self.function}")(*arguments)

    def _bias(self, value: Value | None = None) -> Value:
        if value is None:
            return self._call("intercept", Part("Intercept", options=self._out), self._out_type)
        if isinstance(value.type, Vector):
            return self._linear(value)
        key, size = self._key(value)
        part = Part("Bias", (size,), self._out)
        return self._call(f"{_label(value)}_bias", part, self._out_type, key)

    def _table(self, *values: Value) -> Value:
        codes, sizes = zip(*map(self.builder.code, values), strict=True)
        return self._call(
            "table", Part("Crossed", (list(sizes),), self._out), self._out_type, *codes
        )

    def _embed(self, value: Value, width: int | None = None, *, alone: bool = True) -> Value:
        width = width or self._dim
        wish = f"{_label(value)}_embedding"
        if isinstance(value.type, Vector) or (
            isinstance(value.type, Number) and not value.type.discrete
        ):
            part = Part("Linear", ([self._encoder(value)],), (("out", width),))
            return self._call(wish, part, Vector(width), value, alone=alone)
        key, size = self._key(value)
        return self._call(wish, Part("Embedding", (size, width)), Vector(width), key, alone=alone)

    def _dot(self, left: Value, right: Value) -> Value:
        computed_first = sorted((left, right), key=self.builder.is_data)
        widths = [side.type.width for side in computed_first if isinstance(side.type, Vector)]
        if len(widths) == 1 and self.builder.is_data(
            left if isinstance(left.type, Vector) else right
        ):
            widths = [min(widths[0], self._dim)]
        width = widths[0] if widths else self._dim

        def vector(side: Value) -> Value:
            if side.type == Vector(width):
                return side
            if isinstance(side, Constant):
                return apply("filled", side, width=width, type=Vector(width))
            if isinstance(side.type, Vector) and not self.builder.is_data(side):
                raise Refusal(
                    f"dot needs vectors of one length, not {width} and {side.type.width}",
                    hint="give both the same out= or dim=",
                )
            return self._embed(side, width, alone=False)

        return apply("dot", vector(left), vector(right))

    def _linear(self, *values: Value) -> Value:
        part = Part("Linear", ([self._encoder(value) for value in values],), self._out)
        return self._call("linear", part, self._out_type, *values)

    def _mlp(self, *values: Value) -> Value:
        return self._network("MLP", values, "hidden", "layers")

    def _ncf(self, user: Value, item: Value) -> Value:
        part = replace(self, site=replace(self.site, whole=False))
        return apply("+", part._dot(user, item), part._mlp(user, item))

    def _dcn(self, *values: Value) -> Value:
        return self._network("CrossNetwork", values, "layers")

    def _fm(self, *values: Value) -> Value:
        dim = _whole(self.options.get("out", self._dim))
        fields = replace(self, options={"dim": dim})
        pooled = (("pooled", True),) if "out" in self.options else ()
        part = Part("FactorisationMachine", ([fields._encoder(v) for v in values], dim), pooled)
        return self._call("fm", part, Vector(dim) if pooled else NUMBER, *values)

    def _mmoe(self, *values: Value) -> Value:
        """Calls on the same inputs share their experts, and each has its own gate and tower."""
        count = round(self.options.get("experts", EXPERTS))
        encoders = [self._encoder(value, curves=True) for value in values]
        part = Part("Experts", (encoders, count, HIDDEN), self._pair(values))
        wish = identifier("_".join(["experts_on", *map(_label, values)]))
        known = (each for each in self.builder.layers if (each.name, each.part) == (wish, part))
        experts = next(known, None) or self.builder.layer(wish, part, self.options.get("l2", 1.0))
        shared = Learned(experts, arguments=values, type=Vector((1 + count) * HIDDEN))
        return self._call(
            "tower", Part("Tower", (count, HIDDEN), self._out), self._out_type, shared
        )

    def _module(self, *values: Value) -> Value:
        part = Part("Supplied", (self.label, [self._encoder(v) for v in values]), self._out)
        return self._call("module", part, self._out_type, *values)

    def _batchnorm(self, value: Value) -> Value:
        width = (value.type.width,) if isinstance(value.type, Vector) else ()
        return self._call(
            "batchnorm", Part("BatchNorm", width), value.type if width else NUMBER, value
        )

    def _lightgcn(self, user: Value, item: Value) -> Value:
        layers = round(self.options.get("layers", HOPS))
        unit = (("unit", True),) if self.options.get("unit") else ()
        # An id's own vector is one of layers + 1 in a mean, so the same prior would crush it.
        penalty = self.options.get("l2", 1.0) / (layers + 1) ** 2
        return self._on_history(
            "GraphConvolution", (user, item), (self._dim, layers), unit, penalty
        )

    def _ease(self, user: Value, item: Value) -> Value:
        ridge: tuple[tuple[str, object], ...] = (("l2", float(self.options.get("l2", RIDGE))),)
        ridge += (("damping", self.options["damping"]),) if "damping" in self.options else ()
        return self._on_history("ItemRegression", (user, item), (), ridge, None)

    def _on_history(
        self,
        kind: str,
        ids: tuple[Value, Value],
        arguments: tuple[object, ...],
        options: tuple[tuple[str, object], ...],
        penalty: float | None,
    ) -> Value:
        """A layer that is shown which logged pairs were liked, and then reads ids alone."""
        builder = self.builder
        codes, sizes = zip(*map(builder.code, ids), strict=True)
        wish = self.site.owner if self.site.whole else f"{self.site.owner}_{self.function}"
        layer = builder.layer(wish, Part(kind, (*sizes, *arguments), options), penalty, "layer")
        shown = from_row(Learned(layer, "learn", arguments=(*codes, self._liked())))
        doc = f"Show {self.function} the whole log."
        method = builder.method(f"observe_{layer.name}", doc, shown)
        builder.observations.append(Observation(layer, method, RowSet.LOG, whole=True))
        return Learned(layer, arguments=codes)

    def _liked(self) -> Value:
        """Every logged row or, where the log has labels, those above the first outcome's mean."""
        for node in self.builder.graph.nodes.values():
            kind = self.builder.schema.types.get(node.name)
            if node.role is Role.OUTCOME and isinstance(kind, Number) and not node.is_logged:
                label = Input(node.name, type=kind)
                return label if kind.binary else apply(">", label, Constant(round(kind.mean, 4)))
        return ONE

    def _network(self, kind: str, values: Sequence[Value], *options: str) -> Value:
        encoders = [self._encoder(value, curves=True) for value in values]
        given = tuple((name, round(self.options[name])) for name in options if name in self.options)
        pair = () if self.function == "ncf" else self._pair(values)  # ncf has its own dot
        part = Part(kind, (encoders,), self._out + given + pair)
        return self._call(
            kind.lower() if self.function == "ncf" else self.function, part, self._out_type, *values
        )

    def _pair(self, values: Sequence[Value]) -> tuple[tuple[str, object], ...]:
        ids = [origin(v) if isinstance(v.type, Category | Record) else None for v in values]
        sides = self.builder.graph.user, self.builder.graph.item
        if not all(side and side in ids for side in sides):
            return ()
        return (("pair", [ids.index(side) for side in sides]),)

    def _call(
        self, wish: str, part: Part, kind: InputType, *arguments: Value, alone: bool = True
    ) -> Value:
        name = self.site.owner if self.site.whole and alone else f"{self.site.owner}_{wish}"
        layer = self.builder.layer(name, part, self.options.get("l2", 1.0), "layer")
        return Learned(layer, arguments=arguments, type=kind)

    def _key(self, value: Value) -> tuple[Value, Size | int]:
        """What a lookup is indexed by: features as they are, and anything else as a code."""
        source = origin(value)
        if source and isinstance(value.type, Record | Category):
            return value, Size(source)
        return self.builder.code(value)

    def _encoder(self, value: Value, *, curves: bool = False) -> Part:
        kind = value.type
        if isinstance(kind, Category | Record):
            is_id = origin(value) in (self.builder.graph.user, self.builder.graph.item)
            width = self._dim if is_id or "dim" in self.options else SMALL_EMBEDDING
            return Part("Embedding", (self._key(value)[1], width))
        columns = (kind.width,) if isinstance(kind, Vector) else ()
        if not self.builder.is_data(value):
            return Part("Given", columns)
        is_curved = (
            kind.width <= MOST_CURVED_COLUMNS if isinstance(kind, Vector) else not kind.binary
        )
        return Part(
            "Measured", columns, (("pieces", CURVE_PIECES),) if curves and is_curved else ()
        )

    @property
    def _dim(self) -> int:
        return _whole(self.options.get("dim", self.default_dim))

    @property
    def _out(self) -> tuple[tuple[str, object], ...]:
        if "out" in self.options:
            return (("out", _whole(self.options["out"])),)
        return (("out", Size(self.site.classes, "classes")),) if self.site.classes else ()

    @property
    def _out_type(self) -> InputType:
        if "out" in self.options:
            width = _whole(self.options["out"])
            return Vector(width) if width > 1 else NUMBER
        if self.site.classes:
            return Vector(class_count(self.builder.schema.types[self.site.classes]))
        return NUMBER


def class_count(kind: InputType) -> int:
    if isinstance(kind, Category):
        return kind.size - 1
    if isinstance(kind, Number):
        return len(kind.levels)
    raise Refusal(
        "a categorical distribution needs a node of one column",
        hint="declare each column as a node of its own",
    )


def _whole(number: float) -> int:
    return number if isinstance(number, Dim) else round(number)


def _label(value: Value) -> str:
    return origin(value) or "input"
