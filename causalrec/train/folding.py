"""Learns new ids beside weights that stay as they are, for when the earlier rows are not at hand.

Every row of a new id is in the new log, so its weights get the objective that the whole log would
give them. Any other weight would be fitted to the new rows alone, and forget the earlier ones.
"""

from functools import partial

from causalrec.diagnostics import DataError
from causalrec.encode.growing import WHOLE_LOG, column_syntax
from causalrec.plan import Plan
from causalrec.plan.plan import Stage
from causalrec.serve import Runnable
from causalrec.syntax import show, tree
from causalrec.train.backend import Backend
from causalrec.train.carrying import Carried
from causalrec.train.data import TrainingData
from causalrec.train.fit import POOLED
from causalrec.train.gradient import GradientSolver
from causalrec.train.trainer import Trainer


class FoldingSolver(GradientSolver):
    def __init__(
        self, runnable: Runnable, stage: Stage, data: TrainingData, carried: Carried
    ) -> None:
        super().__init__(runnable, stage, data)
        self._carried = carried

    def _take_step(self, pace: float) -> float:
        loss = super()._take_step(pace)
        weights = self.runnable.model.state_dict()
        for name, earlier in self._carried.weights.items():
            weight, trained = weights[name], self._carried.trained.get(name.rpartition(".")[0])
            weight.copy_(earlier if trained is None else earlier.where(trained[:, None], weight))
        return loss


def fold_in(trainer: Trainer, carried: Carried) -> None:
    """Make a trainer that starts from these weights move only the rows that were never trained."""
    observed = {each.layer.name for each in trainer.plan.observations}
    if layers := sorted(carried.lost | (observed - carried.statistics.keys())):
        raise DataError(f"this run needs its earlier rows to learn {layers[0]} again", WHOLE_LOG)
    trainer.solver_for = partial(FoldingSolver, carried=carried)
    trainer.observer.earlier = carried.statistics


def check_foldable(plan: Plan, backend: Backend, lacking: str) -> None:
    """Refuses whatever is computed from all rows at once. `lacking` says why they are missing."""
    parts = (part for expr in column_syntax(plan.graph) for part in tree.walk(expr))
    calls = (part for part in parts if isinstance(part, tree.Call))
    pooled = [show(call) for call in calls if call.function in (*POOLED, "bucket")]
    pooled += ["its exact step" for stage in plan.stages if stage.em or stage.alternation]
    pooled += ["its posterior"] if backend.name != Backend.name else []
    if pooled:
        message = f"this run needs its earlier rows to compute {pooled[0]} again, and {lacking}"
        raise DataError(message, WHOLE_LOG)
