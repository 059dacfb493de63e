"""Sums over all user-item pairs, seen from one side: exact, or from a sample of the other side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from causalrec.layers.interactions import Interactions

Gate = Callable[[Tensor, Tensor], Tensor]
"""The logit of the gate being open, for user and item codes that broadcast."""

MOST_EXACT_PAIRS = 2**24
DRAWS_PER_FACTOR, FEWEST_DRAWS = 8, 512
BLOCK_CELLS, PAIRS_AT_ONCE = 2**19, 2**16
PROBES, UNIFORM_SHARE = 32, 0.1


@dataclass(frozen=True)
class Block:
    """A sum over all others for each of `rows` is the sum over `others`, under `weights`."""

    rows: slice
    others: Tensor
    vectors: Tensor
    weights: Tensor


class Side:
    """`own` is the users' table and `other` the items', or the reverse with the log transposed.

    The gate is read once for `shares`, so the draws stay the same while its parameters move.
    """

    def __init__(self, log: Interactions, own: Tensor, other: Tensor, gate: Gate) -> None:
        self.log, self.own, self.other, self.gate = log, own.detach(), other.detach(), gate
        self.draws = max(FEWEST_DRAWS, DRAWS_PER_FACTOR * own.shape[1])
        pairs = (len(own) - 1) * (len(other) - 1)
        self.is_sampled = pairs > MOST_EXACT_PAIRS and len(other) - 1 > self.draws
        self._codes, self._others = (torch.arange(len(t), device=t.device) for t in (own, other))

    @cached_property
    @torch.no_grad()
    def shares(self) -> Tensor:
        """Each other's share of a typical row's open gates."""
        probes = self._codes[1 :: max(1, len(self.own) // PROBES), None]
        parts = self._others[1:].split(BLOCK_CELLS // PROBES)
        logits = [self.gate(probes, part).expand(len(probes), len(part)) for part in parts]
        chances = torch.cat(logits, 1).sigmoid_().nan_to_num_().add_(1e-12)
        shares = chances.div_(chances.sum(1, keepdim=True)).mean(0)
        return torch.cat([shares.new_zeros(1), shares])

    def principal_axes(self) -> tuple[Tensor, Tensor]:
        """The eigenvalues and eigenvectors of the others' second moments, under `shares`."""
        moments = (self.other * self.shares[:, None]).T @ self.other
        spreads, axes = torch.linalg.eigh(moments.double().nan_to_num(0, 0, 0))
        return spreads.clamp_min(0).float(), axes.float()

    def blocks(self, visits: int = 0) -> Iterator[Block]:
        """Every known row once. Under sampling, blocks are so many that the average other is
        drawn at least `visits` times.
        """
        rows, others = len(self.own) - 1, len(self.other) - 1
        if not self.is_sampled:
            whole = self._others[1:], self.other[1:], self.other.new_ones(others)
            yield from (Block(each, *whole) for each in _slices(rows, BLOCK_CELLS // others))
            return
        most = rows * self.draws // max(1, visits * others)
        slices = _slices(rows, min(BLOCK_CELLS // self.draws, most))
        # Evenly spaced points are dealt out to the blocks, so each other is drawn as often as its
        # chance says. The order is shuffled, because neighbouring codes may be alike.
        order = 1 + torch.randperm(others, generator=torch.Generator().manual_seed(0))
        order = order.to(self.other.device)
        chances = ((1 - UNIFORM_SHARE) * self.shares[order] + UNIFORM_SHARE / others).double()
        ends = chances.cumsum(0)
        points = torch.arange(self.draws).to(ends)
        for number, each in enumerate(slices):
            dealt = (points + (number + 0.5) / len(slices)) / self.draws * ends[-1]
            places = torch.searchsorted(ends, dealt)
            drawn, weights = order[places], 1 / (self.draws * chances[places].float())
            yield Block(each, drawn, self.other.index_select(0, drawn), weights)

    def gates(self, block: Block) -> Tensor:
        """The logits of the block's pairs, in a shape that broadcasts to them."""
        return self.gate(self._codes[block.rows, None], block.others)

    def logged(self) -> Iterator[tuple[Tensor, Tensor]]:
        """The logged pairs in their order, some at a time."""
        for keys in self.log.keys.split(PAIRS_AT_ONCE):
            yield keys // self.log.n_items, keys % self.log.n_items

    def means(self, rows: Tensor, others: Tensor) -> Tensor:
        return self.own.index_select(0, rows).mul_(self.other.index_select(0, others)).sum(1)


def _slices(rows: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(first, min(first + size, rows + 1)) for first in range(1, rows + 1, size)]
