"""The steps of a fit that depend on the library which the model is written in."""

from causalrec.layers.posterior import Posterior
from causalrec.plan.plan import Stage
from causalrec.resolve.graph import Graph
from causalrec.schema import Schema
from causalrec.serve import Runnable
from causalrec.train.data import TrainingData
from causalrec.train.solvers import Solver, solver_for
from causalrec.train.trainer import Trained


class Backend:
    """PyTorch's own way, which another back end overrides."""

    name = "torch"

    def adapted(self, graph: Graph, schema: Schema) -> Graph:
        """The complete graph, with any default that this back end sets otherwise."""
        return graph

    def solver(self, runnable: Runnable, stage: Stage, data: TrainingData) -> Solver:
        return solver_for(runnable, stage, data)

    def posterior(self, trained: Trained) -> Posterior | None:
        return None
