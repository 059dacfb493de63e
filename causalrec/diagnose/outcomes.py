"""What became of one of the graph's independences."""

from dataclasses import dataclass
from enum import StrEnum

from causalrec.identify.independences import Independence


class Outcome(StrEnum):
    HOLDS = "holds"
    REFUTED = "refuted"
    UNTESTED = "untested"


@dataclass(frozen=True)
class Result:
    """`p_value` is corrected for all the tests. `cause` is the node that better predicts the other.

    `reach` is about the least effect size that would have shown. `reason` says why a statement is
    untested, or why one is refuted without a test.
    """

    statement: Independence
    outcome: Outcome
    effect_size: float | None = None
    p_value: float | None = None
    rows: int = 0
    reason: str | None = None
    cause: str | None = None
    evidence: float = 0.0
    reach: float | None = None

    @staticmethod
    def untested(statement: Independence, reason: str) -> "Result":
        return Result(statement, Outcome.UNTESTED, reason=reason)

    def to_json(self) -> dict[str, object]:
        return {
            "left": self.statement.left,
            "right": self.statement.right,
            "given": list(self.statement.given),
            "result": self.outcome.value,
            "effect_size": self.effect_size,
            "detectable": self.reach,
            "p_value": self.p_value,
            "rows": self.rows,
            "reason": self.reason,
        }
