"""Rewrites a weighted squared loss over all pairs so that no pair is formed.

If the error is a sum of products f(user) * g(item), stack the factors into matrices P and Q. Then
the sum of squared errors is <P'P, Q'Q>, also under a weight that is a user's times an item's.
"""

from dataclasses import dataclass

from causalrec.plan.algebra import ONE, apply, factors, inlined, product, summands, total
from causalrec.plan.ir import Apply, Constant, Learned, Value, bare, is_call, variables, walk
from causalrec.schema import Schema, Vector

MOST_PRODUCTS = 16
ROW_BY_ROW = ("batch_statistic", "shuffle", "mask", "dcor")


@dataclass(frozen=True)
class Product:
    """user * item, summed over their components if they are vectors."""

    user: Value
    item: Value

    @property
    def is_vector(self) -> bool:
        return isinstance(self.user.type, Vector)


def over_all_pairs(loss: Value, schema: Schema) -> Value | None:
    """Each user's loss summed over all items, or None if the loss has no such form."""
    loss = inlined(loss)
    if any(is_call(part, *ROW_BY_ROW) for part in walk(loss)):
        return None
    parts = _reciprocals_as_factors(loss)
    squares = [part for part in parts if _error(part)]
    if len(squares) != 1:
        return None
    error, scale = _error(squares[0]) or (ONE, 1.0)
    parts.remove(squares[0])
    errors = split(error, schema)
    weights = split(product(Constant(scale), *parts), schema)
    if not errors or not weights or any(weight.is_vector for weight in weights):
        return None
    if not (variables(*(e.user for e in errors)) and variables(*(e.item for e in errors))):
        return None
    users = apply("columns", *(each.user for each in errors), side="users")
    items = apply("columns", *(each.item for each in errors), side="items")
    return total(apply("sum_of_squares", users, items, w.user, w.item) for w in weights)


def split(value: Value, schema: Schema) -> list[Product] | None:
    """The value as a sum of products of a user's part and an item's part."""
    sides = {schema.owners.get(each.name) for each in variables(value)}
    if None in sides:
        return None
    if sides != {"user", "item"}:
        return [Product(ONE, value) if sides == {"item"} else Product(value, ONE)]
    value = bare(value)
    if isinstance(value, Learned) or not isinstance(value, Apply):
        return None
    if value.function == "dot":
        return _split_dot(value, schema)
    if value.function in ("+", "-", "neg"):
        return _split_sum(value, schema)
    parts = [split(argument, schema) for argument in value.arguments]
    known = [part for part in parts if part]
    return _combine(value, known) if len(known) == len(parts) else None


def _split_dot(value: Apply, schema: Schema) -> list[Product] | None:
    by_side = {
        frozenset(schema.owners[each.name] for each in variables(side)): side
        for side in value.arguments
    }
    user, item = by_side.get(frozenset({"user"})), by_side.get(frozenset({"item"}))
    return [Product(user, item)] if user and item else None


def _split_sum(value: Value, schema: Schema) -> list[Product] | None:
    products: list[Product] = []
    for sign, term in summands(value):
        parts = split(term, schema)
        if not parts:
            return None
        products += (
            parts if sign > 0 else (_tidy(Product(apply("neg", p.user), p.item)) for p in parts)
        )
    crossed = [each for each in products if ONE not in (each.user, each.item)]
    of_user = [each.user for each in products if each.item == ONE]
    of_item = [each.item for each in products if each.item != ONE and each.user == ONE]
    return [
        *crossed,
        *([Product(total(of_user), ONE)] if of_user else []),
        *([Product(ONE, total(of_item))] if of_item else []),
    ]


def _combine(value: Apply, parts: list[list[Product]]) -> list[Product] | None:
    first, last = parts[0], parts[-1]
    if value.function == "stop":
        return [Product(apply("stop", each.user), apply("stop", each.item)) for each in first]
    if value.function == "exp" and all(ONE in (each.user, each.item) for each in first):
        user = total(each.user for each in first if each.item == ONE)
        item = total(each.item for each in first if each.item != ONE)
        return [Product(apply("exp", user), apply("exp", item))]
    divides = value.function == "/" and len(last) == 1 and not last[0].is_vector
    if not (divides or value.function == "*") or len(first) * len(last) > MOST_PRODUCTS:
        return None
    if any(a.is_vector for a in first) and any(b.is_vector for b in last):
        return None
    operator = value.function
    return [
        _tidy(Product(apply(operator, a.user, b.user), apply(operator, a.item, b.item)))
        for a in first
        for b in last
    ]


def _tidy(term: Product) -> Product:
    """A constant times an item's part belongs to the item alone."""
    if variables(term.item) and not variables(term.user) and not term.is_vector:
        return Product(ONE, product(term.user, term.item))
    return term


def _reciprocals_as_factors(value: Value) -> list[Value]:
    found: list[Value] = []
    for part in map(bare, factors(value)):
        if is_call(part, "/") and part.arguments[0] != ONE:
            found += [
                *_reciprocals_as_factors(part.arguments[0]),
                apply("/", ONE, part.arguments[1]),
            ]
        else:
            found.append(part)
    return found


def _error(part: Value) -> tuple[Value, float] | None:
    """What this factor squares, and by what it then multiplies."""
    if is_call(part, "squared_loss") and not isinstance(part.type, Vector):
        return apply("-", *part.arguments), 0.5
    if is_call(part, "^") and part.arguments[1] == Constant(2.0):
        return part.arguments[0], 1.0
    return None
