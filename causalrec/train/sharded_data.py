"""Training data that is read a shard at a time, and whose totals are those of the whole log."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalrec.diagnostics import DataError
from causalrec.encode.values import NOWHERE, Array
from causalrec.layers import Interactions, Statistic
from causalrec.plan import RowSet
from causalrec.schema import Owner
from causalrec.stream.pairs import SortedPairs
from causalrec.stream.shards import Shards
from causalrec.stream.team import Team
from causalrec.train.data import TrainingData


class Census(NamedTuple):
    """The rows in each of this process's shards, and in the whole log by id. `homes` has the shard
    of each user, whether logged or not.
    """

    sizes: Mapping[int, int]
    rows: int
    counts: Mapping[Owner, Array]
    homes: Array


@dataclass(frozen=True)
class ShardedData(TrainingData):
    """`log` is only the sample."""

    shards: Shards = field(kw_only=True)
    _loaded: dict[int, TrainingData] = field(default_factory=dict, init=False, repr=False)

    @property
    def team(self) -> Team:
        return self.shards.team

    @property
    def size(self) -> int:
        return self.census.rows

    @cached_property
    def census(self) -> Census:
        ids, sizes = self.encoder.learned.ids, {}
        counts = {owner: np.zeros(each.size, np.int64) for owner, each in ids.items()}
        homes = np.full(self.encoder.schema.users + 1, NOWHERE)
        for number in self.shards.mine:
            if (frame := self.shards.frame(number, ids)).length:
                sizes[number] = frame.length
            for owner, codes in frame.codes.items():
                counts[owner] += np.bincount(codes, minlength=len(counts[owner]))
            homes[frame.codes.get("user", [])] = number
        if not sizes:
            message = f"process {self.team.rank} has no rows left once some are held back"
            raise DataError(message, "use fewer processes, or pass --valid")
        every = {number: rows for each in self.team.gather(sizes) for number, rows in each.items()}
        counts = {owner: np.sum(self.team.gather(own), 0) for owner, own in counts.items()}
        homes = np.max(self.team.gather(homes), 0)
        homes = np.where(homes == NOWHERE, np.resize(sorted(every), len(homes)), homes)
        return Census(sizes, sum(every.values()), counts, homes)

    def shard(self, number: int) -> TrainingData:
        """The data of the shard's users alone."""
        if number not in self._loaded:
            self._loaded.clear()
            encoder, device = self.encoder, self.log.device
            frame = self.shards.frame(number, encoder.learned.ids, encoder.learned.joins)
            log = encoder.encode(frame, encoder.schema.types, events=True).to(device)
            members = torch.from_numpy(np.flatnonzero(self.census.homes[1:] == number) + 1)
            self._loaded[number] = TrainingData(
                encoder, log, self.random, self.valid, members.to(device)
            )
        return self._loaded[number]

    def counting(self, rows: RowSet, statistic: Statistic) -> Iterator[TrainingData]:
        if rows not in (RowSet.LOG, RowSet.UNLOGGED):
            yield self
            return
        if not self.team.leads:
            statistic.reset()  # what it holds of other rows must count only once
        with self.team.drawing_apart():
            yield from map(self.shard, self.census.sizes)
        statistic.pool(self.team.gather)

    def holding_back(self, kept: Array, timed_by: str | None) -> ShardedData:
        log = self.log.take(torch.from_numpy(kept))
        return replace(self, log=log, shards=self.shards.holding_back(kept, timed_by))

    @property
    def item_counts(self) -> Tensor | None:
        counts = self.census.counts.get("item")
        return None if counts is None else torch.from_numpy(counts).to(self.log.device)

    @cached_property
    def interactions(self) -> Interactions:
        raise AssertionError("a sharded log never holds all of its pairs")

    def interactions_of(self, users: Tensor) -> Interactions:
        schema = self.encoder.schema
        is_wanted = np.zeros(schema.users + 1, bool)
        is_wanted[users.cpu().numpy()] = True
        own = (np.stack([u[is_wanted[u]], i[is_wanted[u]]]) for u, i in self._own_pairs())
        found = torch.from_numpy(np.hstack(list(self.team.in_turn(own)))).to(self.log.device)
        return Interactions.of_pairs(found[0], found[1], schema.users + 1, schema.items + 1)

    @cached_property
    def sorted_pairs(self) -> dict[Owner, SortedPairs]:
        """By user and by item, with the blocks shared out among the processes."""
        counts, rows, team = self.census.counts, self.shards.planned_rows, self.team
        users, items = counts["user"], counts["item"]
        by_user = SortedPairs(team.in_turn(self._own_pairs()), users, len(items), rows, team)
        swapped = ((i, u) for u, i in team.in_turn(self._own_pairs()))
        return {"user": by_user, "item": SortedPairs(swapped, items, len(users), rows, team)}

    def seen_pairs(self) -> Interactions | None:
        counts, random = self.census.counts, self.random
        if len(counts) < 2:
            return None

        def pairs() -> Iterator[tuple[Array, Array]]:
            yield from self.team.in_turn(self._own_pairs())
            if random is not None and random.users is not None and random.items is not None:
                yield random.users.cpu().numpy(), random.items.cpu().numpy()

        sizes = len(counts["item"]), self.shards.planned_rows
        return SortedPairs(pairs(), counts["user"], *sizes, Team()).whole(self.log.device)

    def _own_pairs(self) -> Iterator[tuple[Array, Array]]:
        for frame in self.shards.frames(self.encoder.learned.ids):
            yield frame.codes["user"], frame.codes["item"]
