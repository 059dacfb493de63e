"""Which user met which item."""

from functools import cached_property

import torch
from torch import Tensor

from causalrec.layers.threads import in_parts

FEWEST_SIEVED_PAIRS = 20_000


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
        if not (keys[1:] == keys[:-1]).any():  # which spares three copies of a long log
            return cls(keys.to(users.device), n_users, n_items)
        distinct, counts = keys.unique_consecutive(return_counts=True)
        return cls(distinct.to(users.device), n_users, n_items, counts.float().to(users.device))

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
        if not self.keys.is_cpu or len(self) < FEWEST_SIEVED_PAIRS:
            return self.keys[self.locate(users, items)] == users * self.n_items + items
        from causalrec.layers.row_kernels import contains

        users, items = (each.contiguous() for each in torch.broadcast_tensors(users, items))
        found = torch.empty_like(users, dtype=torch.bool)
        flat = [each.view(-1) for each in (found, users, items)]
        in_parts(contains, flat, self.n_items, self._sieve, self.starts, self.keys)
        return found

    @cached_property
    def _sieve(self) -> Tensor:
        """Rules out most unlogged pairs in one read, where a search would take many."""
        from causalrec.layers.row_kernels import mark

        sieve = torch.zeros(4 * len(self) + 1, dtype=torch.uint8)
        mark(sieve.numpy(), self.starts.numpy(), self.keys.numpy())
        return sieve

    def of(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs of these users: each one's place in `users`, and its item."""
        counts = self.starts[users + 1] - self.starts[users]
        places = torch.repeat_interleave(counts)
        offsets = self.starts[users] - (counts.cumsum(0) - counts)
        pairs = offsets[places] + torch.arange(len(places), device=users.device)
        return places, self.keys[pairs] % self.n_items
