"""Figures and tables as plain text."""

import math
from collections.abc import Sequence

from causalrec.metrics import Estimate

Grid = Sequence[Sequence[str]]
"""Rows of cells, of which the first is the header."""


def with_interval(estimate: Estimate | None, *, signed: bool = False) -> str:
    if estimate is None:
        return ""
    size = max(abs(estimate.low), abs(estimate.high))
    digits = min(8, max(4, 2 - math.floor(math.log10(size or 1))))
    form = f"{'+' if signed else ''}.{digits}f"
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"


def aligned(grid: Grid) -> str:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid)
    return "\n".join(lines)
