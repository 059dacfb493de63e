"""How a layer's l2 is shared out among its parameters. Read as a prior, each is a precision."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from causalrec.layers.lookups import Bias, Embedding, Intercept

BIAS_L2, MOST_BIAS_L2 = 0.4, 3.0
"""One number for each id overfits less than a vector, and no more in a dense log than a sparse."""
DENSE_L2 = 0.1
"""A network's weights are shared by every row, so they want a weaker prior."""


@dataclass(frozen=True)
class Penalty:
    """`l2` is a number, or one for each row of a table. `owner` holds the parameter."""

    name: str
    owner: nn.Module
    parameter: nn.Parameter
    l2: Tensor | float


def penalties(
    layer: nn.Module, l2: float, own: float = 1.0, feature_l2: float = 1.0, scale: float = 1.0
) -> Iterator[Penalty]:
    """Intercepts go unpenalised, and the rows of an id's features take `feature_l2` times more.

    `own` is the factor that the layer's call put into `l2`, and `scale` a row's mean weight.
    """
    for name, parameter in layer.named_parameters():
        owner = layer.get_submodule(name.rpartition(".")[0])
        # A vector of offsets can cancel out of a ranking loss, and would then drift as noise.
        is_weight = parameter.ndim > 1 or (isinstance(owner, nn.Linear) and len(parameter) > 1)
        strength: Tensor | float = l2 * DENSE_L2 if is_weight else 0.0
        if isinstance(owner, Intercept):
            strength = 0.0
        elif isinstance(owner, Embedding):
            of_id = min(BIAS_L2 * l2, MOST_BIAS_L2 * own) if isinstance(owner, Bias) else l2
            strength = of_id
            if len(owner.sizes) > 1 and feature_l2 != 1:
                strength = torch.full_like(parameter[:, :1].detach(), of_id * feature_l2)
                strength[: owner.sizes[0]] = of_id
        yield Penalty(name, owner, parameter, strength * scale)
