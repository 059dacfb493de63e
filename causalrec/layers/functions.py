"""Functions of the language that torch has no single call for."""

import torch
from torch import Tensor

from causalrec.layers.features import Features

TINY = 1e-12


def dot(left: Tensor, right: Tensor) -> Tensor:
    if hasattr(left, "fused_dot") and (product := left.fused_dot(right)) is not None:
        return product
    if left.ndim == right.ndim and left.shape == right.shape:  # in this order, for export
        return (left * right).sum(-1)
    return torch.einsum("...d,...d->...", left, right)  # a matrix product over users x items


def cosine(left: Tensor, right: Tensor) -> Tensor:
    return dot(left, right) / ((sqnorm(left) + TINY).sqrt() * (sqnorm(right) + TINY).sqrt())


def sqnorm(vector: Tensor) -> Tensor:
    return dot(vector, vector)


def norm(vector: Tensor, p: float = 2) -> Tensor:
    if p == 2 and hasattr(vector, "fused_dot"):
        return sqnorm(vector).clamp_min(TINY**2).sqrt()
    return torch.linalg.vector_norm(vector, p, dim=-1)


def dcor(left: Tensor, right: Tensor, most_rows: int = 256) -> Tensor:
    """Distance correlation, on a part of the batch because its cost is quadratic."""
    every = -(-len(left) // most_rows)
    a, b = _centred_distances(left[::every]), _centred_distances(right[::every])
    scale = (a.square().mean() * b.square().mean()).clamp_min(TINY).sqrt()
    return ((a * b).mean() / scale).clamp_min(TINY).sqrt()


def _centred_distances(rows: Tensor) -> Tensor:
    squares = sqnorm(rows)
    distances = (squares[:, None] + squares - 2 * rows @ rows.T).clamp_min(1e-8).sqrt()
    return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()


def kl(left: Features, right: Features, smoothing: float = 1e-3) -> Tensor:
    """The divergence of one history from another. Smoothing keeps it finite."""
    same = left.slots.unsqueeze(-1) == right.slots.unsqueeze(-2)
    other = (same * right.weights.unsqueeze(-2)).sum(-1)
    return (left.weights * ((left.weights + smoothing) / (other + smoothing)).log()).sum(-1).relu()


def shuffle(values: Tensor) -> Tensor:
    return values[torch.randperm(len(values), device=values.device)]


def mask(values: Tensor, rate: float, training: bool) -> Tensor:
    """In training, a share of the rows turn missing: NaN for a number and 0 for a code."""
    if not training:
        return values
    hidden = torch.rand(values.shape, device=values.device) < rate
    return values.masked_fill(hidden, torch.nan if values.is_floating_point() else 0)


def columns(*parts: Tensor | float) -> Tensor:
    """Numbers and vectors side by side, with a row for each user or item."""
    tallest = max((p for p in parts if isinstance(p, Tensor) and p.ndim), key=len)
    blocks = (torch.as_tensor(part).to(tallest) for part in parts)
    matrices = (block if block.ndim == 2 else block.reshape(-1, 1) for block in blocks)
    return torch.cat([matrix.expand(len(tallest), -1) for matrix in matrices], 1)


def sum_of_squares(
    users: Tensor,
    items: Tensor,
    user_weight: Tensor | float = 1.0,
    item_weight: Tensor | float = 1.0,
) -> Tensor:
    """For each user, the weighted sum over all items of (user . item)^2, without forming a pair."""
    gram = (items.T * item_weight) @ items
    return user_weight * ((users @ gram) * users).sum(-1)
