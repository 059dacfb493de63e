"""What a plot shows, with no word of how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from causalrec.metrics import Estimate

Form = Literal["line", "dots", "steps", "cloud", "row"]
"""`dots` suit categories, which a line would put in order. A `row` is one named interval, laid
on its side: `x` is its value and `y` its place."""

# Okabe and Ito's colours, less those that vanish on white or on black. Each has its own marker.
COLOURS = ("#0f7fc4", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
RAMP = ("#0f6fb4", "#6db7e6", "#a3a3a3", "#eeac2e", "#d55e00")
GREY = "#8a8a8a"
GLYPHS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "": ""}


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str = ""
    dashes: Literal["solid", "dashed", "dotted"] = "solid"

    @classmethod
    def numbered(cls, number: int) -> "Look":
        lap, place = divmod(number, len(COLOURS))
        return cls(COLOURS[place], list(GLYPHS)[(place + lap) % len(COLOURS)])

    @classmethod
    def graded(cls, place: int, count: int) -> "Look":
        """From cold to warm."""
        step = round(place * (len(RAMP) - 1) / max(count - 1, 1))
        return cls(RAMP[step], "vsoD^"[step])

    @property
    def glyph(self) -> str:
        return GLYPHS[self.marker]


DASHED, DOTTED = Look(GREY, dashes="dashed"), Look(GREY, dashes="dotted")


@dataclass(frozen=True, eq=False)
class Series:
    """`low` and `high` bound the measured coordinate. NaN leaves a gap."""

    name: str
    look: Look
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    form: Form = "line"

    @classmethod
    def of(cls, name: str, look: Look, x: ArrayLike, found: Sequence[Estimate | None]) -> "Series":
        cells = [(each.value, each.low, each.high) if each else [np.nan] * 3 for each in found]
        values, low, high = np.transpose(cells)
        return cls(name, look, x, values, low, high)


@dataclass(frozen=True, eq=False)
class Panel:
    """`ticks`, where given, name the places 0, 1, ... of the x axis."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    ticks: Sequence[str] = ()
    x_scale: Literal["linear", "log", "whole", "none"] = "linear"
    y_scale: Literal["linear", "log", "from zero", "share", "none"] = "linear"
    x_mark: float | None = None

    def unordered(self) -> "Panel":
        return replace(self, series=[replace(each, form="dots") for each in self.series])

    @property
    def legend(self) -> tuple[tuple[str, Look, Form], ...]:
        named = (each for each in self.series if each.name and each.form != "row")
        return tuple((each.name, each.look, each.form) for each in named)
