"""Fits graphs and baselines on equal terms, and judges them all on the same test rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from causalrec.diagnostics import DataError, Diagnostic, UsageError, did_you_mean
from causalrec.encode import Encoder, Rows
from causalrec.encode.calls import column_name
from causalrec.evaluate import baselines
from causalrec.evaluate.comparison import Comparison, Contender, RandomShare
from causalrec.evaluate.evaluation import Evaluation
from causalrec.evaluate.labels import Labels, labels_of
from causalrec.evaluate.measure import Protocol, evaluate
from causalrec.layers import Interactions
from causalrec.plan import RowSet
from causalrec.resolve.graph import Graph
from causalrec.serve import Fit
from causalrec.tables import Table
from causalrec.train import Tables

Fitter = Callable[[str, Graph, Tables, int | None, int], Fit]
"""Fits a named graph on these tables, with this many trials and this seed."""


@dataclass
class Contest:
    """The first fit settles the label and the metric, and the first tuned one the trials."""

    graphs: Mapping[str, Graph]
    naive: Graph
    tables: Tables
    test: Table
    fitter: Fitter
    protocol: Protocol
    seeds: Sequence[int]
    trials: int | None
    metric: str | None
    _labels: Labels | None = None
    _encoder: Encoder | None = None
    _learn_from_random: set[str] = field(default_factory=set)
    _notes: list[Diagnostic] = field(default_factory=list)

    def run(self, shares: Sequence[float]) -> Comparison:
        first = next(iter(self.graphs.values()))
        if self.protocol.propensity is None:
            self.protocol = replace(self.protocol, propensity=self._logged_propensity())
        self._notes += baselines.check_held_out(self.test, self.tables)
        tables, validation = baselines.with_validation(self.tables, first, self.seeds[0])
        contenders = [self._enter(name, graph, tables) for name, graph in self.graphs.items()]
        if not any(each.is_baseline for each in contenders):
            contenders.append(self._enter(self._unused("naive"), self.naive, tables))
        if tables.random is not None:
            contenders += self._naive_with_random(tables)
        sweep = [self._at_share(share, tables, contenders) for share in sorted(set(shares))]
        if not (first.user or first.item) and first.queries[0].estimands[0].treatments:
            message = "test rows that are confounded like the log favour the naive model"
            self._notes.append(Diagnostic("note", message, hint="test on a randomised experiment"))
            if "mse" not in contenders[0].evaluations[0]:
                message = "the score is not the label's mean, so its order is judged, not its size"
                self._notes.append(Diagnostic("note", message, hint="serve E[Y | do(X)] for both"))
        assert self.metric
        notes = tuple(dict.fromkeys(self._notes))
        return Comparison(
            contenders, self.metric, validation, sweep, notes, tables, self.test, self.protocol
        )

    def _enter(self, name: str, graph: Graph, tables: Tables) -> Contender:
        evaluations, records, first = [], [], None
        for seed in self.seeds:
            fit = self.fitter(name, graph, tables, self.trials, seed)
            tried = fit.record.get("trials", ())
            if self.trials is None and tried and tried[0]["values"]:
                self.trials = len(tried)
            if RowSet.RANDOM in fit.runnable.plan.row_sets:
                self._learn_from_random.add(name)
            fit = _knowing(fit, self.tables)
            first = first or fit
            evaluations.append(self._judge(fit))
            records.append(fit.record)
            self._notes += evaluations[-1].notes if seed == self.seeds[0] else ()
            self._notes += (
                Diagnostic("warning", f"{name}: {note.message}", hint=note.hint)
                for note in fit.notes
                if note.severity == "warning"
            )
        is_naive = set(graph.program.statements) == set(self.naive.program.statements)
        return Contender(name, evaluations, records, name in self.graphs, is_naive, first)

    def _judge(self, fit: Fit) -> Evaluation:
        if self._labels is None:
            served, self._encoder = fit.runnable.plan.served, fit.encoder
            self._labels = labels_of(fit, served, self.test, self.protocol.label)
        evaluation = evaluate(fit, self.test, self.protocol, self._labels)
        if self.metric is None:
            self.metric = evaluation.usual_metric
        elif self._encoder is fit.encoder and self.metric not in evaluation:
            hint = did_you_mean(self.metric, evaluation) or f"they give {', '.join(evaluation)}"
            raise UsageError(f"these test rows and scores give no {self.metric}", hint)
        return evaluation

    def _naive_with_random(self, tables: Tables) -> Iterator[Contender]:
        assert self._encoder
        variants = {
            "naive on random": baselines.on_random_alone(tables, self.naive, self._encoder),
            "naive on pooled": baselines.on_pooled_rows(tables, self.naive),
        }
        for wish, own in variants.items():
            name = self._unused(wish)
            self._learn_from_random.add(name)
            yield from self._if_possible(name, self.naive, own)

    def _at_share(self, share: float, tables: Tables, whole: list[Contender]) -> RandomShare:
        part = baselines.with_share_of_random(tables, share, self.seeds[0])
        assert part.random is not None
        if share == 1:
            contenders = [each for each in whole if each.name in self._learn_from_random]
        else:
            names = [name for name in self.graphs if name in self._learn_from_random]
            contenders = [c for n in names for c in self._if_possible(n, self.graphs[n], part)]
            contenders += self._naive_with_random(part)
        return RandomShare(share, len(part.random), [replace(c, fit=None) for c in contenders])

    def _if_possible(self, name: str, graph: Graph, tables: Tables) -> Iterator[Contender]:
        """A few random rows may be too little to fit on, which is itself a result."""
        try:
            yield self._enter(name, graph, tables)
        except DataError as refusal:
            message = f"{name} could not be fitted: {refusal.diagnostics[0].message}"
            self._notes.append(Diagnostic("warning", message))

    def _logged_propensity(self) -> str | None:
        """A column that one graph binds can value the ranking of every model."""
        for graph in self.graphs.values():
            bound = graph.nodes[graph.selection].columns if graph.selection and graph.item else ()
            for column in filter(None, map(column_name, bound)):
                if self.test.has(column) and not np.isnan(self.test.numbers(column)).all():
                    return column
        return None

    def _unused(self, name: str) -> str:
        return f"{name} (baseline)" if name in self.graphs else name


def _knowing(fit: Fit, tables: Tables) -> Fit:
    """The fit with the whole log's seen pairs and head items, whichever rows it trained on."""
    schema, device = fit.encoder.schema, fit.runnable.device
    parts = [fit.encoder.encode(t, ()) for t in (tables.log, tables.random) if t is not None]
    if (logged := parts[0].items) is None:
        return fit
    counts = logged.bincount(minlength=schema.items + 1)
    counts[0] = 0
    rows, seen = Rows.concat(parts).to(device), fit.seen
    if rows.users is not None and rows.items is not None:
        known = (rows.users > 0) & (rows.items > 0)
        sizes = schema.users + 1, schema.items + 1
        seen = Interactions.of_pairs(rows.users[known], rows.items[known], *sizes)
    return replace(fit, seen=seen, item_counts=counts)
