"""EM for a low-rank normal response behind a hidden gate, over all user-item pairs.

The label is 1 on logged pairs and 0 elsewhere. Everything runs in blocks of users or of items, so
no users x items matrix is ever held. No step can lower the penalised likelihood.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrec.layers.interactions import Interactions
from causalrec.layers.lookups import Bias, Embedding
from causalrec.layers.losses import HALF_LOG_TWO_PI

Gate = Callable[[Tensor, Tensor], Tensor]
"""The logit of the gate being open, for user and item codes that broadcast."""

BLOCK_CELLS = 2**20
CONJUGATE_STEPS = 3


class GatedFactors:
    def __init__(
        self,
        log: Interactions,
        users: Embedding,
        items: Embedding,
        gate: Gate,
        sd: float,
        l2: float,
    ) -> None:
        self.log, self.users, self.items = log, users.weight, items.weight
        self.gate, self.sd, self.l2 = gate, sd, l2
        self._log_peak = -math.log(sd) - HALF_LOG_TWO_PI

    @torch.no_grad()
    def start_rates(self, rates: Bias, by_item: bool) -> None:
        """Untrained rates start at their lower bound, the share of pairs that are logged. From a
        half, EM settles on calling a rarely shown item disliked.
        """
        if not rates.weight.any():
            log = self.log.transposed if by_item else self.log
            rates.weight[:, 0] = torch.logit((log.starts.diff() + 0.5) / log.n_items)

    @torch.no_grad()
    def update_users(self) -> None:
        self._update(self.log, self.users, self.items, self.gate)

    @torch.no_grad()
    def update_items(self) -> None:
        self._update(self.log.transposed, self.items, self.users, lambda i, u: self.gate(u, i))

    @torch.no_grad()
    def update_rates(self, rates: Bias, by_item: bool) -> None:
        """The M-step for a gate with one rate for each item, or each user: the mean posterior."""
        total = torch.zeros(len(rates.weight), dtype=torch.float64, device=self.users.device)
        for block, _, posterior in self._posteriors(self.log, self.users, self.items, self.gate):
            if by_item:
                total += posterior.sum(0)
            else:
                total[block] = posterior.sum(1).double()
        pairs = (self.log.n_users if by_item else self.log.n_items) - 1
        rates.weight[:, 0] = torch.logit(total / pairs, eps=1e-6).float()

    def update_gate(self, *layers: nn.Module, steps: int = 3) -> None:
        """For a gate with no closed form: scaled gradient steps, halved until they gain."""
        parameters = [parameter for layer in layers for parameter in layer.parameters()]
        for _ in range(steps):
            before, gradients = self._gate_gradients(parameters)
            starts = [parameter.detach().clone() for parameter in parameters]
            directions = [g / (g.abs() + g.abs().mean() + 1e-12) for g in gradients]
            for length in (1.0, 0.25, 0.05, 0.0):
                for parameter, start, direction in zip(parameters, starts, directions, strict=True):
                    parameter.data = start + length * direction
                if length and self._log_likelihood() >= before:
                    break
            else:
                return

    def objective(self) -> float:
        """The log-likelihood of all pairs with the gate summed out, less the L2 penalty."""
        size = sum(table.detach()[1:].double().square().sum() for table in (self.users, self.items))
        return self._log_likelihood() - 0.5 * self.l2 * float(size)

    def _posteriors(
        self, log: Interactions, own: Tensor, other: Tensor, gate: Gate
    ) -> Iterator[tuple[Tensor, tuple[Tensor, Tensor], Tensor]]:
        """The E-step: each block, its logged pairs, and the chance that each gate was open."""
        others = torch.arange(log.n_items, device=own.device)
        for block in log.blocks(BLOCK_CELLS):
            logit = (own[block] @ other.T).square_().mul_(-0.5 / self.sd**2)
            posterior = logit.add_(gate(block[:, None], others) + self._log_peak).sigmoid_()
            logged = log.of(block)
            posterior[logged] = 1
            posterior[:, 0] = 0
            yield block, logged, posterior

    def _update(self, log: Interactions, own: Tensor, other: Tensor, gate: Gate) -> None:
        """Weighted least squares for a whole block at once, by warm conjugate gradients."""
        ridge = self.l2 * self.sd**2
        for block, (places, met), posterior in self._posteriors(log, own, other, gate):

            def times_matrix(vectors: Tensor, posterior: Tensor = posterior) -> Tensor:
                return (vectors @ other.T).mul_(posterior) @ other + ridge * vectors

            solution = own[block]
            residual = -times_matrix(solution).index_add_(0, places, other[met], alpha=-1)
            direction, size = residual, residual.square().sum(1, keepdim=True)
            for _ in range(CONJUGATE_STEPS):
                image = times_matrix(direction)
                length = size / (direction * image).sum(1, keepdim=True).clamp_min(1e-30)
                solution = solution + length * direction
                residual = residual - length * image
                size, previous = residual.square().sum(1, keepdim=True), size
                direction = residual + size / previous.clamp_min(1e-30) * direction
            own[block] = solution

    def _block_likelihoods(self) -> Iterator[Tensor]:
        users, items = self.users.detach(), self.items.detach()
        all_items = torch.arange(self.log.n_items, device=users.device)
        for block in self.log.blocks(BLOCK_CELLS):
            mean, logged = users[block] @ items.T, self.log.of(block)
            mean[logged] -= 1
            gate = self.gate(block[:, None], all_items)
            odds = gate + self._log_peak - 0.5 * (mean / self.sd).square()
            # Against a closed gate's likelihood, an unlogged pair has 1 + odds and a logged one
            # odds.
            ratio = functional.softplus(odds).index_put(logged, odds[logged])
            yield (ratio - functional.softplus(gate))[:, 1:].sum(dtype=torch.float64)

    @torch.no_grad()
    def _log_likelihood(self) -> float:
        return float(sum(self._block_likelihoods()))

    def _gate_gradients(self, parameters: Sequence[Tensor]) -> tuple[float, list[Tensor]]:
        total, gradients = 0.0, [torch.zeros_like(parameter) for parameter in parameters]
        for likelihood in self._block_likelihoods():
            total += float(likelihood.detach())
            for gradient, part in zip(
                gradients, torch.autograd.grad(likelihood, parameters), strict=True
            ):
                gradient += part
        return total, gradients
