"""Advances a stage by an exact step: alternating least squares, or an iteration of EM."""

import math
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from causalrec.layers import Embedding
from causalrec.plan.ir import Free, Input
from causalrec.plan.plan import Stage
from causalrec.serve import Runnable
from causalrec.train.data import TrainingData
from causalrec.train.divergence import Diverged


class Exact:
    """A solver whose next step depends on nothing but the model's weights."""

    def state(self) -> dict[str, Tensor]:
        return {}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        pass


class Solved(Exact):
    """A stage whose layers were solved in closed form when they observed the log."""

    rounds = 1

    def advance(self, round_: int, pace: float) -> float:
        return 0.0

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        return iter(())


class AlternatingSolver(Exact):
    def __init__(self, runnable: Runnable, stage: Stage, data: TrainingData) -> None:
        assert stage.alternation
        self.runnable, self.step, self.data = runnable, stage.alternation, data
        self.rounds = stage.steps or stage.epochs
        self._l2 = stage.updates[0].l2

    def advance(self, round_: int, pace: float) -> float:
        step = getattr(self.runnable.model, self.step.name)
        return step(self.data.interactions, self._l2) / len(self.data.log)

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        log = self.data.interactions
        for table, side in zip(self._tables, (log, log.transposed), strict=True):
            yield table, side.starts.diff() > 0

    @property
    def _tables(self) -> tuple[Embedding, Embedding]:
        users, items = map(self.runnable.layer, (self.step.users, self.step.items))
        assert isinstance(users, Embedding) and isinstance(items, Embedding)
        return users, items


class EMSolver(Exact):
    def __init__(self, runnable: Runnable, stage: Stage, data: TrainingData) -> None:
        assert stage.em
        self.runnable, self.em, self.data = runnable, stage.em, data
        self.rounds = stage.epochs
        self._l2 = stage.updates[0].l2
        self._users = data.encoder.pairs(
            torch.arange(len(data.users) + 1).to(data.log.device), None
        )
        self._items = data.encoder.pairs(
            None, torch.arange(len(data.items) + 1).to(data.log.device)
        )

    def advance(self, round_: int, pace: float) -> float:
        self.runnable.model.train()
        step = getattr(self.runnable.model, self.em.name)
        objective = -step(self.data.interactions, self._gate, self._l2).objective()
        if not math.isfinite(objective):
            raise Diverged(f"the likelihood is not a number after EM on {self.em.comment}")
        return objective / len(self.data.log)

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        for layer in filter(None, (self.em.users, self.em.items, self.em.rates)):
            table = self.runnable.layer(layer)
            assert isinstance(table, Embedding)
            yield table, torch.arange(len(table.weight), device=table.weight.device) > 0

    def _gate(self, users: Tensor, items: Tensor) -> Tensor:
        def read(each: Free | Input) -> object:
            is_user = self.runnable.plan.schema.owners[each.name] == "user"
            value, codes = (
                (self._users[each.name], users) if is_user else (self._items[each.name], items)
            )
            return (
                value[codes]
                if isinstance(value, Tensor)
                else type(value)(*(v[codes] for v in value))
            )

        return self.runnable.call(self.em.gate, read)
