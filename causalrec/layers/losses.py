"""The loss of one row under each distribution: its negative log-likelihood, less a constant."""

import math

import torch
from torch import Tensor
from torch.nn import functional

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
LEAST_PROBABILITY = 1e-7


def bernoulli_loss(logit: Tensor, label: Tensor | float) -> Tensor:
    return functional.softplus(logit) - label * logit


def bernoulli_chance(probability: Tensor, value: Tensor | float) -> Tensor:
    chance = value * probability + (1 - value) * (1 - probability)
    return chance.clamp_min(LEAST_PROBABILITY)


def density(loss: Tensor) -> Tensor:
    """The likelihood that a loss stands for. Far in a tail, single precision would give 0 / 0."""
    return (-loss.double()).clamp_min(-100).exp()


def logit(probability: Tensor) -> Tensor:
    return torch.logit(probability, eps=LEAST_PROBABILITY)


def squared_loss(mean: Tensor, label: Tensor | float) -> Tensor:
    return 0.5 * (mean - label).square()


def normal_loss(mean: Tensor, label: Tensor | float, sd: Tensor | float) -> Tensor:
    """Keeps its constant, because under a gate it is weighed against a probability."""
    log_sd = sd.log() if isinstance(sd, Tensor) else math.log(sd)
    return 0.5 * ((mean - label) / sd).square() + log_sd + HALF_LOG_TWO_PI


def categorical_loss(logits: Tensor, code: Tensor) -> Tensor:
    """There is no logit for code 0, so a row with an unseen label costs nothing."""
    chosen = torch.arange(1, logits.shape[-1] + 1, device=code.device) == code.unsqueeze(-1)
    return -(logits.log_softmax(-1) * chosen).sum(-1)


def ranking_loss(score: Tensor, rival_score: Tensor) -> Tensor:
    return functional.softplus(rival_score - score)


def gated_loss(gate_logit: Tensor, loss_if_open: Tensor, label: Tensor | float) -> Tensor:
    """The loss with a hidden gate summed out. A closed gate can only explain a label of 0."""
    through_open = functional.logsigmoid(gate_logit) - loss_if_open
    either = torch.logaddexp(through_open, functional.logsigmoid(-gate_logit))
    return -torch.where(torch.as_tensor(label, device=either.device) == 0, either, through_open)
