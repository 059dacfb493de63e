"""Random discrete worlds, and compiled models that are given their exact probabilities.

A table has one axis for each node, which has length 1 where the table does not vary.
"""

import itertools
import math
import random

import numpy as np
import torch
from identify.studies import graph_of

from causalrec.defaults import complete
from causalrec.plan import build_plan
from causalrec.plan.ir import Learned, variables, walk
from causalrec.plan.models import cite
from causalrec.plan.tunes import at_middle
from causalrec.schema import BINARY, Category, Number, Schema
from causalrec.serve import Runnable

KINDS = [BINARY, BINARY, Category(4, ("a", "b", "c")), Number((0.0, 1.0, 2.0), True, 1.0, 1.0)]


class World:
    def __init__(self, study, seed):
        choose, rng = random.Random(seed).choice, np.random.default_rng(seed)
        self.study, self.nodes = study, study.nodes
        self.types = {n: BINARY if n == "Y" else choose(KINDS) for n in study.measured}
        self.sizes = {n: 2 if self.types.get(n, BINARY) == BINARY else 3 for n in self.nodes}
        self.tables = {}
        for node in self.nodes:
            family = {node, *study.dag.predecessors(node)}
            shape = [self.sizes[each] if each in family else 1 for each in self.nodes]
            weights = rng.uniform(0.1, 1, shape) ** 2
            self.tables[node] = weights / weights.sum(self.nodes.index(node), keepdims=True)
        self.joint = math.prod(self.tables.values())

    def marginal(self, table, nodes):
        """The table summed down to these nodes, with its axes in their order."""
        return np.einsum(table, range(len(self.nodes)), [self.nodes.index(n) for n in nodes])

    def true_mean(self, direct, indirect, given=None):
        """Y's mean when it reads one set of values, and all other nodes read another."""

        def at(table, values):
            for node, value in values.items():
                table = table.take([value], self.nodes.index(node), mode="clip")
            return table

        joint = math.prod(
            at(table, indirect | direct if node == "Y" else indirect)
            for node, table in self.tables.items()
            if node not in indirect
        )
        spread = self.marginal(at(joint, given or {}), ["Y"])
        return spread[1] / spread.sum()

    def rows(self, nodes):
        """Every combination of these nodes' values, as numbers from 0 and as tensors."""
        places = list(itertools.product(*(range(self.sizes[node]) for node in nodes)))
        columns = dict(zip(nodes, torch.tensor(places).T, strict=True))
        encoded = {
            node: column + 1 if isinstance(self.types[node], Category) else column.float()
            for node, column in columns.items()
        }
        return [dict(zip(nodes, each, strict=True)) for each in places], encoded

    def first_value(self, node):
        return '"a"' if isinstance(self.types[node], Category) else "0"


class Exact(torch.nn.Module):
    """Stands in for a learned call, and gives the true logits of its node."""

    def __init__(self, world, node, call):
        super().__init__()
        given = [variables(each)[0].name for each in call.arguments]
        logs = torch.tensor(world.marginal(world.joint, [*given, node])).log().float()
        self.logits = logs[..., 1] - logs[..., 0] if world.sizes[node] == 2 else logs

    def forward(self, *values):
        return self.logits[tuple(v.long() if v.is_floating_point() else v - 1 for v in values)]


def exact_model(world, text):
    """The compiled model, with no training: as it would be after endless rows."""
    schema = Schema(world.types, rows=1000)
    graph = at_middle(complete(graph_of(text), schema).graph)
    runnable = Runnable.build(build_plan(graph, schema))
    plan, model = runnable.plan, runnable.model
    nodes = {cite(s): s.node.text for s in (*graph.mechanisms.values(), *graph.regressions)}
    for method in (each for each in plan.methods if each.doc in nodes):
        calls = [p for p in walk(method.body) if isinstance(p, Learned) and p.layer.penalty]
        call = max(calls, key=lambda each: len(each.arguments))  # any other is an intercept of 0
        setattr(model, call.layer.name, Exact(world, nodes[method.doc], call))
    _, rows = world.rows(world.study.measured)
    chances = torch.tensor(world.marginal(world.joint, world.study.measured).flatten())
    for observation in plan.observations:
        _observe(runnable, observation, rows, chances)
    return runnable


def _observe(runnable, observation, rows, chances):
    layer = runnable.layer(observation.layer)
    learn = layer.learn
    layer.learn = lambda values, conditions=(): learn(values, conditions, chances)
    runnable.call(observation.method, lambda each: rows[each.name])
