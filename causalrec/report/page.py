"""A comparison that can show itself."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup

from causalrec.diagnostics import UsageError
from causalrec.drafts import drafted
from causalrec.evaluate.comparison import Comparison
from causalrec.plots import Plots, Study
from causalrec.plots.catalogue import attempted
from causalrec.plots.markup import TEMPLATES
from causalrec.plots.plot import fresh_prefix, in_notebook
from causalrec.report.assumptions import Assumptions
from causalrec.report.verdict import conclusions

_PAGES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("causalrec.report"), PackageLoader("causalrec.plots")])
)


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonReport(Comparison):
    """`by` lists what results are grouped by, besides popularity."""

    by: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """Whether the graph helped. Of several, the one that did best."""
        return conclusions(self)[0].sentence

    @property
    def plots(self) -> Plots:
        return Plots(Study.of(self), self.by)

    def to_json(self) -> dict[str, object]:
        return {"verdict": self.verdict, **super().to_json()}

    def to_html(self) -> str:
        given = (each for each in self.contenders if each.is_given)
        graphs = [Assumptions.of(each, f"g{number}") for number, each in enumerate(given)]
        return self._filled("page.html", graphs=graphs, plots=self.plots.sections())

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a page or as JSON, by the file's ending."""
        target = Path(path).expanduser()
        text = self.to_html() if is_page(target) else json.dumps(self.to_json(), indent=1)
        with drafted(target) as draft:
            draft.write_bytes(text.encode(errors="replace"))

    def _repr_html_(self) -> str:
        plot = attempted("differences", lambda: self.plots.differences().to_markup(fresh_prefix()))
        return in_notebook(Markup(self._filled("summary.html", plot=plot)))

    def _filled(self, template: str, **parts: Any) -> str:
        return _PAGES.get_template(template).render(
            found=self, conclusions=conclusions(self), other_lengths=self._folded(), **parts
        )

    def _folded(self) -> set[str]:
        """Metrics at any k but the deciding metric's, or else the smallest."""

        def length(metric: str) -> str:
            return metric.partition("@")[2].partition("/")[0]

        shown = "", length(self.metric) or str(min(self.protocol.ks))
        return {
            name for each in self.contenders for name in each.metrics if length(name) not in shown
        }


def is_page(path: Path) -> bool:
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise UsageError(f"cannot write a report as {path.name}", "end it in .html or .json")
    return path.suffix.lower() != ".json"
