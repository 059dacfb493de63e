"""What a model generated for Pyro adds to the layer library. Importing this imports Pyro."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.distributions import constraints
from torch.nn.utils import parameters_to_vector

from causalrec.layers.compiled import Compiled
from causalrec.layers.lookups import Levels
from causalrec.layers.penalties import penalties
from causalrec.layers.posterior import DRAWS, substituted

WIDEST_PRIOR = 100.0
"""The spread of an unpenalised weight, whose prior must still be one that can be drawn from."""
LEAST_WEIGHT = 1e-30


class NegativeWeight(ValueError):
    """A likelihood cannot count less than not at all."""


class Bayesian(Compiled):
    """A model whose layers each have one random vector of weights.

    `mean_weights` gives, by layer, the mean weight of the rows that train it. Its prior counts that
    many times, so that 1 / p and w / mean(w) give one posterior.
    """

    def __init__(self) -> None:
        super().__init__()
        self.mean_weights: dict[str, float] = {}

    def prior(
        self, layer: str, l2: float, own: float = 1.0, feature_l2: float = 1.0
    ) -> dist.TorchDistribution:
        """Independent normals, whose log density is minus the layer's L2 penalty."""
        scale = self.mean_weights.get(layer, 1.0)
        spreads = parameters_to_vector(
            torch.as_tensor(each.l2, dtype=each.parameter.dtype, device=each.parameter.device)
            .clamp_min(WIDEST_PRIOR**-2)
            .rsqrt()
            .expand_as(each.parameter)
            .contiguous()
            for each in penalties(self.get_submodule(layer), l2, own, feature_l2, scale)
        )
        return dist.Normal(0.0, spreads).to_event(1)

    def using(self, weights: Mapping[str, Tensor]) -> AbstractContextManager[None]:
        """Within the block, each named layer computes with its vector of weights."""
        values = {}
        for layer, vector in weights.items():
            own = dict(self.get_submodule(layer).named_parameters(layer))
            pieces = vector.flatten().split([parameter.numel() for parameter in own.values()])
            for (name, parameter), piece in zip(own.items(), pieces, strict=True):
                values[name] = piece.view(parameter.shape)
        return substituted(self, values)

    def estimates(self, *layers: str) -> dict[str, Tensor]:
        """Each layer's own parameters for SVI to move or, given a `posterior`, a draw of them."""
        groups = {each: dict(self.get_submodule(each).named_parameters(each)) for each in layers}
        values: dict[str, Tensor] = {k: v for group in groups.values() for k, v in group.items()}
        if self.posterior:
            values |= self.posterior.draw(values, int(torch.randint(DRAWS, ())))
        else:
            store = pyro.get_param_store()
            for name, parameter in values.items():
                if name in store and store[name] is not parameter:  # another instance's
                    del store[name]
                pyro.param(name, parameter)
        return {
            layer: parameters_to_vector(values[name] for name in group)
            for layer, group in groups.items()
        }


class Classes(dist.TorchDistribution):
    """A categorical distribution over a node's own values: codes from 1, or a number's levels.

    An unseen or missing value has no class, and says nothing about the weights.
    """

    arg_constraints = {}  # noqa: RUF012
    support = constraints.real
    has_enumerate_support = True

    def __init__(self, logits: Tensor, levels: Levels | None = None) -> None:
        self.logits, self.levels = logits, levels
        codes = torch.arange(1, logits.shape[-1] + 1, device=logits.device)
        self.values = codes if levels is None else levels.values()
        super().__init__(logits.shape[:-1], validate_args=False)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> "Classes":
        return Classes(self.logits.expand(*batch_shape, -1), self.levels)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.values[dist.Categorical(logits=self.logits).sample(torch.Size(sample_shape))]

    def log_prob(self, value: Tensor) -> Tensor:
        code = value if self.levels is None else self.levels(value)
        padded = torch.nn.functional.pad(self.logits.log_softmax(-1), (1, 0))
        code, padded = torch.broadcast_tensors(code.unsqueeze(-1), padded)
        return padded.gather(-1, code[..., :1]).squeeze(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = self.values.view(-1, *(1 for _ in self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values


def gated(gate: Tensor, if_open: dist.TorchDistribution) -> dist.TorchDistribution:
    """The distribution where the gate is 1, and a certain 0 elsewhere."""
    return dist.MaskedMixture(gate.bool(), dist.Delta(gate.new_zeros(())), if_open)


def positive(weights: Tensor) -> Tensor:
    """Weights for `poutine.scale`, which takes no zeros."""
    if (weights < 0).any():
        raise NegativeWeight(f"a row has the weight {float(weights.min()):g}")
    return weights.clamp_min(LEAST_WEIGHT)
