"""One row of the table: our runs, those they are held against, and the ratio of their times."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from timing.bench import Run

HEADER = ("Work", "Time", "Against", "Its time", "Ratio", "Target", "Quality", "Peak GB")


@dataclass(frozen=True)
class Row:
    """With `is_cost` the ratio is our time over theirs, and otherwise theirs over ours."""

    work: str
    ours: Sequence[Run]
    against: str = ""
    theirs: Sequence[Run] = ()
    target: str = ""
    quality: str = ""
    is_cost: bool = False

    def cells(self) -> list[str]:
        peaks = (_peak(runs) for runs in (self.ours, self.theirs))
        return [
            self.work,
            _duration(self.ours),
            self.against,
            _duration(self.theirs),
            self._ratio(),
            self.target,
            self.quality,
            " / ".join(filter(None, peaks)),
        ]

    def _ratio(self) -> str:
        if not (self.ours and self.theirs):
            return ""
        pairs = zip(self.ours, self.theirs, strict=True)
        ratios = [(a.seconds / b.seconds) ** (1 if self.is_cost else -1) for a, b in pairs]
        spread = f" ({_short(min(ratios))} to {_short(max(ratios))})" if len(ratios) > 1 else ""
        return f"{_short(median(ratios))}x the {'time' if self.is_cost else 'speed'}{spread}"


def missing(work: str, package: str) -> Row:
    return Row(work, (), f"`{package}` is not installed")


def both(metric: str, ours: float, theirs: float) -> str:
    return f"{metric} {round(ours, 4):g} / {round(theirs, 4):g}"


def _duration(runs: Sequence[Run]) -> str:
    if not runs:
        return ""
    seconds = median(run.seconds for run in runs)
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if seconds >= each[1]), ("ns", 1e-9))
    return f"{_short(seconds / size)} {unit}"


def _peak(runs: Sequence[Run]) -> str:
    peaks = [run.gigabytes for run in runs if run.gigabytes]
    return f"{max(peaks):.2f}" if peaks else ""


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
