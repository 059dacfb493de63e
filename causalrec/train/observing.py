"""Keeps a model's saved statistics and samples up to date with its parameters."""

from collections.abc import Collection

import torch
from torch import Tensor

from causalrec.layers import Statistic
from causalrec.plan.build import observations_for
from causalrec.plan.ir import Layer, Method, layers_of
from causalrec.serve import Runnable
from causalrec.train.batches import CHUNK, whole_set
from causalrec.train.data import TrainingData


class Observer:
    """Nothing is computed until a method needs it, nor again until what it reads has changed."""

    def __init__(self, runnable: Runnable, data: TrainingData) -> None:
        self.runnable, self.data = runnable, data
        self.current: set[Layer] = set()
        self.earlier: dict[str, tuple[Tensor, Tensor]] = {}
        """By statistic, the groups that keep a value from earlier rows, and those values."""

    def changed(self, layers: Collection[Layer]) -> None:
        stale = set(layers)
        for each in self.runnable.plan.observations:
            if not stale.isdisjoint(layers_of(each.method.body)):
                stale.add(each.layer)
        self.current -= stale

    @torch.no_grad()
    def prepare(self, *methods: Method | None) -> None:
        bodies = (method.body for method in methods if method)
        needed = observations_for(self.runnable.plan.observations, *bodies)
        due = [each for each in needed if each.layer not in self.current]
        self.runnable.model.eval()
        for each in due:
            module = self.runnable.layer(each.layer)
            if isinstance(module, Statistic) and each.layer not in self.current:
                module.reset()
            self.current.add(each.layer)
            data = self.data
            for part in (
                data.counting(each.rows, module) if isinstance(module, Statistic) else [data]
            ):
                for batch in whole_set(part, each.rows, len(part.log) if each.whole else CHUNK):
                    self.runnable.call(each.method, batch.read)
            if isinstance(module, Statistic) and each.layer.name in self.earlier:
                known, values = self.earlier[each.layer.name]
                module.value = values.where(known, module.value)
