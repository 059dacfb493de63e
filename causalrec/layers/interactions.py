"""Which user met which item."""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor


class Interactions:
    """The distinct logged pairs, in order of user. Sizes count code 0, which has no pairs."""

    def __init__(
        self, keys: Tensor, n_users: int, n_items: int, counts: Tensor | None = None
    ) -> None:
        """`keys` holds user * n_items + item for each pair, ascending. `counts` are their rows."""
        self.keys, self.n_users, self.n_items = keys, n_users, n_items
        self.counts = (
            keys.new_ones(1, dtype=torch.float32).expand(len(keys)) if counts is None else counts
        )
        firsts = torch.arange(n_users + 1, device=keys.device) * n_items
        self.starts = torch.searchsorted(keys, firsts)

    @classmethod
    def of_pairs(cls, users: Tensor, items: Tensor, n_users: int, n_items: int) -> "Interactions":
        keys = (users * n_items).add_(items).cpu()
        keys.numpy().sort()  # several times quicker than torch's sort
        distinct, counts = keys.unique_consecutive(return_counts=True)
        rows = None if len(distinct) == len(keys) else counts.float().to(users.device)
        return cls(distinct.to(users.device), n_users, n_items, rows)

    @property
    def users(self) -> Tensor:
        return self.keys // self.n_items

    @cached_property
    def items(self) -> Tensor:
        return self.keys % self.n_items

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def transposed(self) -> "Interactions":
        users, items = self.users, self.items
        if self.counts.max() > 1:
            users, items = (each.repeat_interleave(self.counts.long()) for each in (users, items))
        return self.of_pairs(items, users, self.n_items, self.n_users)

    def locate(self, users: Tensor, items: Tensor) -> Tensor:
        """Each pair's place among the logged ones. It means nothing for an unlogged pair."""
        return torch.searchsorted(self.keys, users * self.n_items + items).clamp_max(len(self) - 1)

    def contains(self, users: Tensor, items: Tensor) -> Tensor:
        keys = users * self.n_items + items
        found = self._sieve[keys % len(self._sieve)]
        suspects = keys[found]
        places = torch.searchsorted(self.keys, suspects).clamp_max(len(self) - 1)
        return found.masked_scatter(found, self.keys[places] == suspects)

    @cached_property
    def _sieve(self) -> Tensor:
        """Rules out most unlogged pairs in one read, where a search would take twenty."""
        sieve = torch.zeros(16 * len(self) + 1, dtype=torch.bool, device=self.keys.device)
        return sieve.index_fill_(0, self.keys % len(sieve), True)

    def of(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs of these users: each one's place in `users`, and its item."""
        counts = self.starts[users + 1] - self.starts[users]
        places = torch.repeat_interleave(counts)
        offsets = self.starts[users] - (counts.cumsum(0) - counts)
        return places, self.items[offsets[places] + torch.arange(len(places), device=users.device)]

    def blocks(self, cells: int) -> Iterator[Tensor]:
        """All known users, in blocks that make about this many pairs with all items."""
        users = torch.arange(1, self.n_users, device=self.keys.device)
        yield from users.split(max(1, cells // self.n_items))
