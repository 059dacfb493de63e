"""Draws negatives for a batch of logged rows."""

from functools import cached_property, lru_cache

import torch
from torch import Tensor

from causalrec.encode import Rows
from causalrec.plan.plan import Negatives
from causalrec.serve import Runnable
from causalrec.train.batches import Batch
from causalrec.train.data import TrainingData

DRAWS = 6
"""How often a row draws again for a negative that was refused, before it goes without."""
POOL, DRAWS_OF_A_POOLED_ITEM = 256, 16
"""A pool of negatives stays in the processor's cache, where a whole catalogue would not."""


class NegativeSampler:
    def __init__(self, runnable: Runnable, data: TrainingData, pooled: bool = False) -> None:
        """If `pooled`, neighbouring rows draw from a few items, and all items take their turn."""
        self.runnable, self.data = runnable, data
        self._pooled = pooled and data.encoder.schema.items > 2 * POOL
        self._waiting = data.codes(0)

    def restart(self) -> None:
        self._waiting = self._waiting[:0]

    def against(self, batch: Batch) -> Batch:
        """Each row, repeated beside each of its negatives."""
        parts = [self._draw(batch.rows, source) for source in self.runnable.plan.negatives]
        rows, rivals, found = zip(*parts, strict=True)
        return Batch(Rows.concat(rows), batch.share * torch.cat(found), Rows.concat(rivals))

    def after(self, batch: Batch) -> Batch:
        """The rows, followed by their negatives."""
        paired = self.against(batch)
        assert paired.rivals is not None and isinstance(paired.share, Tensor)
        own = paired.share.new_ones(len(batch.rows)) * batch.share
        return Batch(Rows.concat([batch.rows, paired.rivals]), torch.cat([own, paired.share]))

    def _draw(self, logged: Rows, source: Negatives) -> tuple[Rows, Rows, Tensor]:
        rows = logged.take(_repeated(len(logged), source.count, logged.device))
        is_pooled = self._pooled and not source.from_log
        choices = self._from_pools(len(rows)) if is_pooled else self._propose(rows, source)
        refused = (~self._accepts(rows, choices, source)).nonzero()[:, 0]
        for _ in range(DRAWS - 1):
            if not len(refused):
                break
            again = rows.take(refused)
            choices[refused] = self._propose(again, source)
            refused = refused[~self._accepts(again, choices[refused], source)]
        found = torch.ones(len(rows), device=rows.device).index_fill(0, refused, 0)
        return rows, self._rivals(rows, choices, source), found

    def _propose(self, rows: Rows, source: Negatives) -> Tensor:
        """An item's code for each row, or the number of a logged row of the same user."""
        if not source.from_log:
            return self.data.random_codes(self.data.encoder.schema.items, len(rows))
        order, starts, counts = self._by_user
        offsets = (torch.rand(len(rows), device=rows.device) * counts[rows.users]).long()
        return order[starts[rows.users] + offsets.minimum(counts[rows.users] - 1)]

    def _from_pools(self, count: int) -> Tensor:
        device, pools = self.data.log.device, -(-count // (POOL * DRAWS_OF_A_POOLED_ITEM))
        while len(self._waiting) < pools * POOL:
            codes = torch.randperm(self.data.encoder.schema.items, device=device) + 1
            self._waiting = torch.cat([self._waiting, codes])
        items, self._waiting = self._waiting.tensor_split([pools * POOL])
        picks = torch.randint(POOL, (pools, -(-count // pools)), device=device)
        return items.view(pools, POOL).gather(1, picks).view(-1)[:count]

    def _rivals(self, rows: Rows, choices: Tensor, source: Negatives) -> Rows:
        return self.data.log.take(choices) if source.from_log else rows.with_items(choices)

    @torch.no_grad()
    def _accepts(self, rows: Rows, choices: Tensor, source: Negatives) -> Tensor:
        assert rows.users is not None and rows.items is not None
        assert self.data.log.items is not None
        if source.from_log:
            accepted = self.data.log.items[choices] != rows.items
        else:
            accepted = ~self.data.interactions.contains(rows.users, choices)
        if source.test:
            paired = Batch(rows, rivals=self._rivals(rows, choices, source))
            accepted &= self.runnable.call(source.test, paired.read) != 0
        return accepted

    @cached_property
    def _by_user(self) -> tuple[Tensor, Tensor, Tensor]:
        users = self.data.log.users
        assert users is not None
        counts = users.bincount()
        return self.data.by_user, counts.cumsum(0) - counts, counts


@lru_cache(maxsize=4)
def _repeated(rows: int, times: int, device: torch.device) -> Tensor:
    """A row's repeats lie together, so that its user is fetched from memory once."""
    return torch.arange(rows, device=device).repeat_interleave(times)
