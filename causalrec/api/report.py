"""What `check` found."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from causalrec.diagnostics import Diagnostic
from causalrec.identify import Verdict
from causalrec.resolve.graph import Graph
from causalrec.syntax import show


@dataclass(frozen=True, repr=False)
class Answer(Verdict):
    """A verdict that knows its graph, and so can show itself."""

    graph: Graph = field(compare=False)

    def __repr__(self) -> str:
        facts = {"verdict": self.kind.value, "formula": self.formula, **self.sets}
        lines = [f"  {name:<11}{fact}" for name, fact in facts.items() if fact]
        explanation = textwrap.fill(
            self.explanation, 88, initial_indent="  ", subsequent_indent="  "
        )
        asked = show(self.graph.query(self.name).expr)
        return "\n".join([f"{self.name}: {asked}", *lines, explanation])

    def _repr_html_(self) -> str:
        from causalrec.render import cards

        return cards.checked(self.graph, [self])

    def _repr_latex_(self) -> str | None:
        from causalrec.render.typeset import as_latex

        return f"$${as_latex(self.formula)}$$" if self.formula else None


@dataclass(frozen=True, repr=False)
class Report:
    """`queries` has the served one first. `defaults` is text that can be pasted into the graph."""

    graph: Graph
    queries: tuple[Answer, ...]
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

    def __iter__(self) -> Iterator[Answer]:
        return iter(self.queries)

    def __getitem__(self, query: int | str) -> Answer:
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
        return "\n\n".join(filter(None, [*map(repr, self.queries), self._pasteable()]))

    def _repr_html_(self) -> str:
        from causalrec.render import cards

        return cards.checked(self.graph, self.queries, self.diagnostics, self._pasteable())

    def _pasteable(self) -> str:
        estimator = [f"# Estimator: {self.estimator}."] if self.estimator else []
        lines = ["# Defaults, ready to paste and edit.", *estimator, self.defaults]
        return "\n".join(lines) if self.defaults else ""
