"""From a graph and its tables to a fitted model: complete, validate, tune, and fit once more."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch

from causalrec import metrics
from causalrec.defaults import complete
from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import Rows
from causalrec.identify import Identification
from causalrec.layers import Interactions
from causalrec.plan import Plan, RowSet, build_plan
from causalrec.plan.ir import Method
from causalrec.plan.tunes import Tunable, at_middle, tunables, with_values
from causalrec.resolve.graph import Graph
from causalrec.schema import CLICK
from causalrec.serve import Fit, Runnable
from causalrec.syntax import tree
from causalrec.train.backend import Backend
from causalrec.train.batches import whole_set
from causalrec.train.data import TrainingData
from causalrec.train.judges import as_floats
from causalrec.train.tables import Tables, check_not_copied, check_variation
from causalrec.train.trainer import Round, Trained, Trainer
from causalrec.train.tuning import Values, search, usual_trials
from causalrec.train.validation import Judges, choose_judges, choose_validation

Progress = Callable[[str, Round], None]
"""Told the name of the run that is under way, such as "trial 2 of 6", after each of its rounds."""
POOLED = ("popularity", "history", "mean", "std", "min", "max")


@dataclass
class Fitting:
    graph: Graph
    identification: Identification
    tables: Tables
    trials: int | None = None
    seed: int = 0
    device: str = "cpu"
    progress: Progress = lambda name, round_: None
    modules: Mapping[str, torch.nn.Module] | None = None
    backend: Backend = field(default_factory=Backend)
    _notes: list[Diagnostic] = field(default_factory=list)
    _record: dict[str, object] = field(default_factory=dict)

    def run(self) -> Fit:
        tables = self.tables
        self._check_needs()
        encoder = tables.learn(self.graph)
        check_variation(self.graph, encoder.schema, tables.log)
        if tables.valid is not None:
            check_not_copied(
                tables.valid, [t for t in (tables.log, tables.random) if t is not None]
            )
        completed = complete(self.graph, encoder.schema)
        self._notes += [*encoder.notes, *completed.warnings, *self._unclicked_rows()]
        self._record = {
            "backend": self.backend.name,
            "seed": self.seed,
            "data": tables.fingerprints(),
            "estimator": completed.estimator or "the graph's own steps",
        }
        graph = self.backend.adapted(completed.graph, encoder.schema)
        plan = build_plan(at_middle(graph), encoder.schema)
        data = tables.encode(encoder, plan, self.device)
        if tables.random is not None and RowSet.RANDOM not in plan.row_sets:
            self._notes.append(
                Diagnostic("note", "this graph does not train on the random traffic")
            )
        with torch.random.fork_rng(devices=[] if self.device == "cpu" else None):
            runnable = self._fit(graph, plan, data)
            self._record["weights"] = list(_weight_reports(runnable, data))
        counts = (
            None
            if data.log.items is None
            else data.log.items.bincount(minlength=encoder.schema.items + 1)
        )
        return Fit(runnable, encoder, _seen(data), counts, self._record, tuple(self._notes))

    def _fit(self, graph: Graph, plan: Plan, data: TrainingData) -> Runnable:
        space = [each for each in tunables(graph) if not each.served]
        validation = choose_validation(
            graph, self.tables, data.log, self.seed, trains_on_random=RowSet.RANDOM in plan.row_sets
        )
        trial_data, judges = data, None
        if validation:
            trial_data = validation.without_held(data)
            if validation.from_log and _learns_columns(graph):
                training = validation.without_held(self.tables)
                encoder = training.learn(graph)
                plan = build_plan(plan.graph, encoder.schema)
                trial_data = training.encode(encoder, plan, self.device)
            judges = choose_judges(plan, validation, trial_data)
        if not (validation and judges):
            self._warn("there are too few usable rows to validate on, so nothing was tuned")
            values = {each: each.middle for each in space}
            return self._finish(self._trainer(graph, values, data, "fit").train(None), values, {})
        self._record["validation"] = judges.description
        values, trained = self._tune(graph, space, plan, trial_data, judges)
        model = trained.runnable.model
        swept = {name: getattr(model, name) for name in trained.runnable.plan.ranges}
        if validation.kept is not None:
            trainer = self._trainer(graph, values, data, "final fit")
            rounds = trained.rounds[: trained.kept]
            if trial_data.encoder is data.encoder and all(each.alternation for each in plan.stages):
                # One exact step from the trial's solution takes in the rows that it lacked.
                trainer.runnable.load(model.state_dict())
                rounds = rounds[-1:]
            final = trainer.train(None, replay=rounds)
            trained = replace(trained, runnable=final.runnable, observer=final.observer)
        return self._finish(trained, values, swept)

    def _tune(
        self, graph: Graph, space: list[Tunable], plan: Plan, data: TrainingData, judges: Judges
    ) -> tuple[Values, Trained]:
        count = (self.trials or usual_trials(plan, space)) if space else 1
        names = iter(
            f"trial {number} of {count}" if count > 1 else "fit" for number in range(1, count + 1)
        )

        def train(values: Values) -> Trained:
            return self._trainer(graph, values, data, next(names)).train(judges.of_model)

        values, trained, trials = search(space, count, self.seed, train)
        if judges.of_query and judges.of_query is not judges.of_model and plan.ranges:
            trained.sweep(judges.of_query)
        self._record["trials"] = [
            {"values": {t.name: v for t, v in each.values.items()}, "score": each.score.value}
            for each in trials
        ]
        self._record["validation_score"] = trained.score and trained.score.value
        return values, trained

    def _trainer(self, graph: Graph, values: Values, data: TrainingData, name: str) -> Trainer:
        plan = build_plan(with_values(graph, values), data.encoder.schema)
        torch.manual_seed(self.seed)
        return Trainer(self._build(plan), data, partial(self.progress, name), self.backend.solver)

    def _build(self, plan: Plan) -> Runnable:
        return Runnable.build(plan, self.device, self.modules, self.backend.name)

    def _finish(self, trained: Trained, values: Values, swept: dict[str, float]) -> Runnable:
        """The model of the graph with every value written out, which is what a run folder holds."""
        plan = trained.runnable.plan
        posterior = self.backend.posterior(trained)
        trained.observer.prepare(*plan.methods)
        served = {each: swept.get(name, each.middle) for name, each in plan.ranges.items()}
        self._record["values"] = {each.name: value for each, value in (values | served).items()}
        self._record["rounds"] = [vars(each) for each in trained.rounds]
        self._record["kept_rounds"] = trained.kept
        if trained.unfinished:
            self._warn("training was still improving when it reached its limit", "raise epochs")
        if not served:
            return trained.runnable.with_posterior(posterior)
        runnable = self._build(build_plan(with_values(plan.graph, served), plan.schema))
        runnable.load(trained.runnable.model.state_dict())
        return runnable.with_posterior(posterior)

    def _check_needs(self) -> None:
        graph, node = self.graph, self.graph.selection
        findings = [each for verdict in self.identification.verdicts for each in verdict.findings]
        selected = next((each for each in findings if each.selected and each.needs), None)
        if not (node and selected) or self.tables.random is not None or graph.nodes[node].columns:
            return
        message = (
            f"whether a row is in the log ({node}) depends on {selected.estimand.outcome}, so the "
            "log alone cannot answer this query"
        )
        hint = f"pass random traffic with --random, or logged propensities with --column {node}=..."
        if not (node in graph.mechanisms or graph.training.terms):
            raise DataError(message, hint)
        self._warn(f"{message}; the result rests on what the graph's own steps assume", hint)

    def _unclicked_rows(self) -> Iterator[Diagnostic]:
        log = self.tables.log
        logged = [node.name for node in self.graph.nodes.values() if node.is_logged]
        if logged and log.has(CLICK) and log.is_numeric(CLICK) and (log.numbers(CLICK) == 0).any():
            yield Diagnostic(
                "warning",
                f"{logged[0]} is 1 for every row of {log.name}, also where {CLICK} is 0",
                hint=f"to learn from the clicks, pass --column {logged[0]}={CLICK}",
            )

    def _warn(self, message: str, hint: str | None = None) -> None:
        self._notes.append(Diagnostic("warning", message, hint=hint))


def _learns_columns(graph: Graph) -> bool:
    """Whether a column such as a history would carry held-back rows into the trials."""
    columns = (column for node in graph.nodes.values() for column in node.columns)
    calls = (
        part for column in columns for part in tree.walk(column) if isinstance(part, tree.Call)
    )
    return bool(graph.derived) or any(call.function in POOLED for call in calls)


def _seen(data: TrainingData) -> Interactions | None:
    rows = Rows.concat(each for each in (data.log, data.random) if each is not None)
    if rows.users is None or rows.items is None:
        return None
    log = data.interactions
    if data.random is None:
        return log
    return Interactions.of_pairs(rows.users, rows.items, log.n_users, log.n_items)


@torch.no_grad()
def _weight_reports(runnable: Runnable, data: TrainingData) -> Iterator[dict[str, object]]:
    def on_log(method: Method) -> np.ndarray:
        batches = whole_set(data, RowSet.LOG)
        return as_floats(torch.cat([runnable.on(method, batch.rows) for batch in batches]))

    for weight in {w.method: w for stage in runnable.plan.stages for w in stage.weights}.values():
        summary = metrics.weight_summary(np.abs(on_log(weight.method)))
        yield {
            "weight": weight.method.doc,
            "low": summary.low,
            "high": summary.high,
            "effective_sample_size": summary.effective_sample_size,
            "rows": summary.n_rows,
            "clipped_share": float(on_log(weight.clipped).mean()) if weight.clipped else 0.0,
        }
