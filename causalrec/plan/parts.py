"""A served score as named parts that add up to it, and what its correction took out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from causalrec.plan.algebra import (
    ONE,
    ZERO,
    apply,
    inlined,
    product,
    substitute,
)
from causalrec.plan.ir import (
    Apply,
    Attribute,
    Constant,
    Free,
    Input,
    Method,
    Named,
    Value,
    bare,
    is_call,
    variables,
    walk,
)
from causalrec.plan.opening import as_sum
from causalrec.plan.ordering import RISING
from causalrec.plan.plan import Plan, Served
from causalrec.schema import Vector

BASE = "base"
SMOOTH = tuple(each for each in RISING if each != "relu")
STRENGTH = Attribute("strength")
NEAR_ZERO = Constant(1e-3)


@dataclass(frozen=True)
class Breakdown:
    """`parts` add up to the score before its `link`. `removed` is on the score's own scale."""

    link: str | None
    parts: dict[str, Method]
    removed: dict[str, Method]


def breakdown(plan: Plan, served: Served) -> Breakdown:
    score = inlined(served.method.body)
    outermost = bare(score)
    link = (
        outermost.function if is_call(outermost, *RISING) and isinstance(outermost, Apply) else None
    )
    splitter = _Splitter(plan)
    parts = _by_name(splitter.terms(outermost.arguments[0] if link else score))
    removed = {}
    if plan.adjustable and served is plan.served:
        weaker = inlined(plan.adjustable.method.body)
        whole = apply("-", *(substitute(weaker, {STRENGTH: each}) for each in (ZERO, ONE)))
        whole = product(STRENGTH, whole) if served is plan.adjustable else whole
        removed = {"removed": whole}
        # Between two curves, every term would seem to have been changed, even one that both share.
        if not any(splitter.is_curve(each) for each in walk(whole)):
            pieces = _by_name(splitter.terms(whole))
            removed |= {f"removed_{name}": v for name, v in pieces.items() if len(pieces) > 1}
    return Breakdown(
        link,
        {f"part_{name}": _method(value) for name, value in parts.items()},
        {name: _method(value) for name, value in removed.items()},
    )


@dataclass(frozen=True)
class _Term:
    """`is_given` says that the name is one of the graph's own. A constant term reads no row."""

    name: str
    value: Value
    is_given: bool = False
    is_constant: bool = False


@dataclass(frozen=True)
class _Splitter:
    plan: Plan

    def terms(self, value: Value) -> list[_Term]:
        if isinstance(value, Named):
            return self._of_named(value)
        if is_call(value, "stop"):
            return self.terms(value.arguments[0])
        if isinstance(value, Apply) and value.function in ("+", "-", "neg"):
            signs = {"+": (1, 1), "-": (1, -1), "neg": (-1,)}[value.function]
            return [
                term if sign > 0 else replace(term, value=apply("neg", term.value))
                for sign, part in zip(signs, value.arguments, strict=True)
                for term in self.terms(part)
            ]
        if not variables(value):
            return [self._whole(value)]
        if opened := as_sum(value):
            return self.terms(opened)
        if is_call(value, "*", "/"):
            return self._of_product(value)
        if is_call(value, "average"):
            draws, body = value.arguments
            return [replace(t, value=apply("average", draws, t.value)) for t in self.terms(body)]
        if is_call(value, "where"):
            test, then, otherwise = value.arguments
            return [
                *(replace(t, value=apply("where", test, t.value, ZERO)) for t in self.terms(then)),
                *(
                    replace(t, value=apply("where", test, ZERO, t.value))
                    for t in self.terms(otherwise)
                ),
            ]
        return self._of_curve(value) if is_call(value, *SMOOTH) else [self._whole(value)]

    def is_curve(self, value: Value) -> bool:
        return is_call(value, *RISING) and self._sides(value) > 1

    def _of_named(self, value: Named) -> list[_Term]:
        """A name that the user gave is one part, unless it is made of others that they named."""
        inner = self.terms(value.arguments[0])
        is_made_of_names = len(inner) > 1 and any(term.is_given for term in inner)
        return [self._whole(value)] if self._is_given(value) and not is_made_of_names else inner

    def _of_product(self, value: Value) -> list[_Term]:
        """m * g = m + m * (g - 1): the main factor's parts, then what each other factor adds."""
        left, right = value.arguments
        if is_call(value, "/"):
            right = apply("/", ONE, right)
        elif self._standing(right) > self._standing(left):
            left, right = right, left
        if not variables(right):
            return [replace(t, value=product(t.value, right)) for t in self.terms(left)]
        added = product(left, apply("-", right, ONE))
        return [*self.terms(left), replace(self._factor(right), value=added)]

    def _of_curve(self, value: Value) -> list[_Term]:
        """f(s) = f(0) + s * slope, where the slope is that of the chord from 0 to s."""
        assert isinstance(value, Apply)
        (inside,) = value.arguments
        terms = self.terms(inside)
        if len(terms) == 1:
            return [replace(terms[0], value=value)]
        start = apply(value.function, ZERO)
        reach = apply("where", apply("<", apply("abs", inside), NEAR_ZERO), NEAR_ZERO, inside)
        slope = apply("/", apply("-", apply(value.function, reach), start), reach)
        return [*(replace(t, value=product(t.value, slope)) for t in terms), self._whole(start)]

    def _whole(self, value: Value) -> _Term:
        """It goes by the name that the user gave it, or else by the nodes that it reads."""
        is_constant = not variables(value)
        if isinstance(value, Named) and self._is_given(value):
            return _Term(value.name, value, True, is_constant)
        read = dict.fromkeys(filter(None, map(_node_read, walk(value))))
        return _Term("_".join(read) or BASE, value, False, is_constant)

    def _factor(self, value: Value) -> _Term:
        """`1 - drift` goes by the name of `drift`."""
        parts = (p for p in reversed(list(walk(value))) if not isinstance(p.type, Vector))
        names = (p for p in parts if isinstance(p, Named) and self._is_given(p))
        return self._whole(next((p for p in names if variables(p) == variables(value)), value))

    def _is_given(self, value: Named) -> bool:
        return value.name in self.plan.graph.nodes or value.name in self.plan.graph.lets

    def _sides(self, value: Value) -> int:
        return len({self.plan.schema.owners.get(each.name) for each in variables(value)})

    def _standing(self, factor: Value) -> tuple[int, bool]:
        """The main factor reads the most of user, item and context, and is not a mere chance."""
        return self._sides(factor), not is_call(bare(factor), "sigmoid")


def _node_read(value: Value) -> str | None:
    if isinstance(value, Input | Free):
        return "_".join(re.findall(r"\w+", value.name))
    if isinstance(value, Apply) and "node" in (options := dict(value.options)):
        return str(options["node"])
    return None


def _by_name(terms: Iterable[_Term]) -> dict[str, Value]:
    """Terms of one name are one part, but its value at a reference belongs to the base."""
    terms = list(terms)
    varying = {term.name for term in terms if not term.is_constant}
    parts: dict[str, Value] = {}
    for term in terms:
        name = BASE if term.is_constant and term.name in varying else term.name
        parts[name] = apply("+", parts.get(name, ZERO), term.value)
    order = sorted(parts, key=lambda name: name == BASE)
    return {name: parts[name] for name in order if parts[name] != ZERO} or {BASE: ZERO}


def _method(value: Value) -> Method:
    return Method("part", "One part of the score.", variables(value), bare(value))
