"""Pyro's part in a fit. Validation, early stopping and tuning are those of any other."""

from causalrec.bayes.laplace import laplace
from causalrec.bayes.svi import SVISolver
from causalrec.layers.posterior import Posterior
from causalrec.plan.bayesian import without_em
from causalrec.plan.plan import Stage
from causalrec.resolve.graph import Graph
from causalrec.schema import Schema
from causalrec.serve import Runnable
from causalrec.train import Backend
from causalrec.train.data import TrainingData
from causalrec.train.solvers import Solver
from causalrec.train.trainer import Trained


class PyroBackend(Backend):
    name = "pyro"

    def adapted(self, graph: Graph, schema: Schema) -> Graph:
        return without_em(graph, schema)

    def solver(self, runnable: Runnable, stage: Stage, data: TrainingData) -> Solver:
        return SVISolver(runnable, stage, data)

    def posterior(self, trained: Trained) -> Posterior:
        return laplace(trained.runnable, trained.observer)
