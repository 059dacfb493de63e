"""Writes a layer that is a sum inside as that sum, so that algebra can reach its terms."""

from dataclasses import replace
from itertools import combinations

from causalrec.plan.algebra import apply, product, total
from causalrec.plan.ir import NUMBER, Learned, Part, Value
from causalrec.schema import InputType, Vector


def as_sum(call: Value) -> Value | None:
    """The same number from the layer's other entries, or None if it has no such form."""
    if not isinstance(call, Learned) or call.entry or isinstance(call.type, Vector):
        return None
    part, places = call.layer.part, range(len(call.arguments))
    if part.kind == "GraphConvolution":
        return total(_crossed(call, part.arguments[2]))
    if part.kind == "Linear":
        terms = [_linear_term(call, place) for place in places]
    elif part.kind == "FactorisationMachine":
        terms = [*_crossed(call, part.arguments[1]), *(_entry(call, "alone", n) for n in places)]
    else:
        return None
    return total([*terms, Learned(call.layer, "intercept")])


def _linear_term(call: Learned, place: int) -> Value:
    encoders, given = call.layer.part.arguments[0], call.arguments[place]
    assert isinstance(encoders, list) and isinstance(encoders[place], Part)
    if encoders[place].kind != "Given":
        return _entry(call, "alone", place)
    width = given.type.width if isinstance(given.type, Vector) else 1
    slopes = replace(_entry(call, "slopes", place, Vector(width)), arguments=())
    if isinstance(given.type, Vector):
        return apply("dot", slopes, given)
    return product(apply("component", slopes, place=0), given)


def _crossed(call: Learned, width: object) -> list[Value]:
    assert isinstance(width, int)
    vectors = [_entry(call, "vector", n, Vector(width)) for n in range(len(call.arguments))]
    return [apply("dot", *pair) for pair in combinations(vectors, 2)]


def _entry(call: Learned, entry: str, place: int, kind: InputType = NUMBER) -> Learned:
    given = (call.arguments[place],)
    return Learned(call.layer, entry, (("place", place),), arguments=given, type=kind)
