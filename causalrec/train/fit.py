"""From a graph and its tables to a fitted model: complete, validate, tune, and fit once more."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pyarrow as pa
import torch

from causalrec.defaults import complete
from causalrec.diagnostics import Diagnostic
from causalrec.encode import Encoder
from causalrec.identify import Identification
from causalrec.plan import Plan, RowSet, build_plan
from causalrec.plan.tunes import tunables, with_values
from causalrec.resolve.graph import Graph
from causalrec.serve import Fit, Runnable
from causalrec.syntax import show, tree
from causalrec.train.backend import Backend
from causalrec.train.carrying import carry
from causalrec.train.checkpoint import Store
from causalrec.train.data import TrainingData
from causalrec.train.divergence import Diverged
from causalrec.train.memory import check_memory
from causalrec.train.needs import check_selection, unclicked_rows
from causalrec.train.runner import Progress, Runner, gone_back
from causalrec.train.schedule import onward_course
from causalrec.train.summary import ever_worse, weight_reports
from causalrec.train.tables import Tables, check_variation
from causalrec.train.trainer import Trained
from causalrec.train.tuning import Values, search, usual_trials
from causalrec.train.validation import Judges, choose_judges, choose_validation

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
    checkpoints: Store | None = None
    memory: float | None = None
    _notes: list[Diagnostic] = field(default_factory=list)
    _record: dict[str, object] = field(default_factory=dict)
    _plans: dict[tuple[Encoder, tuple[float, ...]], Plan] = field(default_factory=dict)

    def run(self) -> Fit:
        tables = self.tables
        self._notes += check_selection(self.graph, self.identification, tables)
        encoder = tables.learn(self.graph)
        check_variation(self.graph, encoder.schema, tables.log)
        tables.check_valid()
        completed = complete(self.graph, encoder.schema)
        self._notes += [*tables.notes, *encoder.notes, *completed.warnings]
        self._notes += unclicked_rows(self.graph, tables.log)
        fingerprints = tables.fingerprints()
        self._record = {
            "backend": self.backend.name,
            "seed": self.seed,
            "data": fingerprints,
            **tables.layout,
        }
        graph = self._complete = self.backend.adapted(completed.graph, encoder.schema)
        self._runner = Runner(
            self.seed, self.device, self.progress, self.modules, self.backend, self.checkpoints
        )
        settings = {"graph or settings": show(graph.program), "trials": self.trials}
        self._runner.open({"data": fingerprints, **settings, **tables.layout})
        middle = {each: each.middle for each in tunables(graph) if not each.served}
        plan = self._plan(middle, encoder)
        estimator = completed.estimator or "the graph's own steps"
        self._record["estimator"] = plan.with_solvers(estimator)
        data = tables.encode(encoder, plan, self.device)
        pa.default_memory_pool().release_unused()  # Arrow would keep what reading the text took
        check_memory(graph, plan, data, self.trials, self.modules, self.memory)
        if tables.random is not None and RowSet.RANDOM not in plan.row_sets:
            self._notes.append(
                Diagnostic("note", "this graph does not train on the random traffic")
            )
        with torch.random.fork_rng(devices=[] if self.device == "cpu" else None):
            runnable = self._fit(middle, data)
            self._record["weights"] = list(weight_reports(runnable, data))
        notes = tuple(self._notes)
        return Fit(runnable, encoder, data.seen_pairs(), data.item_counts, self._record, notes)

    def _fit(self, middle: Values, data: TrainingData) -> Runnable:
        graph, plan = self._complete, self._plan(middle, data.encoder)
        validation = choose_validation(
            graph, self.tables, data.log, self.seed, trains_on_random=RowSet.RANDOM in plan.row_sets
        )
        trial_data, judges = data, None
        if validation:
            trial_data = validation.without_held(data)
            if validation.from_log and _learns_columns(graph):
                training = validation.without_held(self.tables)
                encoder = training.learn(graph)
                trial_data = training.encode(encoder, self._plan(middle, encoder), self.device)
            judges = choose_judges(self._plan(middle, trial_data.encoder), validation, trial_data)
        if not (validation and judges):
            self._warn("there are too few usable rows to validate on, so nothing was tuned")
            trained = self._runner.train("fit", self._runner.trainer(plan, data))
            return self._finish(trained, middle, {})
        self._record["validation"] = judges.description
        values, trained = self._tune(middle, trial_data, judges)
        if not validation.from_log and judges.of_model.metric == "likelihood":
            self._notes += ever_worse(trained, validation.source)
        model = trained.runnable.model
        swept = {name: getattr(model, name) for name in trained.runnable.plan.ranges}
        if validation.kept is not None:
            del judges  # with the trials' pairs, before the final fit makes its own
            trial_data.forget()
            held_share = len(validation.table) / (len(validation.table) + len(validation.kept))
            final = self._final(trained, self._plan(values, data.encoder), data, held_share)
            diverged = final.diverged or trained.diverged
            trained = replace(
                trained, runnable=final.runnable, observer=final.observer, diverged=diverged
            )
        return self._finish(trained, values, swept)

    def _tune(self, middle: Values, data: TrainingData, judges: Judges) -> tuple[Values, Trained]:
        space, plan, runner = list(middle), self._plan(middle, data.encoder), self._runner
        count = (self.trials or usual_trials(plan, space)) if space else 1
        names = iter(
            f"trial {number} of {count}" if count > 1 else "fit" for number in range(1, count + 1)
        )

        def train(values: Values) -> Trained:
            trainer = runner.trainer(self._plan(values, data.encoder), data)
            return runner.train(next(names), trainer, judges.of_model)

        values, trained, trials = search(space, count, self.seed, train, runner.keep_only)
        if judges.of_query and judges.of_query is not judges.of_model and plan.ranges:
            trained.sweep(judges.of_query)
        self._record["trials"] = [
            {"values": {t.name: v for t, v in each.values.items()}, "score": each.score.value}
            for each in trials
        ]
        self._record["validation_score"] = trained.score and trained.score.value
        return values, trained

    def _final(self, trial: Trained, plan: Plan, data: TrainingData, held_share: float) -> Trained:
        """Takes in the held-back rows, from the trial's weights where that is sound."""
        runner, last = self._runner, len(plan.stages)
        paces = [each.pace for each in trial.rounds[: trial.kept] if each.stage == last]
        trainer = runner.trainer(plan, data)
        ends = trial.runnable, trial.observer.data.encoder, trainer.runnable, data.encoder
        carried = cache(partial(carry, *ends))
        course = trainer.whole_course(paces)
        onward = onward_course(plan, paces, held_share)
        if onward and not (plan.takes_snapshots or carried().lost):
            trainer.start_from(carried())
            course = onward
        try:
            final = runner.train("final fit", trainer, course=course)
            if not final.diverged or carried().lost:
                return final
            failure = final.diverged
        except Diverged as error:
            if carried().lost:
                raise
            failure = error
        trainer = runner.trainer(plan, data)
        trainer.start_from(carried())
        self._gone_back(failure, "the weights that were trained without the held-back rows")
        return trainer.result

    def _plan(self, values: Values, encoder: Encoder) -> Plan:
        key = encoder, tuple(values.values())
        if key not in self._plans:
            self._plans[key] = build_plan(with_values(self._complete, values), encoder.schema)
        return self._plans[key]

    def _finish(self, trained: Trained, values: Values, swept: dict[str, float]) -> Runnable:
        """The model of the graph with every value written out, which is what a run folder holds."""
        fitted = self._runner.finished(trained)
        plan = fitted.plan
        served = {each: swept.get(name, each.middle) for name, each in plan.ranges.items()}
        self._record["values"] = {each.name: value for each, value in (values | served).items()}
        self._record["rounds"] = [vars(each) for each in trained.rounds]
        self._record["kept_rounds"] = trained.kept
        if trained.diverged:
            self._gone_back(trained.diverged, "the weights of its last good round")
        if trained.unfinished:
            self._warn("training was still improving when it reached its limit", "raise epochs")
        if not served:
            return fitted
        runnable = self._runner.build(build_plan(with_values(plan.graph, served), plan.schema))
        runnable.load(fitted.model.state_dict())
        return runnable.with_posterior(fitted.model.posterior)

    def _gone_back(self, failure: Diverged, kept: str) -> None:
        self._notes.append(gone_back(failure, kept))
        self._record["diverged"] = failure.diagnostics[0].message

    def _warn(self, message: str, hint: str | None = None) -> None:
        self._notes.append(Diagnostic("warning", message, hint=hint))


def _learns_columns(graph: Graph) -> bool:
    """Whether a column such as a history would carry held-back rows into the trials."""
    columns = (column for node in graph.nodes.values() for column in node.columns)
    calls = (
        part for column in columns for part in tree.walk(column) if isinstance(part, tree.Call)
    )
    return bool(graph.derived) or any(call.function in POOLED for call in calls)
