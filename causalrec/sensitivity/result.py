"""What a sensitivity analysis finds, as data and as text."""

from dataclasses import asdict, dataclass

from causalrec.diagnostics import Diagnostic, UsageError
from causalrec.sensitivity.effect import Effect
from causalrec.sensitivity.question import Question


@dataclass(frozen=True)
class Benchmark:
    """A hidden confounder as strong as a measured one. The numbers are None where the treatment
    has too little variation left for one: it could then account for any effect.
    """

    node: str
    on_treatment: float | None
    on_outcome: float | None
    effect: float | None
    overturns: bool

    def __str__(self) -> str:
        if self.effect is None:
            return f"  {self.node}: would explain all that is left of the treatment; OVERTURNS it"
        if self.overturns and self.on_outcome == 1:
            return f"  {self.node}: would explain all that is left of the outcome; OVERTURNS it"
        return (
            f"  {self.node}: explains {self.on_treatment:.1%} of the treatment and "
            f"{self.on_outcome:.1%} of the outcome, and leaves {self.effect:+.4g}; "
            + ("OVERTURNS it" if self.overturns else "the sign stands")
        )


@dataclass(frozen=True)
class Check:
    """The mean effect over repeats with a random change, and what it should be."""

    name: str
    effect: float
    expected: float
    passed: bool

    def __str__(self) -> str:
        result = "passed" if self.passed else "FAILED"
        return f"  {self.name}: {self.effect:+.4g}, expected {self.expected:+.4g}; {result}"


@dataclass(frozen=True)
class Sensitivity:
    """`e_value` is given for a treatment and an outcome of two values each."""

    question: Question
    step: str
    rows: int
    effect: Effect
    unadjusted: float
    e_value: float | None
    benchmarks: tuple[Benchmark, ...]
    checks: tuple[Check, ...]
    notes: tuple[Diagnostic, ...] = ()

    @property
    def robustness_value(self) -> float:
        return self.effect.robustness()

    def without_confounder(self, on_treatment: float, on_outcome: float) -> float:
        """The effect if a confounder with these partial R² had inflated it."""
        if not (0 <= on_treatment < 1 and 0 <= on_outcome <= 1):
            raise UsageError("a confounder's strengths are shares, from 0 to below 1")
        return self.effect.without(on_treatment, on_outcome)

    def to_json(self) -> dict[str, object]:
        low, high = self.effect.interval
        return {
            **asdict(self.question),
            "step": self.step,
            "rows": self.rows,
            "effect": {"value": self.effect.value, "low": low, "high": high},
            "unadjusted": self.unadjusted,
            "robustness_value": self.robustness_value,
            "robustness_value_interval": self.effect.robustness(of_interval=True),
            "e_value": self.e_value,
            "benchmarks": list(map(asdict, self.benchmarks)),
            "checks": list(map(asdict, self.checks)),
            "diagnostics": [note.to_json() for note in self.notes],
        }

    def __str__(self) -> str:
        asked, (low, high) = self.question, self.effect.interval
        lines = [
            f"Taking {asked.treatment} {self.step} changes {asked.outcome} by "
            f"{self.effect.value:+.4g} [{low:+.4g}, {high:+.4g}] in {self.rows:,} rows."
        ]
        if asked.controls:
            controls = ", ".join(asked.controls)
            lines.append(f"Without adjusting for {controls}, it is {self.unadjusted:+.4g}.")
        lines += [
            "",
            f"To erase it, a hidden confounder must explain {self.robustness_value:.1%} of the "
            f"remaining variance of both {asked.treatment} and {asked.outcome}.",
            f"To bring its interval to 0, {self.effect.robustness(of_interval=True):.1%}.",
        ]
        if self.e_value is not None:
            lines.append(f"As a risk ratio with both, it needs {self.e_value:.2f} (the E-value).")
        if self.benchmarks:
            lines += ["", "A hidden confounder as strong as", *map(str, self.benchmarks)]
        return "\n".join([*lines, "", "Checks of the estimator", *map(str, self.checks)])

    __repr__ = __str__
