"""What `diagnose` found, as data, as text and in a notebook."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from causalrec.diagnose.edges import MissingEdge
from causalrec.diagnose.outcomes import Outcome, Result
from causalrec.diagnose.remarks import Figure
from causalrec.diagnostics import Diagnostic
from causalrec.evaluate.text import Grid, aligned
from causalrec.resolve.graph import Graph

MOST_SHOWN = 12
_ORDER = (Outcome.REFUTED, Outcome.UNTESTED, Outcome.HOLDS)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    graph: Graph
    rows: int
    independences: tuple[Result, ...]
    missing_edges: tuple[MissingEdge, ...]
    figures: tuple[Figure, ...]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return tuple(each for each in self.diagnostics if each.severity == "warning")

    @property
    def ok(self) -> bool:
        """Whether there is neither a warning nor a refused query."""
        return all(each.severity == "note" for each in self.diagnostics)

    def to_json(self) -> dict[str, object]:
        return {
            "graph": self.graph.source.name,
            "rows": self.rows,
            "independences": [each.to_json() for each in self.independences],
            "missing_edges": [each.to_json() for each in self.missing_edges],
            "figures": [each.to_json() for each in self.figures],
            "diagnostics": [each.to_json() for each in self.diagnostics],
        }

    def summary(self) -> str:
        """The results and the figures, without the diagnostics."""
        tables = (aligned(grid) for grid in self._grids())
        return "\n\n".join([self._headline(), *tables])

    def __repr__(self) -> str:
        return "\n\n".join([self.summary(), *self._rendered()])

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(self._headline())}</strong></p>"]
        parts += [f'<pre style="white-space: pre-wrap">{escape(t)}</pre>' for t in self._rendered()]
        for header, *body in self._grids():
            rows = [_html_row("th", header), *(_html_row("td", row) for row in body)]
            parts.append(f"<table>{''.join(rows)}</table>")
        return f"<div>{''.join(parts)}</div>"

    def _rendered(self) -> list[str]:
        return [each.render(self.graph.source) for each in self.diagnostics]

    def _headline(self) -> str:
        count, tally = len(self.warnings), Counter(each.outcome for each in self.independences)
        found = f"{count or 'No'} warning{'' if count == 1 else 's'} from {self.rows:,} rows."
        if not tally:
            return f"{found} The graph implies no independence, so no log can refute its edges."
        counts = ", ".join(f"{tally[each]} {each}" for each in _ORDER if tally[each])
        return f"{found} The graph's independences: {counts.replace('holds', 'not refuted')}."

    def _grids(self) -> list[Grid]:
        results = sorted(self.independences, key=lambda r: (_ORDER.index(r.outcome), -r.evidence))
        tests = [_cells(each) for each in results[:MOST_SHOWN]]
        if hidden := len(results) - len(tests):
            tests.append((f"and {hidden:,} more", *[""] * 5))
        figures = [(each.kind.replace("_", " "), each.text) for each in self.figures]
        grids: list[Grid] = [
            [("Independence", "Effect", "Detectable", "p", "Rows", "Result"), *tests],
            [("Measure", "Finding"), *figures],
        ]
        return [grid for grid in grids if len(grid) > 1]


def _cells(result: Result) -> tuple[str, ...]:
    p_value = result.p_value
    return (
        str(result.statement),
        *("" if size is None else f"{size:.2f}" for size in (result.effect_size, result.reach)),
        "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}",
        f"{result.rows:,}" if result.rows else "",
        f"{result.outcome}: {result.reason}" if result.reason else result.outcome,
    )


def _html_row(tag: str, cells: Sequence[str]) -> str:
    row = (f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{''.join(row)}</tr>"
