"""Averaging over a node's values.

Rows take the last two axes at most: a batch, or users by items. The values of each node that is
averaged out lie along an axis of their own in front of those, named by its `depth`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

ROW_AXES = 2
NORMAL_POINTS = 32


@dataclass(frozen=True)
class Weighted:
    weights: Tensor
    depth: int

    def average(self, values: Tensor) -> Tensor:
        return _trimmed((values * self.weights).sum(-ROW_AXES - self.depth, keepdim=True))

    def marginal_loss(self, losses: Tensor) -> Tensor:
        """The loss of the mixture: minus the log of the average likelihood."""
        joint = self.weights.clamp_min(1e-30).log() - losses
        return -_trimmed(joint.logsumexp(-ROW_AXES - self.depth, keepdim=True))


@dataclass(frozen=True)
class Draws(Weighted):
    values: Tensor


def bernoulli_draws(probability: Tensor, depth: int) -> Draws:
    values = to_depth(torch.tensor([0.0, 1.0], device=probability.device), depth)
    return Draws(values * probability + (1 - values) * (1 - probability), depth, values)


def categorical_draws(logits: Tensor, levels: Tensor | None = None, *, depth: int) -> Draws:
    """The values are codes, or `levels` for a number that takes few values."""
    if levels is None:
        levels = torch.arange(1, logits.shape[-1] + 1, device=logits.device)
    return Draws(to_depth(logits.softmax(-1), depth), depth, to_depth(levels, depth))


def normal_draws(mean: Tensor, sd: Tensor | float, depth: int) -> Draws:
    """An even grid, which follows a network's kinks far better than Gauss-Hermite points do."""
    points = to_depth(torch.linspace(-4.3, 4.3, NORMAL_POINTS, device=mean.device), depth)
    weights = (-0.5 * points**2).exp()
    return Draws(weights / weights.sum(), depth, mean + sd * points)


def to_depth(values: Tensor, depth: int, trailing: int = 0) -> Tensor:
    """Move the axis of draws, which comes last but for `trailing` others, to its own place."""
    source = -1 - trailing
    target = source - ROW_AXES - depth
    padded = values[(None,) * max(0, -target - values.ndim)]
    return padded.transpose(source, target).squeeze(source)


def _trimmed(values: Tensor) -> Tensor:
    while values.ndim > 1 and len(values) == 1:
        values = values[0]
    return values
