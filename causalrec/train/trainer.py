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
from causalrec.train.solvers import Solver, solver_for
from causalrec.train.sweep import sweep

PLATEAU = 5e-4
"""A round that gains less than this share of the objective halves the step size."""
EXACT_PLATEAU = 5e-3
"""Exact steps have no size to halve, and one that gains less than this ends the stage."""
SLOWEST_PACE = 1 / 10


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
        stopping = _Stopping(self.plan.patience)
        is_exact = bool(stage.steps or stage.repeat > 1)
        pace, lowest = 1.0, float("inf")
        self.result.unfinished = False
        for count in range(len(paces) or stage.repeat * solver.rounds):
            if count % solver.rounds == 0 and self.plan.takes_snapshots:
                self.runnable.model.take_snapshot()
            pace = paces[count] if paces else pace
            self.observer.prepare(*self._methods(stage))
            objective = solver.advance(count % solver.rounds, pace)
            self._settle(stage, solver)
            score = self.result.sweep(judge, points=6) if judge else None
            self.result.rounds.append(
                Round(number, pace, objective, score.value if score else None)
            )
            self._on_round(self.result.rounds[-1])
            if score is None or stopping.accepts(score):
                self._keep(stopping, score)
            gain, lowest = lowest - objective, min(lowest, objective)
            plateau, slowing = (EXACT_PLATEAU, 0) if stage.alternation else (PLATEAU, 0.5)
            pace *= 1 if is_exact or gain > plateau * abs(objective) else slowing
            if not paces and (pace < SLOWEST_PACE or (stopping.is_over and not stage.steps)):
                break
        else:
            self.result.unfinished = (
                not (is_exact or paces) and solver.rounds > 1 and pace == 1 and not stopping.stale
            )
        if stopping.weights and self.result.kept < len(self.result.rounds):
            self.runnable.model.load_state_dict(stopping.weights)
            self.observer.changed(self._moved(stage))

    def _keep(self, stopping: "_Stopping", score: Score | None) -> None:
        self.result.kept, self.result.score = len(self.result.rounds), score
        if score:
            stopping.weights = {k: v.clone() for k, v in self.runnable.model.state_dict().items()}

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


class _Stopping:
    """Keeps the latest round that is not clearly worse than the best. On few validation rows the
    best round is mostly luck, and a model that has trained for longer is the better bet.
    """

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.weights: dict[str, Tensor] = {}
        self.best: Score | None = None
        self.stale = self.worse = 0

    def accepts(self, score: Score) -> bool:
        if self.best is None or score.value > self.best.value + 0.01 * self.best.error:
            self.best, self.stale, self.worse = score, 0, 0
            return True
        self.stale += 1
        self.worse = self.worse + 1 if score.errors_below(self.best) > 1 else 0
        return not self.worse

    @property
    def is_over(self) -> bool:
        return self.worse >= self.patience or self.stale >= 3 * self.patience
