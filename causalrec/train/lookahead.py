"""The gradient of a loss that is taken after a virtual step on another."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def meta_gradients(
    parameters: Sequence[Tensor],
    gradients: Sequence[Tensor],
    rates: Sequence[Tensor | float],
    outer_loss: Callable[[], Tensor],
    meta: Sequence[Tensor],
) -> tuple[Tensor, Sequence[Tensor]]:
    """The outer loss at `parameters - rates * gradients`, and its gradient for `meta`.

    `gradients` must have been taken with `create_graph`. By the chain rule, the answer is the
    gradient of -<rates * gradients, v>, where v is the outer loss's own gradient after the step.
    """
    starts = [parameter.data for parameter in parameters]
    try:
        # Assigning to .data leaves the inner graph valid, which an in-place step would not.
        for parameter, gradient, rate in zip(parameters, gradients, rates, strict=True):
            parameter.data = parameter.data - rate * gradient.detach()
        loss = outer_loss()
        directions = torch.autograd.grad(loss, parameters, allow_unused=True)
    finally:
        for parameter, start in zip(parameters, starts, strict=True):
            parameter.data = start
    pulled = [
        (gradient, -rate * direction)
        for gradient, rate, direction in zip(gradients, rates, directions, strict=True)
        if direction is not None and gradient.requires_grad
    ]
    if not pulled:
        return loss.detach(), [torch.zeros_like(each) for each in meta]
    outputs, vectors = zip(*pulled, strict=True)
    found = torch.autograd.grad(outputs, meta, vectors, retain_graph=True, materialize_grads=True)
    return loss.detach(), found
