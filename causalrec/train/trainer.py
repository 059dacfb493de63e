"""Trains one model through its stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from causalrec.layers import Embedding
from causalrec.plan.ir import Layer, Method, layers_of
from causalrec.plan.plan import Stage
from causalrec.serve import Runnable
from causalrec.train.data import TrainingData
from causalrec.train.judges import Judge, Score
from causalrec.train.observing import Observer
from causalrec.train.schedule import Schedule
from causalrec.train.solvers import Solver, solver_for
from causalrec.train.sweep import sweep


@dataclass(frozen=True)
class Round:
    """`pace` multiplies the learning rate. `score` is the validation score, in the last stage."""

    stage: int
    pace: float
    objective: float
    score: float | None = None


@dataclass
class Trained:
    """`rounds` lists every round that was run, and `kept` how many of them the weights reflect."""

    runnable: Runnable
    observer: Observer
    rounds: list[Round] = field(default_factory=list)
    kept: int = 0
    score: Score | None = None
    unfinished: bool = False

    def sweep(self, judge: Judge, points: int = 21) -> Score:
        self.observer.prepare(*judge.methods(self.runnable.plan))
        return sweep(self.runnable, judge, points)


class Trainer:
    def __init__(
        self,
        runnable: Runnable,
        data: TrainingData,
        on_round: Callable[[Round], None],
        solver_for: Callable[[Runnable, Stage, TrainingData], Solver] = solver_for,
    ) -> None:
        self.runnable, self.plan, self.data = runnable, runnable.plan, data
        self._on_round, self._solver_for = on_round, solver_for
        self.observer = Observer(self.runnable, data)
        self.result = Trained(self.runnable, self.observer)
        self._reached: dict[Embedding, Tensor] = {}

    def train(self, judge: Judge | None, replay: Sequence[Round] = ()) -> Trained:
        """Stop the last stage by `judge`, or after the same rounds as an earlier run."""
        for number, stage in enumerate(self.plan.stages, 1):
            self.observer.prepare(*self._methods(stage))
            solver = self._solver_for(self.runnable, stage, self.data)
            is_last = number == len(self.plan.stages)
            paces = [each.pace for each in replay if each.stage == number] if is_last else []
            self._run(number, stage, solver, judge if is_last else None, paces)
        for table in (
            each for each in self.runnable.model.modules() if isinstance(each, Embedding)
        ):
            table.sparse = table.twice_differentiable = False
        if judge and judge.reads_query and self.plan.ranges:
            self.result.score = self.result.sweep(judge)
        return self.result

    def _run(
        self, number: int, stage: Stage, solver: Solver, judge: Judge | None, paces: list[float]
    ) -> None:
        schedule = Schedule(stage, solver.rounds, self.plan.patience, paces)
        kept_weights: dict[str, Tensor] = {}
        while not schedule.is_over:
            round_, pace = schedule.done % solver.rounds, schedule.pace
            if round_ == 0 and self.plan.takes_snapshots:
                self.runnable.model.take_snapshot()
            self.observer.prepare(*self._methods(stage))
            objective = solver.advance(round_, pace)
            self._settle(stage, solver)
            score = self.result.sweep(judge, points=6) if judge else None
            self.result.rounds.append(
                Round(number, pace, objective, score.value if score else None)
            )
            self._on_round(self.result.rounds[-1])
            if schedule.keeps(objective, score):
                self.result.kept, self.result.score = len(self.result.rounds), score
                if score:
                    weights = self.runnable.model.state_dict()
                    kept_weights = {name: value.clone() for name, value in weights.items()}
        self.result.unfinished = schedule.was_cut_short
        if kept_weights and self.result.kept < len(self.result.rounds):
            self.runnable.model.load_state_dict(kept_weights)
            self.observer.changed(self._moved(stage))

    def _settle(self, stage: Stage, solver: Solver) -> None:
        for table, reached in solver.reached():
            self._reached[table] = reached | self._reached.get(table, reached)
            table.fill_untrained(self._reached[table])
        self.observer.changed(self._moved(stage))

    def _moved(self, stage: Stage) -> list[Layer]:
        gate = layers_of(stage.em.gate.body) if stage.em else ()
        return [
            *(update.layer for update in stage.updates),
            *(g for g in gate if g.penalty is not None),
        ]

    def _methods(self, stage: Stage) -> list[Method | None]:
        return [*stage.methods, *(each.test for each in self.plan.negatives)]
