"""The encoded rows that one training run may read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from causalrec.diagnostics import DataError
from causalrec.encode import Encoder, Rows
from causalrec.encode.values import Array
from causalrec.layers import Interactions, Statistic
from causalrec.plan import RowSet
from causalrec.stream.team import Team


@dataclass(frozen=True)
class TrainingData:
    """If `members` is given, this is the data of those users alone."""

    encoder: Encoder
    log: Rows
    random: Rows | None = None
    valid: Rows | None = None
    members: Tensor | None = None

    @property
    def size(self) -> int:
        """The number of logged rows."""
        return len(self.log)

    @property
    def team(self) -> Team:
        return Team()

    def holding_back(self, kept: Array, timed_by: str | None) -> Self:
        """With only these rows of the log. `timed_by` is set where they are its earliest."""
        return replace(self, log=self.log.take(torch.from_numpy(kept)))

    def with_random(self, kept: Array) -> Self:
        assert self.random is not None
        return replace(self, random=self.random.take(torch.from_numpy(kept)))

    def forget(self) -> None:
        """Frees what was worked out from the log. It is worked out again if it is needed."""
        for name in ("interactions", "once", "by_user", "sorted_log"):
            vars(self).pop(name, None)

    def counting(self, rows: RowSet, statistic: Statistic) -> Iterator["TrainingData"]:
        """The parts whose rows must each be added to the statistic."""
        yield self

    @property
    def item_counts(self) -> Tensor | None:
        items = self.log.items
        return None if items is None else items.bincount(minlength=self.encoder.schema.items + 1)

    def interactions_of(self, users: Tensor) -> Interactions:
        """At least the logged pairs of these users."""
        return self.interactions

    def seen_pairs(self) -> Interactions | None:
        """Those of the log and of the random traffic."""
        rows = Rows.concat(each for each in (self.log, self.random) if each is not None)
        if rows.users is None or rows.items is None:
            return None
        log = self.interactions
        if self.random is None:
            return log
        return Interactions.of_pairs(rows.users, rows.items, log.n_users, log.n_items)

    @cached_property
    def interactions(self) -> Interactions:
        schema = self.encoder.schema
        assert self.log.users is not None and self.log.items is not None
        return Interactions.of_pairs(
            self.log.users, self.log.items, schema.users + 1, schema.items + 1
        )

    @cached_property
    def once(self) -> Tensor:
        """One over the number of rows that hold each logged row's pair."""
        if len(self.interactions) == len(self.log):
            return torch.ones(len(self.log), device=self.log.device)
        assert self.log.users is not None and self.log.items is not None
        return (
            1 / self.interactions.counts[self.interactions.locate(self.log.users, self.log.items)]
        )

    @cached_property
    def by_user(self) -> Tensor:
        """The numbers of the log's rows, in order of user."""
        assert self.log.users is not None
        keys = torch.arange(len(self.log)).add_(self.log.users.cpu(), alpha=len(self.log))
        keys.numpy().sort()  # several times quicker than an argsort
        return keys.remainder_(len(self.log)).to(self.log.device)

    @cached_property
    def sorted_log(self) -> Rows:
        """The log in order of user. Its codes are gathered once, and batches read them in runs."""
        rows = self.log.take(self.by_user)
        _ = rows.users, rows.items
        return rows

    @cached_property
    def user_codes(self) -> Tensor:
        return self.codes(self.encoder.schema.users) if self.members is None else self.members

    @cached_property
    def users(self) -> Rows:
        return self.encoder.pairs(self.user_codes, None)

    @cached_property
    def items(self) -> Rows:
        return self.encoder.pairs(None, self.codes(self.encoder.schema.items))

    @property
    def pair_count(self) -> int:
        return len(self.user_codes) * self.encoder.schema.items

    def codes(self, count: int) -> Tensor:
        return torch.arange(1, count + 1, device=self.log.device)

    def random_codes(self, count: int, size: int) -> Tensor:
        return torch.randint(1, count + 1, (size,), device=self.log.device)

    def listed(self, rows: RowSet) -> Rows:
        """The rows of a set that is held whole."""
        if rows in (RowSet.SAMPLED, RowSet.RANKED):
            return self.log
        found: Rows | None = getattr(self, rows.value)
        if found is None:
            raise DataError(
                f"this graph trains on `{rows}` rows, and there are none",
                f"pass them with --{rows}",
            )
        return found
