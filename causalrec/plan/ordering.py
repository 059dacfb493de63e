"""Splits a served score into a user's vector and an item's, wherever that keeps the order."""

from causalrec.plan.algebra import apply, factors, inlined, product, summands, total
from causalrec.plan.builder import Builder
from causalrec.plan.closed_form import split
from causalrec.plan.ir import Constant, Value, bare, is_call, variables
from causalrec.plan.plan import Vectors

RISING = ("sigmoid", "tanh", "elu", "softplus", "exp")


def ranking_vectors(builder: Builder, score: Value) -> Vectors | None:
    score = bare(inlined(score))
    key = _order_of(score, builder)
    products = split(key, builder.schema)
    if not products or not any(each.is_vector for each in products):
        return None
    sides = {
        "user": _side_by_side([each.user for each in products]),
        "item": _side_by_side([each.item for each in products]),
    }
    if not all(map(variables, sides.values())):
        return None
    docs = (
        "The inner product with item_vectors orders items as the score does.",
        "The item's side of that inner product.",
    )
    users, items = (
        builder.method(f"{side}_vectors", doc, body)
        for (side, body), doc in zip(sides.items(), docs, strict=True)
    )
    return Vectors(users, items, is_score=key == score)


def _side_by_side(parts: list[Value]) -> Value:
    return bare(parts[0]) if len(parts) == 1 else apply("columns", *parts)


def _order_of(value: Value, builder: Builder) -> Value:
    """The value without rising functions around it, or terms and factors that no item changes."""

    def varies(part: Value) -> bool:
        return any(builder.schema.owners.get(each.name) != "user" for each in variables(part))

    value = bare(value)
    if is_call(value, *RISING):
        return _order_of(value.arguments[0], builder)
    terms, parts = summands(value), factors(value)
    kept = [term if sign > 0 else apply("neg", term) for sign, term in terms if varies(term)]
    if 0 < len(kept) < len(terms):
        return _order_of(total(kept), builder)
    kept = [part for part in parts if varies(part) or not _is_positive(bare(part))]
    return _order_of(product(*kept), builder) if 0 < len(kept) < len(parts) else value


def _is_positive(value: Value) -> bool:
    return is_call(value, "sigmoid", "exp") or (isinstance(value, Constant) and value.value > 0)
