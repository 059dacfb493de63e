"""What identification concludes about each query."""

from dataclasses import dataclass
from enum import StrEnum

from causalrec.diagnostics import Diagnostic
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


@dataclass(frozen=True)
class Finding:
    """The answer for one expectation or effect.

    `adjustment` leaves out the query's own conditions. `mediators` is the front-door set, or every
    node between treatment and outcome for a natural effect. `selected` is true where the outcome
    and the selection node are dependent given the treatments, conditions and adjustment set.
    """

    estimand: Estimand
    kind: Kind
    formula: str
    explanation: str
    adjustment: tuple[str, ...] = ()
    mediators: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    selected: bool = False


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
