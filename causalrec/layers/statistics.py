"""Counts, means and extremes: of the batch, or saved from a whole set of rows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

_REDUCTIONS = {"mean": "mean", "min": "amin", "max": "amax"}


def batch_statistic(values: Tensor, *groups: Tensor, kind: str) -> Tensor:
    """For each row, a statistic of the rows of the batch that share its groups."""
    group = torch.zeros(len(values), dtype=torch.long, device=values.device)
    if groups:
        group = torch.stack(groups, -1).unique(dim=0, return_inverse=True)[1]
    if kind == "count":
        return group.bincount()[group].float()
    if kind == "std":
        deviations = values - batch_statistic(values, *groups, kind="mean")
        return batch_statistic(deviations.square(), *groups, kind="mean").clamp_min(1e-12).sqrt()
    empty = values.new_zeros(int(group.max()) + 1)
    return empty.scatter_reduce(0, group, values, _REDUCTIONS[kind], include_self=False)[group]


class Statistic(nn.Module):
    """A statistic of the rows passed to `add` since the last `reset`, by groups of these sizes.

    A group without rows takes the value of all rows. The kind "share" gives the first group's
    share within the others, with half a row added to each of its values.
    """

    value: Tensor

    def __init__(self, kind: str, groups: Sequence[int] = ()) -> None:
        super().__init__()
        self.kind = kind
        self.register_buffer("value", torch.full(tuple(groups), torch.nan))
        self.reset()

    def reset(self) -> None:
        self._sums = torch.zeros(3, self.value.numel(), dtype=torch.float64)
        self._extreme = torch.full_like(
            self._sums[0], torch.inf * (1 if self.kind == "min" else -1)
        )

    @torch.no_grad()
    def add(self, values: Tensor, weights: Tensor, *groups: Tensor) -> None:
        place = torch.zeros((), dtype=torch.long, device=weights.device)
        for size, group in zip(self.value.shape, groups, strict=True):
            place = place * size + group
        values, weights, place = torch.broadcast_tensors(values.double(), weights.double(), place)
        known = ~values.isnan() & (weights > 0)
        values, weights, place = values[known].cpu(), weights[known].cpu(), place[known].cpu()
        for power, sums in enumerate(self._sums):
            sums.index_add_(0, place, weights * values**power)
        if self.kind in ("min", "max"):
            self._extreme.scatter_reduce_(0, place, values, _REDUCTIONS[self.kind])
        self.value = self._result().view_as(self.value).to(self.value)

    def pool(self, gather: Callable[[Tensor], list[Tensor]]) -> None:
        """Takes in the rows of other processes. `gather` gives a tensor as each of them has it."""
        extremes = torch.stack(gather(self._extreme))
        self._extreme = extremes.amin(0) if self.kind == "min" else extremes.amax(0)
        self._sums = torch.stack(gather(self._sums)).sum(0)
        self.value = self._result().view_as(self.value).to(self.value)

    def forward(self, *groups: Tensor) -> Tensor:
        return self.value[groups]

    def values(self) -> Tensor:
        """The statistic of each group in turn, but for that of unseen values."""
        return self.value[1:]

    def _result(self) -> Tensor:
        count = self._sums[0]
        if self.kind == "count":
            return count
        if self.kind == "share":
            smoothed = count.view(len(self.value), -1) + 0.5
            return smoothed / smoothed[1:].sum(0)
        if self.kind in ("min", "max"):
            overall = self._extreme.min() if self.kind == "min" else self._extreme.max()
            return torch.where(count > 0, self._extreme, overall)
        mass, total, squares = torch.where(count > 0, self._sums, self._sums.sum(1, keepdim=True))
        mean = total / mass
        return mean if self.kind == "mean" else (squares / mass - mean**2).clamp_min(0).sqrt()
