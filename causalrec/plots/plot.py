"""One plot: its numbers, how to read them, and each form in which it can be had."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
from markupsafe import Markup

from causalrec.diagnostics import UsageError
from causalrec.drafts import drafted
from causalrec.plots.markup import TEMPLATES, inline_svg
from causalrec.plots.panels import Panel

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMATS = (".svg", ".png", ".pdf")


@dataclass(frozen=True, eq=False, repr=False)
class Plot:
    title: str
    reading: str
    panels: Sequence[Panel]

    @property
    def data(self) -> "pd.DataFrame":
        """A row for each drawn point."""
        import pandas as pd

        parts = (
            pd.DataFrame(
                {
                    "panel": panel.title,
                    "series": each.name,
                    "x": np.take(panel.ticks, np.asarray(each.x)) if panel.ticks else each.x,
                    "y": each.y,
                    "low": np.nan if each.low is None else each.low,
                    "high": np.nan if each.high is None else each.high,
                }
            )
            for panel in self.panels
            for each in panel.series
        )
        return pd.concat(parts, ignore_index=True)

    def figure(self) -> "Figure":
        """A new matplotlib figure of all panels, which pyplot knows nothing of."""
        from causalrec.plots.drawing import sheet

        return sheet(self.title, self.panels)

    def save(self, path: str | os.PathLike[str]) -> None:
        from causalrec.plots.drawing import picture

        target = Path(path).expanduser()
        if (suffix := target.suffix.lower()) not in FORMATS:
            raise UsageError(f"cannot save a plot as {target.name}", f"use {', '.join(FORMATS)}")
        with drafted(target) as draft:
            draft.write_bytes(picture(self.figure(), suffix[1:]))

    def to_markup(self, prefix: str) -> Markup:
        """Each panel is a picture of its own, so that they stack on a narrow screen. No two plots
        of a page may share a `prefix`.
        """
        from causalrec.plots.drawing import picture, tile

        pictures = [
            inline_svg(picture(tile(panel), "svg"), f"{prefix}-{number}")
            for number, panel in enumerate(self.panels)
        ]
        template = TEMPLATES.get_template("plot.html")
        return Markup(template.render(plot=self, pictures=pictures))

    def _repr_html_(self) -> str:
        return in_notebook(self.to_markup(fresh_prefix()))

    def __repr__(self) -> str:
        return f"<Plot {self.title}: {len(self.panels)} panels>"


def fresh_prefix() -> str:
    """A notebook is one page, which may show the same plot twice."""
    return f"p{uuid4().hex[:8]}"


def in_notebook(*parts: Markup) -> str:
    return TEMPLATES.get_template("cell.html").render(parts=parts)
