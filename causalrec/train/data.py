"""The encoded rows that one training run may read."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from causalrec.diagnostics import DataError
from causalrec.encode import Encoder, Rows
from causalrec.layers import Interactions
from causalrec.plan import RowSet


@dataclass(frozen=True)
class TrainingData:
    encoder: Encoder
    log: Rows
    random: Rows | None = None
    valid: Rows | None = None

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
    def users(self) -> Rows:
        return self.encoder.pairs(self.codes(self.encoder.schema.users), None)

    @cached_property
    def items(self) -> Rows:
        return self.encoder.pairs(None, self.codes(self.encoder.schema.items))

    @property
    def pair_count(self) -> int:
        return self.encoder.schema.users * self.encoder.schema.items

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
