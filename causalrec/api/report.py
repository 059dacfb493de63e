"""What `check` found."""

import html
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from causalrec.diagnostics import Diagnostic
from causalrec.identify import Verdict
from causalrec.resolve.graph import Graph
from causalrec.syntax import show


@dataclass(frozen=True, repr=False)
class Report:
    """`queries` has the served one first. `defaults` is text that can be pasted into the graph."""

    graph: Graph
    queries: tuple[Verdict, ...]
    diagnostics: tuple[Diagnostic, ...]
    defaults: str = ""
    estimator: str | None = None

    @property
    def verdict(self) -> str:
        """The served query's."""
        return self.queries[0].kind.value

    @property
    def ok(self) -> bool:
        return all(each.severity != "error" for each in self.diagnostics)

    def __len__(self) -> int:
        return len(self.queries)

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.queries)

    def __getitem__(self, query: int | str) -> Verdict:
        """A query's verdict, by its place or its name."""
        if isinstance(query, str):
            return {verdict.name: verdict for verdict in self.queries}[query]
        return self.queries[query]

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, object]:
        return {
            "graph": self.graph.source.name,
            "queries": [verdict.to_json() for verdict in self.queries],
            "diagnostics": [each.to_json() for each in self.diagnostics],
            "defaults": self.defaults,
            "estimator": self.estimator,
        }

    def __repr__(self) -> str:
        diagnostics = (each.render(self.graph.source) for each in self.diagnostics)
        return "\n\n".join([self.summary(), *diagnostics])

    def summary(self) -> str:
        """The verdicts and the defaults, without the diagnostics."""
        blocks = [self._describe(number) for number in range(len(self.queries))]
        if self.defaults:
            estimator = [f"# Estimator: {self.estimator}."] if self.estimator else []
            blocks.append(
                "\n".join(["# Defaults, ready to paste and edit.", *estimator, self.defaults])
            )
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        from causalrec.render import draw

        findings = self.queries[0].findings
        picture = draw(self.graph, "svg", findings[0] if findings else None).decode()
        return f"<div>{picture[picture.index('<svg') :]}<pre>{html.escape(repr(self))}</pre></div>"

    def _describe(self, number: int) -> str:
        verdict, query = self.queries[number], self.graph.queries[number]
        facts = {
            "verdict": verdict.kind.value,
            "formula": verdict.formula,
            "adjustment": ", ".join(verdict.adjustment),
            "mediators": ", ".join(verdict.mediators),
            "needs": "; ".join(verdict.needs),
        }
        lines = [f"  {name:<11}{fact}" for name, fact in facts.items() if fact]
        explanation = textwrap.fill(
            verdict.explanation, 88, initial_indent="  ", subsequent_indent="  "
        )
        return "\n".join([f"{query.name}: {show(query.expr)}", *lines, explanation])
