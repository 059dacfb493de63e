"""How firmly the rows hold each weight, and how much their gradients scatter."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from causalrec.bayes.unknowns import Unknown
from causalrec.layers.posterior import substituted

MOST_CELLS = 2**22
MOST_WORK = 2**28
"""Past this many derivatives, the joint moments come from a part of the batches."""
PROBES = 16


@dataclass(frozen=True)
class Evidence:
    """A batch's losses, computed when called, and how many rows each stands for.

    It is batch `place` of the `count` from its set. The losses of a sum in closed form are not
    rows' own, so their scatter means nothing.
    """

    losses: Callable[[], Tensor]
    shares: Tensor
    place: int
    count: int
    scatters: bool


@dataclass(frozen=True)
class Joint:
    """The loss as a function of a few coordinates, which are 0 at the weights as they stand."""

    model: nn.Module
    unknowns: Sequence[Unknown]
    evidence: Sequence[Evidence]

    @property
    def origin(self) -> Tensor:
        return self.unknowns[0].value.new_zeros(sum(each.size for each in self.unknowns))

    def changes(self, coordinates: Tensor) -> dict[str, Tensor]:
        pieces = coordinates.split([each.size for each in self.unknowns], -1)
        return {u.name: u.change(piece) for u, piece in zip(self.unknowns, pieces, strict=True)}

    def loss_and_gradient(self, coordinates: Tensor) -> tuple[float, Tensor]:
        point = coordinates.clone().requires_grad_()
        total, gradient = 0.0, torch.zeros_like(coordinates)
        for part in self._parts(point):
            total += float(part.detach())
            gradient += _gradient(part, point)
        return total, gradient

    def moments(self) -> tuple[Tensor, Tensor]:
        """The Hessian of the rows' loss, and the sum of their gradients' outer products."""
        point = self.origin.requires_grad_()
        axes = torch.eye(len(point), device=point.device)
        hessian, scatter = torch.zeros(2, *axes.shape, dtype=torch.float64, device=point.device)
        width = max(len(u.value) if u.directions is not None else 1 for u in self.unknowns)
        rows = sum(len(batch.shares) for batch in self.evidence)
        stride = 1 if width == 1 else math.ceil(rows * width * len(point) / MOST_WORK)
        for batch in (each for each in self.evidence if each.place % stride == 0):
            shares = batch.shares * batch.count / math.ceil(batch.count / stride)
            shares.requires_grad_()
            gradient = _gradient(self._loss(batch, point, shares), point, create_graph=True)
            if not gradient.requires_grad:
                continue
            # The gradient's derivative by a row's share is that row's own gradient.
            parts = [
                torch.autograd.grad(
                    gradient, (point, shares), some, retain_graph=True, is_grads_batched=True
                )
                for some in axes.split(max(1, MOST_CELLS // (width * len(shares))))
            ]
            curvature, by_row = (torch.cat(each) for each in zip(*parts, strict=True))
            hessian += curvature
            if batch.scatters:
                by_row = by_row.double()
                scatter += (by_row * shares.detach()) @ by_row.T
        return hessian, scatter

    def _parts(self, point: Tensor) -> Iterator[Tensor]:
        yield from (self._loss(batch, point, batch.shares) for batch in self.evidence)
        for each, value in zip(self.unknowns, self._values(point).values(), strict=True):
            yield 0.5 * (each.precision * value.square()).sum()

    def _values(self, point: Tensor) -> dict[str, Tensor]:
        changes = self.changes(point)
        return {each.name: each.value + changes[each.name] for each in self.unknowns}

    def _loss(self, batch: Evidence, point: Tensor, shares: Tensor) -> Tensor:
        with substituted(self.model, self._values(point)):
            return (batch.losses() * shares).sum(dtype=torch.float64)


def table_moments(
    model: nn.Module, table: Unknown, evidence: Sequence[Evidence]
) -> tuple[Tensor, Tensor]:
    """The same two for each row of a table, averaged over its factors, from random probes."""
    weight = table.value.clone().requires_grad_()
    curvature, scatter = torch.zeros(2, len(weight), 1, device=weight.device)
    probes = max(2, PROBES // len(evidence))
    for batch in evidence:
        with substituted(model, {table.name: weight}):
            losses = batch.losses().expand_as(batch.shares)
        gradient = _gradient((losses * batch.shares).sum(), weight, create_graph=True)
        for _ in range(probes if gradient.requires_grad else 0):
            signs = _signs(weight)
            response = _gradient((gradient * signs).sum(), weight)
            curvature += (response * signs).mean(1, keepdim=True) / probes
            if batch.scatters:
                noise = _gradient((losses * batch.shares.sqrt() * _signs(losses)).sum(), weight)
                scatter += noise.square().mean(1, keepdim=True) / probes
    return curvature.clamp_min(0), scatter


def _gradient(value: Tensor, by: Tensor, *, create_graph: bool = False) -> Tensor:
    if not value.requires_grad:
        return torch.zeros_like(by)
    (found,) = torch.autograd.grad(
        value, by, retain_graph=True, create_graph=create_graph, allow_unused=True
    )
    return torch.zeros_like(by) if found is None else found


def _signs(like: Tensor) -> Tensor:
    return torch.randint_like(like, 2) * 2 - 1
