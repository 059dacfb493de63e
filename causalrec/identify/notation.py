"""The one printer of formulas."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import assert_never

from causalrec.identify import formula as f


def write(formula: f.Formula, values: Mapping[str, str], *, before_link: bool = False) -> str:
    """The formula as text. `values` holds the printed value of each node that the query fixes.

    A reference value is starred, and a sum over a name that is already in use primes it.
    """
    printer = _Printer(before_link)
    labels = {node: node for node in formula.free} | {
        node: f"{node}={value}" for node, value in values.items()
    }
    text = printer.write(formula, labels)
    definitions = []
    for part in printer.shared:  # Grows as the bodies name further parts.
        own = {node: node for node in part.arguments}
        definitions.append(f"{printer.write(part, own)} = {printer.write(part.body, own)}")
    return f"{text}, where {'; '.join(definitions)}" if definitions else text


@dataclass
class _Printer:
    before_link: bool
    shared: list[f.Shared] = field(default_factory=list)

    def write(self, formula: f.Formula, labels: dict[str, str]) -> str:
        match formula:
            case f.Probability(nodes, given):
                return f"P({_conditional(_listed(nodes, labels), given, labels)})"
            case f.Mean(node, given):
                return f"E[{_conditional(self._scaled(node), given, labels)}]"
            case f.Value(node):
                return self._scaled(labels[node])
            case f.Sum(over, body):
                inner = labels | {node: _fresh(node, labels.get(node)) for node in over}
                index = _listed(over, inner)
                index = f"{{{index}}}" if len(over) > 1 else index
                return f"Σ_{index} {self.write(body, inner)}"
            case f.Product(factors):
                return self._product(factors, labels)
            case f.Ratio(numerator, denominator):
                return f"{self._operand(numerator, labels)} / {self._operand(denominator, labels)}"
            case f.Difference(left, right):
                return f"{self.write(left, labels)} - {self.write(right, labels)}"
            case f.AtReference(nodes, body):
                return self.write(body, labels | {node: f"{node}*" for node in nodes})
            case f.Shared(arguments):
                if formula not in self.shared:
                    self.shared.append(formula)
                return f"Q{self.shared.index(formula) + 1}({_listed(arguments, labels)})"
            case f.Zero():
                return "0"
        assert_never(formula)

    def _product(self, factors: tuple[f.Formula, ...], labels: dict[str, str]) -> str:
        if not factors:
            return "1"
        # A sum reaches to the end of its product, so only the last one can go without brackets.
        *others, last = sorted(factors, key=lambda factor: not is_atom(factor))
        written = [self._operand(factor, labels) for factor in others]
        return " ".join([*written, self.write(last, labels)])

    def _operand(self, formula: f.Formula, labels: dict[str, str]) -> str:
        text = self.write(formula, labels)
        return text if is_atom(formula) else f"({text})"

    def _scaled(self, outcome: str) -> str:
        return f"score({outcome})" if self.before_link else outcome


def is_atom(formula: f.Formula) -> bool:
    """Whether the formula needs no brackets inside another."""
    if isinstance(formula, f.AtReference):
        return is_atom(formula.body)
    return not isinstance(formula, f.Sum | f.Product | f.Ratio | f.Difference)


def _fresh(node: str, in_use: str | None) -> str:
    if in_use is None:
        return node
    return f"{in_use}'" if in_use.endswith("'") else f"{node}'"


def _listed(nodes: Iterable[str], labels: Mapping[str, str]) -> str:
    return ", ".join([labels[node] for node in nodes])


def _conditional(subject: str, given: tuple[str, ...], labels: Mapping[str, str]) -> str:
    return f"{subject} | {_listed(given, labels)}" if given else subject
