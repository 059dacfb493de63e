"""Trains one model through its stages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from causalrec.layers import Embedding
from causalrec.plan.ir import Layer, Method, layers_of
from causalrec.plan.plan import Stage
from causalrec.serve import Runnable
from causalrec.train.carrying import Carried
from causalrec.train.data import TrainingData
from causalrec.train.divergence import Diverged
from causalrec.train.judges import Judge, Score
from causalrec.train.observing import Observer
from causalrec.train.schedule import Course, Schedule
from causalrec.train.solvers import Solver, solver_for
from causalrec.train.sweep import sweep

Weights = dict[str, Tensor]
SolverMaker = Callable[[Runnable, Stage, TrainingData], Solver]
_UNSTABLE = "lower lr, or look for a huge or missing value in the rows"


@dataclass(frozen=True)
class Round:
    """`pace` multiplies the learning rate. `score` is the validation score, in the last stage."""

    stage: int
    pace: float
    objective: float
    score: float | None = None


@dataclass(eq=False)
class Trained:
    """`rounds` lists every round that was run, and `kept` how many of them the weights reflect.

    `diverged` says why a stage had to go back to its last good round.
    """

    runnable: Runnable
    observer: Observer
    rounds: list[Round] = field(default_factory=list)
    kept: int = 0
    score: Score | None = None
    unfinished: bool = False
    diverged: Diverged | None = None

    def sweep(self, judge: Judge, points: int = 21) -> Score:
        self.observer.prepare(*judge.methods(self.runnable.plan))
        return sweep(self.runnable, judge, points)


@dataclass
class Underway:
    """A stage between two rounds. `kept` holds the weights to go back to, and `opening` those from
    which the solver took the scale of its penalties.
    """

    number: int
    stage: Stage
    solver: Solver
    schedule: Schedule
    opening: Weights
    kept: Weights = field(default_factory=dict)
    scores: list[Score | None] = field(default_factory=list)


class Trainer:
    def __init__(
        self, runnable: Runnable, data: TrainingData, solver_for: SolverMaker = solver_for
    ) -> None:
        self.runnable, self.plan, self.data = runnable, runnable.plan, data
        self.solver_for = solver_for
        self.observer = Observer(self.runnable, data)
        self.result = Trained(self.runnable, self.observer)
        self.reached: dict[str, Tensor] = {}
        self.underway: Underway | None = None
        modules = runnable.model.named_modules()
        self._tables = {each: name for name, each in modules if isinstance(each, Embedding)}

    def whole_course(self, last_paces: Sequence[float] = ()) -> Course:
        last = len(self.plan.stages)
        return {number: last_paces if number == last else () for number in range(1, last + 1)}

    def start_from(self, carried: Carried) -> None:
        """Rows that were trained before keep their values, even if this run never reaches them."""
        self.runnable.model.load_state_dict(carried.weights, strict=False)
        self.reached = dict(carried.trained)

    def train(
        self, judge: Judge | None, course: Course, on_round: Callable[[Round], None]
    ) -> Trained:
        """`judge` stops the last stage. A stage that is already under way goes on."""
        first = self.underway.number if self.underway else 1
        for number in (each for each in course if each >= first):
            underway = self.underway or self.open(number, course[number])
            self._run(underway, judge if number == len(self.plan.stages) else None, on_round)
            self.underway = None
        for table in self._tables:
            table.sparse = table.twice_differentiable = False
        if judge and judge.reads_query and self.plan.ranges:
            self.result.score = self.result.sweep(judge)
        return self.result

    def open(self, number: int, paces: Sequence[float]) -> Underway:
        stage = self.plan.stages[number - 1]
        self.observer.prepare(*self._methods(stage))
        weighing = layers_of(*(each.method.body for each in stage.weights))
        opening = self.copied_weights([each.name for each in weighing])
        solver = self.solver_for(self.runnable, stage, self.data)
        schedule = Schedule(stage, solver.rounds, self.plan.patience, paces)
        self.underway = Underway(number, stage, solver, schedule, opening)
        return self.underway

    def copied_weights(self, layers: Sequence[str] | None = None) -> Weights:
        return {
            name: value.clone()
            for name, value in self.runnable.model.state_dict().items()
            if layers is None or name.partition(".")[0] in layers
        }

    def _run(self, now: Underway, judge: Judge | None, on_round: Callable[[Round], None]) -> None:
        result, schedule, failure = self.result, now.schedule, None
        while not schedule.is_over:
            pace = schedule.pace
            try:
                objective, score = self._advance(now, judge)
            except Diverged as error:
                if not now.kept:
                    raise
                failure = result.diverged = error.with_traceback(None)
                break
            now.scores.append(score)
            result.rounds.append(Round(now.number, pace, objective, score.value if score else None))
            if schedule.keeps(objective, score):
                result.kept, result.score = len(result.rounds), score
                now.kept = {} if schedule.is_over else self.copied_weights()
            on_round(result.rounds[-1])
        result.unfinished = schedule.was_cut_short and not failure
        if now.kept and (failure or result.kept < len(result.rounds)):
            self.runnable.model.load_state_dict(now.kept)
            self.observer.changed(self._moved(now.stage))

    def _advance(self, now: Underway, judge: Judge | None) -> tuple[float, Score | None]:
        """One round, after which the weights, the objective and the score are all numbers."""
        round_ = now.schedule.done % now.solver.rounds
        where = f"round {now.schedule.done + 1}"
        where += f" of stage {now.number}" if len(self.plan.stages) > 1 else ""
        if round_ == 0 and self.plan.takes_snapshots:
            self.runnable.model.take_snapshot()
        self.observer.prepare(*self._methods(now.stage))
        try:
            objective = now.solver.advance(round_, now.schedule.pace)
        except torch.linalg.LinAlgError:
            raise Diverged(f"the least squares of {where} have no solution", "raise l2") from None
        for layer in self._moved(now.stage):
            if not all(each.sum().isfinite() for each in self.runnable.layer(layer).parameters()):
                raise Diverged(f"a weight of {layer.name} is not a number after {where}", _UNSTABLE)
        if not math.isfinite(objective):
            raise Diverged(f"the objective is not a number after {where}", _UNSTABLE)
        self._settle(now)
        score = self.result.sweep(judge, points=6) if judge else None
        if score and not math.isfinite(score.value):
            raise Diverged(f"the validation score is not a number after {where}", _UNSTABLE)
        return objective, score

    def _settle(self, now: Underway) -> None:
        for table, reached in now.solver.reached():
            name = self._tables[table]
            self.reached[name] = reached | self.reached.get(name, reached)
            table.fill_untrained(self.reached[name])
        self.observer.changed(self._moved(now.stage))

    def _moved(self, stage: Stage) -> list[Layer]:
        gate = layers_of(stage.em.gate.body) if stage.em else ()
        return [
            *(update.layer for update in stage.updates),
            *(g for g in gate if g.penalty is not None),
        ]

    def _methods(self, stage: Stage) -> list[Method | None]:
        return [*stage.methods, *(each.test for each in self.plan.negatives)]
