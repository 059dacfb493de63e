"""EM for a low-rank normal response behind a hidden gate, over all user-item pairs.

The label is 1 on logged pairs and 0 elsewhere. Each sum takes every pair as unlogged, in blocks,
and is then corrected on the logged ones, so no users x items matrix is held. While the sums are
exact, no step can lower the penalised likelihood. Past `MOST_EXACT_PAIRS` the blocks are sampled.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrec.layers.em_sides import Block, Gate, Side
from causalrec.layers.interactions import Interactions
from causalrec.layers.lookups import Bias, Embedding
from causalrec.layers.losses import HALF_LOG_TWO_PI
from causalrec.layers.ragged import by_entries

GATE_VISITS = 16
"""A gate may have a parameter for each item, whose gradient needs several draws of that item."""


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
        self._log_peak, self._sharpness = -math.log(sd) - HALF_LOG_TWO_PI, 0.5 / sd**2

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
        self._update(self._side(by_item=False))

    @torch.no_grad()
    def update_items(self) -> None:
        self._update(self._side(by_item=True))

    @torch.no_grad()
    def update_rates(self, rates: Bias, by_item: bool) -> None:
        """The M-step for a gate with one rate for each item, or each user: the mean posterior."""
        side = self._side(by_item)
        total = torch.zeros_like(side.own[:, 0])
        for block in side.blocks():
            odds = self._odds(side.gates(block), side.own[block.rows] @ block.vectors.T)
            total[block.rows] = odds.sigmoid_() @ block.weights
        for rows, others in side.logged():
            odds = self._odds(side.gate(rows, others), side.means(rows, others))
            total.index_add_(0, rows, odds.neg_().sigmoid_())
        rates.weight[:, 0] = torch.logit(total / (len(side.other) - 1), eps=1e-6)

    def update_gate(self, *layers: nn.Module, steps: int = 3) -> None:
        """For a gate with no closed form: scaled gradient steps, shortened until they gain."""
        parameters = [parameter for layer in layers for parameter in layer.parameters()]
        side = self._side(by_item=False)
        for _ in range(steps):
            before, gradients = _with_gradients(self._likelihoods(side, GATE_VISITS), parameters)
            starts = [parameter.detach().clone() for parameter in parameters]
            directions = [g / (g.abs() + g.abs().mean() + 1e-12) for g in gradients]
            for length in (1.0, 0.25, 0.05, 0.0):
                for parameter, start, direction in zip(parameters, starts, directions, strict=True):
                    parameter.data = start + length * direction
                if length and self._log_likelihood(side, GATE_VISITS) >= before:
                    break
            else:
                return

    def objective(self) -> float:
        """The log-likelihood of all pairs with the gate summed out, less the L2 penalty."""
        tables = (table.detach()[1:] for table in (self.users, self.items))
        size = sum(float(table.square().sum(1).double().sum()) for table in tables)
        return self._log_likelihood(self._side(by_item=False)) - 0.5 * self.l2 * size

    def _side(self, by_item: bool) -> Side:
        if by_item:
            return Side(self.log.transposed, self.items, self.users, lambda i, u: self.gate(u, i))
        return Side(self.log, self.users, self.items, self.gate)

    def _odds(self, gates: Tensor, errors: Tensor) -> Tensor:
        """The log-odds that a gate was open, given a label this far from its mean."""
        return torch.addcmul(gates + self._log_peak, errors, errors, value=-self._sharpness)

    def _update(self, side: Side) -> None:
        """A Newton step for each row, and an exact search along it.

        The step takes a row's posteriors to be in proportion to `side.shares`. On the principal
        axes, the curvature of all unlogged pairs is then diagonal, and costs nothing to apply.
        """
        from causalrec.layers.em_kernels import newton_steps

        spreads, axes = side.principal_axes()
        ridge, turned = self.l2 * self.sd**2, side.other @ axes
        gates = torch.cat([side.gate(*pairs).expand(len(pairs[0])) for pairs in side.logged()])
        shared = [each.cpu() for each in (side.log.items, gates + self._log_peak, turned)]
        floor = max(ridge, 1e-6)
        for block in side.blocks():
            vectors = (
                _matched(block, turned, side.shares, spreads) if side.is_sampled else turned[1:]
            )
            rows = side.own[block.rows] @ axes
            means = rows @ vectors.T
            posteriors = self._odds(side.gates(block), means).sigmoid_()
            if side.is_sampled:
                posteriors.mul_(block.weights)
            gradients = (means.mul_(posteriors) @ vectors).neg_().sub_(rows, alpha=ridge).cpu()
            unlogged = posteriors.sum(1, keepdim=True) * spreads
            steps = torch.empty_like(gradients)
            starts = side.log.starts[block.rows.start : block.rows.stop + 1]
            parts = [each.cpu() for each in (steps, gradients, rows, unlogged + floor)]
            by_entries(newton_steps, starts, parts, *shared, self._sharpness)

            steps = steps.to(rows)
            slope = (steps * gradients.to(rows)).sum(1)
            # Conjugate gradients leave the assumed curvature equal to the slope.
            rest = (slope - (unlogged * steps.square()).sum(1)).clamp_min(0)
            moves = torch.mm(steps, vectors.T, out=means).square_()
            lengths = slope / (rest + moves.mul_(posteriors).sum(1)).clamp_min(1e-30)
            side.own[block.rows] += (lengths[:, None] * steps) @ axes.T

    def _likelihoods(self, side: Side, visits: int) -> Iterator[Tensor]:
        """Against a closed gate's likelihood, an unlogged pair has 1 + odds, a logged one odds."""
        for block in side.blocks(visits):
            gates = side.gates(block)
            odds = self._odds(gates, side.own[block.rows] @ block.vectors.T)
            ratios = functional.softplus(odds) - functional.softplus(gates)
            yield (ratios @ block.weights).double().sum()
        for pairs in side.logged():
            gates, means = side.gate(*pairs), side.means(*pairs)
            counted = functional.softplus(self._odds(gates, means))
            yield (self._odds(gates, means - 1) - counted).double().sum()

    @torch.no_grad()
    def _log_likelihood(self, side: Side, visits: int = 0) -> float:
        return sum(map(float, self._likelihoods(side, visits)))


def _matched(block: Block, table: Tensor, shares: Tensor, spreads: Tensor) -> Tensor:
    """The drawn vectors, bent so that their second moments are those of all. That takes out most
    of the sampling error, and all of it where the posteriors are in proportion to `shares`.
    """
    scale = (spreads + 1e-6 * spreads.max() + 1e-20).sqrt()
    white, weights = table[block.others] / scale, block.weights * shares[block.others]
    moments = (white * weights[:, None]).T @ white + torch.diag(1 - spreads / scale.square())
    sizes, axes = torch.linalg.eigh(moments.nan_to_num(0, 0, 0))
    return white @ ((axes * sizes.clamp_min(1e-2).rsqrt()) @ axes.T * scale)


def _with_gradients(
    terms: Iterator[Tensor], parameters: Sequence[Tensor]
) -> tuple[float, list[Tensor]]:
    values, gradients = [], [torch.zeros_like(parameter) for parameter in parameters]
    for term in terms:
        values.append(float(term.detach()))
        for gradient, part in zip(gradients, torch.autograd.grad(term, parameters), strict=True):
            gradient += part
    return sum(values), gradients
