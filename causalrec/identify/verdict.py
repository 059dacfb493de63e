"""What identification concludes about each query."""

from dataclasses import dataclass, field
from enum import StrEnum

from causalrec.diagnostics import Diagnostic
from causalrec.identify.formula import Formula
from causalrec.resolve.graph import Estimand


class Kind(StrEnum):
    """From the strongest to the weakest. The first that fits wins."""

    ASSOCIATION = "association"
    NO_EFFECT = "no_effect"
    BACKDOOR = "backdoor"
    FRONTDOOR = "frontdoor"
    GENERAL = "general"
    MECHANISM = "mechanism"
    UNIDENTIFIED = "unidentified"


class Rule(StrEnum):
    """Where a formula comes from, which a `general` or `mechanism` verdict alone does not say."""

    CONDITIONING = "conditioning"
    ZERO = "zero"
    BACKDOOR = "backdoor"
    FRONTDOOR = "frontdoor"
    MEDIATION = "mediation"
    ID = "id"


@dataclass(frozen=True)
class Finding:
    """The answer for one expectation or effect.

    `adjustment` leaves out the query's own conditions. `mediators` is the front-door set, or every
    node between treatment and outcome for a natural effect. `selected` is true where the outcome
    and the selection node are dependent given the treatments, conditions and adjustment set.

    `expression` is the tree that `formula` prints, and `mechanisms` are the nodes whose mechanisms
    a `mechanism` verdict rests on. A refusal has no `rule` or `expression`, but an `open_path` (its
    nodes in order) and a `remedy`.
    """

    estimand: Estimand
    kind: Kind
    formula: str
    explanation: str
    adjustment: tuple[str, ...] = ()
    mediators: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    selected: bool = False
    rule: Rule | None = None
    expression: Formula | None = field(default=None, compare=False, repr=False)
    mechanisms: tuple[str, ...] = ()
    open_path: tuple[str, ...] = ()
    remedy: str | None = None


@dataclass(frozen=True)
class Verdict:
    """The answer for a whole query, which is as weak as its weakest finding."""

    name: str
    kind: Kind
    formula: str
    explanation: str
    adjustment: tuple[str, ...]
    mediators: tuple[str, ...]
    needs: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def weakest(self) -> Finding | None:
        """The finding that decides the verdict."""
        return next((each for each in self.findings if each.kind is self.kind), None)

    @property
    def sets(self) -> dict[str, str]:
        """What a report lists under the formula."""
        return {
            "adjustment": ", ".join(self.adjustment),
            "mediators": ", ".join(self.mediators),
            "needs": "; ".join(self.needs),
        }

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "verdict": self.kind.value,
            "formula": self.formula,
            "explanation": self.explanation,
            "adjustment": list(self.adjustment),
            "mediators": list(self.mediators),
            "needs": list(self.needs),
        }


@dataclass(frozen=True)
class Identification:
    verdicts: tuple[Verdict, ...]
    diagnostics: tuple[Diagnostic, ...]
