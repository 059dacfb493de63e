"""What `compare` found: each model's results, and their paired differences in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from causalrec import metrics
from causalrec.diagnostics import Diagnostic
from causalrec.evaluate.evaluation import Evaluation
from causalrec.evaluate.measure import Protocol
from causalrec.evaluate.text import Grid, aligned, with_interval
from causalrec.metrics import Estimate, Measured
from causalrec.serve import Fit
from causalrec.tables import Table
from causalrec.train import Tables


@dataclass(frozen=True, eq=False)
class Contender:
    """One model: an evaluation and a record for each seed, and the first seed's fit."""

    name: str
    evaluations: Sequence[Evaluation] = field(repr=False)
    records: Sequence[Mapping[str, Any]] = field(repr=False)
    is_given: bool
    is_baseline: bool
    fit: Fit | None = field(default=None, repr=False)

    def runs(self, metric: str) -> list[Measured]:
        """Empty unless every seed defines the metric."""
        if not all(metric in each.measured for each in self.evaluations):
            return []
        return [each.measured[metric] for each in self.evaluations]

    def estimate(self, metric: str) -> Estimate | None:
        return metrics.mean_over_seeds(runs) if (runs := self.runs(metric)) else None

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        return {name: found for name in self.evaluations[0] if (found := self.estimate(name))}

    @property
    def trials(self) -> int:
        return len(self.records[0].get("trials", ()))

    @property
    def weights(self) -> list[dict[str, Any]]:
        """Those of the first seed."""
        return self.records[0].get("weights", [])

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "baseline": self.is_baseline,
            "metrics": {name: each.to_json() for name, each in self.metrics.items()},
            "trials": self.trials,
            "values": [record["values"] for record in self.records],
            "weights": self.weights,
        }


@dataclass(frozen=True)
class Difference:
    """The graph's metric minus the baseline's, user by user."""

    graph: str
    baseline: str
    metric: str
    estimate: Estimate

    @classmethod
    def between(cls, graph: Contender, baseline: Contender, metric: str) -> "Difference | None":
        ours, theirs = graph.runs(metric), baseline.runs(metric)
        if not (ours and theirs) or len(ours[0].influence) != len(theirs[0].influence):
            return None
        return cls(graph.name, baseline.name, metric, metrics.paired_difference(ours, theirs))

    @property
    def verdict(self) -> str:
        if self.estimate.low <= 0 <= self.estimate.high:
            return "too close to call"
        wants_more = metrics.higher_is_better(self.metric.partition("/")[0])
        return "better" if (self.estimate.value > 0) == wants_more else "worse"

    @property
    def sentence(self) -> str:
        claim = f"{self.graph} is {self.verdict} than {self.baseline}"
        if self.verdict not in ("better", "worse"):
            claim = f"{self.graph} against {self.baseline} is {self.verdict}"
        return f"{claim}: {self.metric} {with_interval(self.estimate, signed=True)}."

    def to_json(self) -> dict[str, object]:
        names = {"graph": self.graph, "baseline": self.baseline, "metric": self.metric}
        return (
            names | self.estimate.to_json() | {"verdict": self.verdict, "sentence": self.sentence}
        )


@dataclass(frozen=True)
class RandomShare:
    """The models that learn from random traffic, given this share of it."""

    share: float
    rows: int
    contenders: Sequence[Contender]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`contenders` has the given graphs first. `metric` is the one that the sentences speak of."""

    contenders: Sequence[Contender]
    metric: str
    validation: str
    random_shares: Sequence[RandomShare]
    notes: tuple[Diagnostic, ...]
    training: Tables
    test: Table
    protocol: Protocol

    def __getitem__(self, name: str) -> Contender:
        return {each.name: each for each in self.contenders}[name]

    @cached_property
    def differences(self) -> list[Difference]:
        found = (Difference.between(*pair, self.metric) for pair in self._pairs())
        return [each for each in found if each]

    @property
    def sentences(self) -> list[str]:
        found = {(each.graph, each.baseline): each.sentence for each in self.differences}
        return [
            found.get((graph.name, baseline.name))
            or f"{graph.name} and {baseline.name} cannot be compared by {self.metric}."
            for graph, baseline in self._pairs()
        ]

    def to_json(self) -> dict[str, object]:
        test = self.contenders[0].evaluations[0]
        return {
            "metric": self.metric,
            "sentences": self.sentences,
            "differences": [each.to_json() for each in self.differences],
            "models": [each.to_json() for each in self.contenders],
            "random_shares": [
                {"share": point.share, "rows": point.rows, "name": each.name}
                | {"metric": found.to_json(), "difference": gain.to_json() if gain else None}
                for point, each, found, gain in self.sweep()
            ],
            "rows": test.rows,
            "label": test.label,
            "rank": test.rank,
            "validation": self.validation,
            "seeds": [record["seed"] for record in self.contenders[0].records],
            "diagnostics": [note.to_json() for note in self.notes],
        }

    def __repr__(self) -> str:
        tables = (f"{title}\n{aligned(grid)}" for title, grid in self.tables().items())
        blocks = ["\n".join(self.sentences), aligned(self.facts()), *tables]
        return "\n\n".join(filter(None, blocks))

    def _pairs(self) -> Iterator[tuple[Contender, Contender]]:
        for graph in (each for each in self.contenders if each.is_given):
            yield from ((graph, b) for b in self.contenders if b.is_baseline and b is not graph)

    @property
    def naive(self) -> Contender:
        return next(each for each in self.contenders if each.is_baseline)

    def sweep(self) -> Iterator[tuple[RandomShare, Contender, Estimate, Difference | None]]:
        for point in self.random_shares:
            for each in point.contenders:
                if found := each.estimate(self.metric):
                    yield point, each, found, Difference.between(each, self.naive, self.metric)

    def facts(self) -> list[tuple[str, str]]:
        first = self.contenders[0]
        return [
            *first.evaluations[0].facts(),
            ("validation", self.validation),
            ("trials", f"{max(each.trials for each in self.contenders)} for each model"),
            ("seeds", str(len(first.records))),
        ]

    def tables(self) -> dict[str, Grid]:
        names = dict.fromkeys(name for each in self.contenders for name in each.metrics)
        shown = [name for name in names if "/" not in name or name.startswith(f"{self.metric}/")]
        tables: dict[str, Grid] = {
            "Means over the seeds, with 95% intervals": [
                ["metric", *(each.name for each in self.contenders)],
                *(
                    [name, *(with_interval(each.metrics.get(name)) for each in self.contenders)]
                    for name in dict.fromkeys([self.metric, *shown])
                ),
            ],
            "Training weights": [
                ["model", "lowest", "highest", "clipped", "effective rows", "weight"],
                *(
                    [each.name, *_cells(weight)]
                    for each in self.contenders
                    for weight in each.weights
                ),
            ],
            "Share of the random traffic": [
                ["share", "rows", "model", self.metric, f"against {self.naive.name}", "verdict"],
                *(
                    [f"{point.share:g}", f"{point.rows:,}", each.name, with_interval(found)]
                    + (
                        [with_interval(gain.estimate, signed=True), gain.verdict]
                        if gain
                        else [""] * 2
                    )
                    for point, each, found, gain in self.sweep()
                ),
            ],
        }
        return {title: grid for title, grid in tables.items() if len(grid) > 1}


def _cells(weight: Mapping[str, Any]) -> list[str]:
    return [
        f"{weight['low']:.3g}",
        f"{weight['high']:.3g}",
        f"{weight['clipped_share']:.1%}",
        f"{weight['effective_sample_size']:,.0f} of {weight['rows']:,}",
        weight["weight"],
    ]
