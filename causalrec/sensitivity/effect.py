"""A regression's effect, and what an omitted variable could do to it.

The formulas are those of Cinelli and Hazlett, "Making sense of sensitivity" (2020). A confounder's
strength is a pair of partial R²: the shares that it explains of what the controls leave of the
treatment, and of what they and the treatment leave of the outcome.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from causalrec.sensitivity.design import Floats

LEVEL = 0.95


@dataclass(frozen=True)
class Effect:
    """`treatment_left` and `outcome_left` are residual sums of squares."""

    value: float
    freedom: int
    treatment_left: float
    outcome_left: float

    @classmethod
    def of(cls, treatment: Floats, outcome: Floats, controls: int) -> "Effect":
        """From columns out of which `controls` others have been projected."""
        left = float(treatment @ treatment)
        value = float(treatment @ outcome) / left
        errors = float(np.square(outcome - value * treatment).sum())
        return cls(value, len(treatment) - controls - 1, left, errors)

    @property
    def error(self) -> float:
        return self._reach / math.sqrt(self.freedom)

    @property
    def interval(self) -> tuple[float, float]:
        margin = float(stats.t.ppf((1 + LEVEL) / 2, self.freedom)) * self.error
        return self.value - margin, self.value + margin

    def robustness(self, *, of_interval: bool = False) -> float:
        """The least strength, on both sides, that brings the effect or its interval to 0."""
        signal, critical = abs(self.value) / self._reach, 0.0
        if of_interval:
            critical = stats.t.ppf((1 + LEVEL) / 2, self.freedom - 1) / math.sqrt(self.freedom - 1)
        if signal * critical > 1:
            return float((signal**2 - critical**2) / (1 + signal**2))
        excess = max(0.0, signal - critical)
        return float((math.sqrt(excess**4 + 4 * excess**2) - excess**2) / 2)

    def without(self, on_treatment: float, on_outcome: float) -> float:
        """The effect once a confounder of this strength, working in its favour, is taken out."""
        shift = self._reach * math.sqrt(on_outcome * on_treatment / (1 - on_treatment))
        return self.value - math.copysign(shift, self.value)

    @property
    def _reach(self) -> float:
        return math.sqrt(self.outcome_left / self.treatment_left)


def as_strong_as(on_treatment: float, on_outcome: float) -> tuple[float, float] | None:
    """The most that a confounder can explain if it matches a control with these partial R² and is
    independent of the controls. None if the treatment has too little variation left for one.
    """
    if on_treatment >= 0.5:
        return None
    odds = on_treatment / (1 - on_treatment)
    widening = (1 + odds) / (1 - odds)
    return odds, min(1.0, widening * on_outcome / max(1 - on_outcome, 1e-12))


def e_value(risk_ratio: float) -> float:
    """The risk ratio that a confounder needs with both sides (VanderWeele and Ding, 2017)."""
    ratio = max(risk_ratio, 1 / risk_ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))
