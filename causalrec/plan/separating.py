"""Rewrites a score by identities, until users and items meet only in sums and products."""

from dataclasses import dataclass

from causalrec.plan.algebra import ONE, ZERO, apply, factors, product, summands, total, transform
from causalrec.plan.closed_form import MOST_PRODUCTS, Product, split
from causalrec.plan.ir import Apply, Constant, Value, bare, is_call, variables
from causalrec.plan.opening import as_sum
from causalrec.schema import Schema, Vector

TINY = Constant(1e-12)
"""What `layers.cosine` adds to each squared length."""


def separated(score: Value, schema: Schema) -> list[Product] | None:
    """The score as a sum of a user's parts times an item's, with no part stated twice."""
    products = split(_Identities(schema).rewritten(score), schema)
    if not products:
        return None
    by_item: dict[Value, list[Value]] = {}
    for each in products:
        by_item.setdefault(each.item, []).append(each.user)
    by_user: dict[Value, list[Value]] = {}
    for item, users in by_item.items():
        by_user.setdefault(total(users), []).append(item)
    return [Product(user, total(items)) for user, items in by_user.items()]


def is_positive(value: Value) -> bool:
    value = bare(value)
    if is_call(value, "+") and ONE in value.arguments:
        others = (bare(each) for each in value.arguments)
        return all(is_call(each, "elu", "tanh") or is_positive(each) for each in others)
    if is_call(value, "+", "*", "/", "sqrt"):
        return all(map(is_positive, value.arguments))
    if is_call(value, "^"):
        return is_positive(value.arguments[0])
    if isinstance(value, Constant):
        return value.value > 0
    return is_call(value, "sigmoid", "exp", "softplus")


@dataclass(frozen=True)
class _Identities:
    schema: Schema

    def rewritten(self, value: Value) -> Value:
        return transform(value, self._change)

    def _sides(self, *values: Value) -> set[str]:
        return {self.schema.owners[each.name] for each in variables(*values)}

    def _change(self, value: Value) -> Value | None:
        if is_call(value, "stop"):
            return self.rewritten(value.arguments[0])
        if len(self._sides(value)) < 2:
            return None
        if opened := as_sum(value):
            return self.rewritten(opened)
        if not isinstance(value, Apply):
            return None
        arguments = [self.rewritten(each) for each in value.arguments]
        first, *rest = arguments
        match value.function:
            case "dot":
                return self._inner(*arguments)
            case "sum":
                return self._inner(first, ONE)
            case "sqnorm":
                return self._inner(first, first)
            case "cosine":
                lengths = (apply("sqrt", apply("+", apply("sqnorm", a), TINY)) for a in arguments)
                inner = self._inner(*arguments)
                return inner and apply("/", inner, product(*lengths))
            case "^" | "sqrt" | "log" | "log2" if not self._sides(*rest):
                parts = factors(first)
                if len(parts) > 1 and all(map(is_positive, parts)):
                    each = [apply(value.function, part, *rest) for part in parts]
                    return total(each) if "log" in value.function else product(*each)
            case "where" if len(self._sides(first)) < 2:
                shares = apply("where", first, ONE, ZERO), apply("where", first, ZERO, ONE)
                return total(map(product, shares, rest))
        return None

    def _inner(self, left: Value, right: Value) -> Value | None:
        """An inner product as a sum of others, each of a user's vector and an item's."""
        if len(self._sides(left)) == len(self._sides(right)) == 1:
            return apply("dot", left, right)
        terms = self._multiplied_out(apply("*", left, right))
        return total(self._summed(each, left.type) for each in terms) if terms else None

    def _multiplied_out(self, value: Value) -> list[list[Value]] | None:
        """A vector as a sum of elementwise products, each of factors that read one side at most."""
        value = bare(value)
        if len(self._sides(value)) < 2 or is_call(value, "column"):
            return [[value]]
        if is_call(value, "/") and len(self._sides(value.arguments[1])) < 2:
            above, below = value.arguments
            return self._multiplied_out(Apply("*", arguments=(above, apply("/", ONE, below))))
        if not is_call(value, "+", "-", "neg", "*"):
            return None
        found: list[list[Value]] = [[]] if is_call(value, "*") else []
        parts = [(1, each) for each in value.arguments] if found else summands(value)
        for sign, part in parts:
            if (terms := self._multiplied_out(part)) is None:
                return None
            terms = [term if sign > 0 else [Constant(-1.0), *term] for term in terms]
            found = [a + b for a in found for b in terms] if is_call(value, "*") else found + terms
            if len(found) > MOST_PRODUCTS:
                return None
        return found

    def _summed(self, term: list[Value], kind: object) -> Value:
        """The sum of a product's components. Factors that are numbers go in front of it."""
        assert isinstance(kind, Vector)
        numbers = [each for each in term if not isinstance(each.type, Vector)]
        numbers += [each.arguments[0] for each in term if is_call(each, "column")]
        vectors = [v for v in term if isinstance(v.type, Vector) and not is_call(v, "column")]
        of_item = [each for each in vectors if self._sides(each) == {"item"}]
        others = [each for each in vectors if each not in of_item]
        if not vectors:
            return product(*numbers, Constant(float(kind.width)))
        if self._sides(*others) and of_item:
            return product(*numbers, apply("dot", product(*others), product(*of_item)))
        return product(*numbers, apply("sum", product(*vectors)))
