"""Advances a stage shard by shard, in step with the other processes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from causalrec.layers import Embedding
from causalrec.layers.alternating import LeastSquares
from causalrec.layers.backbones import Supplied
from causalrec.plan import RowSet
from causalrec.plan.plan import Objective, Stage
from causalrec.schema import Owner
from causalrec.serve import Runnable
from causalrec.train.batches import Batch
from causalrec.train.exact import AlternatingSolver
from causalrec.train.exchange import SharedFusion
from causalrec.train.fusion import Fusion
from causalrec.train.gradient import GradientSolver
from causalrec.train.optimiser import Slot
from causalrec.train.sharded_data import ShardedData

UNSHARDED = (RowSet.RANDOM, RowSet.VALID, RowSet.ITEMS)


class ShardedGradientSolver(GradientSolver):
    """Each shard takes a run of an epoch's steps. The batches of all processes together are one
    batch of the graph's size, whose loss estimates that of the whole log without bias.
    """

    data: ShardedData

    def __init__(self, runnable: Runnable, stage: Stage, data: ShardedData) -> None:
        self._team, self._sizes = data.team, data.census.sizes
        self._reads_shards = any(each.rows not in UNSHARDED for each in stage.objectives)
        self._takes_turns = data.shards.count > self._team.size
        self._take_leaders_state(runnable, everything=True)
        super().__init__(runnable, stage, data)
        self._turns: Iterator[int] = iter(())

    def advance(self, round_: int, pace: float) -> float:
        with self._team.drawing_apart():
            self._turns = self._shards_in_turn()
            own = super().advance(round_, pace)
        self._read_from(self.data)
        self._take_leaders_state(self.runnable, everything=False)
        return math.fsum(self._team.gather(own)) / self._team.size

    def next_batch(self, objective: Objective) -> Batch:
        batch = super().next_batch(objective)
        if objective.rows in UNSHARDED:
            return replace(batch, share=batch.share / self._team.size)
        return replace(batch, share=batch.share * (self.steps_per_epoch / self._shard_steps))

    def _take_step(self, pace: float) -> float:
        if self._reads_shards:
            next(self._turns)
        with self._team.sharing_refusals():
            return super()._take_step(pace) * self._team.size

    def _shards_in_turn(self) -> Iterator[int]:
        """Loads each shard as its first step is asked for."""
        numbers, rows = list(self._sizes), np.cumsum([0, *self._sizes.values()])
        spare = self.steps_per_epoch - len(numbers)
        steps = 1 + np.diff(np.round(rows / rows[-1] * spare)).astype(int)
        while True:
            for place in torch.randperm(len(numbers)).tolist():
                self._read_from(self.data)  # which lets the last shard go
                self._read_from(self.data.shard(numbers[place]))
                self._shard_steps = int(steps[place])
                yield from repeat(place, self._shard_steps)

    def _batch_size(self, rows: RowSet) -> int:
        if rows in (RowSet.LOG, RowSet.SAMPLED, RowSet.RANKED):
            return math.ceil(self._source.size / self._shard_steps)
        return math.ceil(super()._batch_size(rows) / self._team.size)

    def _steps_in_an_epoch(self) -> int:
        shards = max(self._team.gather(len(self._sizes))) if self._reads_shards else 1
        return max(super()._steps_in_an_epoch(), shards)

    def _steps_in_a_round(self) -> int:
        """Whole epochs, since the objectives of rounds that saw other shards cannot be compared."""
        usual = super()._steps_in_a_round()
        return usual + -usual % self.steps_per_epoch if self._takes_turns else usual

    def _is_large(self, table: Embedding, lookups: int) -> bool:
        """A whole update would wear down the users whose shard is not in turn."""
        codes = self.data.encoder.schema.users + 1
        may_hold_users = codes > 1 and any(size % codes == 0 for size in table.sizes)
        return super()._is_large(table, lookups) or (self._takes_turns and may_hold_users)

    def _is_averaged(self, slot: Slot) -> bool:
        """An average would undo part of what the last shards' users have learned."""
        return not (slot.table and slot.table.sparse)

    def _fusion_of(self, fused: Sequence[Slot]) -> Fusion:
        if self._team.size == 1:
            return super()._fusion_of(fused)
        return SharedFusion(fused, self._inner, self._team)

    def _take_leaders_state(self, runnable: Runnable, *, everything: bool) -> None:
        """For what no gradient keeps alike: running statistics, and a supplied module's start."""
        own: dict[str, Tensor] = {}
        for name, module in runnable.model.named_modules() if self._team.size > 1 else ():
            if everything and isinstance(module, Supplied) and module.module is not None:
                own |= module.module.state_dict(prefix=f"{name}.module.")
            elif isinstance(module, Supplied | torch.nn.BatchNorm1d):
                own |= dict(module.named_buffers(name))
        leaders: Mapping[str, Tensor] = self._team.from_leader({k: v.cpu() for k, v in own.items()})
        for name, value in own.items():
            value.copy_(leaders[name])


class ShardedAlternatingSolver(AlternatingSolver):
    """The steps of a fit in memory. Each process solves its own blocks, and sends their rows."""

    data: ShardedData

    @torch.no_grad()
    def advance(self, round_: int, pace: float) -> float:
        users, items = (table.weight for table in self._tables)
        users[0] = items[0] = 0
        self._solve("user", users, items)
        loss = self._solve("item", items, users) + 0.5 * self._l2 * float(users.norm()) ** 2
        return self.data.team.from_leader(loss / self.data.size)

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        counts = self.data.census.counts
        for table, rows in zip(self._tables, (counts["user"], counts["item"]), strict=True):
            yield table, torch.from_numpy(rows > 0).to(table.weight.device)

    def _solve(self, side: Owner, own: Tensor, other: Tensor) -> float:
        step, losses = self.step, []
        problem = LeastSquares(other, step.per_row, step.per_pair, step.unlogged, self._l2)

        def solved() -> Iterator[tuple[int, Tensor, float]]:
            for shift, block in self.data.sorted_pairs[side]:
                rows = own[shift : shift + block.n_users].clone()
                loss = problem.solve(block, rows)
                yield shift + 1, rows[1:].cpu(), loss

        for first, rows, loss in self.data.team.in_turn(solved()):
            own[first : first + len(rows)] = rows
            losses.append(loss)
        return math.fsum(losses)
