"""Splits a served score into a user's vector and an item's, wherever that keeps the order."""

from dataclasses import dataclass, replace

from causalrec.plan.algebra import (
    ONE,
    apply,
    factors,
    inlined,
    product,
    rebuilt,
    summands,
    total,
    transform,
)
from causalrec.plan.builder import Builder
from causalrec.plan.ir import Constant, Input, Method, Value, bare, is_call, variables, walk
from causalrec.plan.opening import as_sum
from causalrec.plan.plan import Vectors
from causalrec.plan.separating import is_positive, separated
from causalrec.schema import Owner, Schema

RISING = ("sigmoid", "tanh", "elu", "softplus", "exp", "relu")
RISING_IF_POSITIVE = ("log", "log2", "log1p", "sqrt")
PRODUCT = Input("<product>")
"""Stands for the inner product of the two vectors."""


@dataclass(frozen=True)
class _Order:
    """`key` orders a user's items as a value does, and `value` is that value in terms of PRODUCT.

    It is None where the key does not hold enough to recover it.
    """

    key: Value
    value: Value | None


def ranking_vectors(builder: Builder, score: Value, *, printed: bool = True) -> Vectors | None:
    """The methods of vectors that are not `printed` take up no names in the generated class."""
    score = bare(inlined(score))
    # Whatever the item does not decide comes with the request, as the user does.
    owners: dict[str, Owner] = {
        each.name: builder.schema.owners.get(each.name, "user") for each in variables(score)
    }
    schema = replace(builder.schema, owners=owners)
    order = _Ordering(schema).of(score)
    products = separated(order.key, schema)
    if not products or not any(each.is_vector for each in products):
        return None
    users = _side_by_side([each.user for each in products])
    items = _side_by_side([each.item for each in products])
    if not (variables(users) and variables(items)):
        return None
    docs = (
        "The inner product with item_vectors orders items as the score does.",
        "The item's side of that inner product.",
        "The score, from that inner product.",
    )
    kind = "vectors" if printed else "side"
    return Vectors(
        builder.method(f"user_{kind}", docs[0], users, exact=not printed),
        builder.method(f"item_{kind}", docs[1], items, exact=not printed),
        is_score=order.value == PRODUCT,
        score=builder.method("score", docs[2], order.value, exact=True) if order.value else None,
    )


def hoisted(score: Method) -> tuple[Method, list[Method]] | None:
    """`Vectors.score` as a last step on PRODUCT and on terms that can be known before it.

    None where the product is inside an average, whose terms differ from draw to draw.
    """
    terms: dict[Input, Method] = {}

    def set_aside(part: Value) -> Value | None:
        if isinstance(part, Constant) or PRODUCT in walk(part):
            return None
        mark = Input(f"<term {len(terms)}>")
        terms[mark] = Method("term", "A term that no item changes.", variables(part), part)
        return mark

    if any(is_call(part, "average") and PRODUCT in walk(part) for part in walk(score.body)):
        return None
    body = transform(score.body, set_aside)
    return replace(score, parameters=(PRODUCT, *terms), body=body), list(terms.values())


def _side_by_side(parts: list[Value]) -> Value:
    return bare(parts[0]) if len(parts) == 1 else apply("columns", *parts)


@dataclass(frozen=True)
class _Ordering:
    schema: Schema

    def of(self, value: Value) -> _Order:
        """Peels off rising functions, averages, and terms and factors that no item changes."""
        value = bare(value)
        steps = self._of_function, self._of_average, self._of_sum, self._of_product
        found = (step(value) for step in steps if self._varies(value))
        return next(filter(None, found), _Order(value, PRODUCT))

    def _varies(self, value: Value) -> bool:
        return any(self.schema.owners[each.name] == "item" for each in variables(value))

    def _of_function(self, value: Value) -> _Order | None:
        if opened := as_sum(value):
            return self.of(opened)
        if not value.arguments or any(map(self._varies, value.arguments[1:])):
            return None
        first, *rest = value.arguments
        is_power = is_call(value, "^") and is_positive(rest[0])
        if is_call(value, *RISING, "clip", "stop") or (
            (is_power or is_call(value, *RISING_IF_POSITIVE)) and is_positive(first)
        ):
            inner = self.of(first)
            return _Order(inner.key, inner.value and rebuilt(value, (inner.value, *rest)))
        return None

    def _of_average(self, value: Value) -> _Order | None:
        """If every draw puts the items in one order, so does their average."""
        if not is_call(value, "average") or self._varies(draws := value.arguments[0]):
            return None
        inner = self.of(value.arguments[1])
        if draws in walk(inner.key):
            return None
        return _Order(inner.key, inner.value and rebuilt(value, (draws, inner.value)))

    def _of_sum(self, value: Value) -> _Order | None:
        terms = [term if sign > 0 else apply("neg", term) for sign, term in summands(value)]
        kept = list(filter(self._varies, terms))
        if len(kept) < len(terms):
            inner, rest = self.of(total(kept)), [each for each in terms if each not in kept]
            return _Order(inner.key, inner.value and total([inner.value, total(rest)]))
        if len(terms) < 2:
            return None
        orders = [self.of(term) for term in terms]
        values = [each.value for each in orders if each.value]
        if len({each.key for each in orders}) > 1:
            return None
        return _Order(orders[0].key, total(values) if len(values) == len(terms) else None)

    def _of_product(self, value: Value) -> _Order | None:
        parts = factors(value)
        if is_call(value, "neg"):
            parts = [apply("neg", ONE), *value.arguments]
        elif is_call(value, "/") and not self._varies(value.arguments[1]):
            parts = [apply("/", ONE, value.arguments[1]), value.arguments[0]]
        kept = list(filter(self._varies, parts))
        if len(kept) == len(parts):
            return None
        rest = [each for each in parts if each not in kept]
        inner = self.of(product(*kept))
        signed = [each for each in rest if not is_positive(each)]
        if not signed:
            return _Order(inner.key, inner.value and product(*rest, inner.value))
        if inner.value == PRODUCT:
            return _Order(product(*signed, inner.key), product(*filter(is_positive, rest), PRODUCT))
        # A factor of either sign turns a rising function's order just as it turns its argument's.
        return _Order(product(*signed, inner.key), None)
