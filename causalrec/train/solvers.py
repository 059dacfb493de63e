"""What the trainer asks of a solver, and which one a stage gets."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from torch import Tensor

from causalrec.layers import Embedding
from causalrec.plan.plan import Stage
from causalrec.serve import Runnable
from causalrec.train.data import TrainingData
from causalrec.train.exact import AlternatingSolver, EMSolver, Solved
from causalrec.train.gradient import GradientSolver
from causalrec.train.sharded_data import ShardedData
from causalrec.train.sharded_solvers import ShardedAlternatingSolver, ShardedGradientSolver


class Solver(Protocol):
    rounds: int
    """The most rounds that one repeat of the stage may take."""

    def advance(self, round_: int, pace: float) -> float:
        """Train for one round, and give the objective per logged row. Lower is better."""

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        """Each table, and which of its rows the data has had a say in."""

    def state(self) -> dict[str, Tensor]:
        """All that the next round depends on, besides the weights and torch's generator."""

    def restore(self, state: Mapping[str, Tensor]) -> None: ...


def solver_for(runnable: Runnable, stage: Stage, data: TrainingData) -> Solver:
    if isinstance(data, ShardedData) and stage.objectives:
        sharded = ShardedAlternatingSolver if stage.alternation else ShardedGradientSolver
        return sharded(runnable, stage, data)
    if stage.em:
        return EMSolver(runnable, stage, data)
    if stage.alternation:
        return AlternatingSolver(runnable, stage, data)
    return GradientSolver(runnable, stage, data) if stage.objectives else Solved()
