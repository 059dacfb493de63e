"""Sorts a stage's weights by how their uncertainty is measured."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from causalrec import layers
from causalrec.layers.bayesian import WIDEST_PRIOR
from causalrec.layers.penalties import Penalty

MOST_JOINT_BIASES = 128
MOST_IN_A_HEAD = 384


@dataclass(frozen=True)
class Unknown:
    """A parameter, by its name in the model. `scale` is the mean weight of the rows behind it.

    A wide last layer varies only along `directions`, the main ones of its inputs.
    """

    name: str
    owner: nn.Module
    value: Tensor
    precision: Tensor
    scale: float
    directions: Tensor | None = None

    @property
    def size(self) -> int:
        if self.directions is None:
            return self.value.numel()
        return len(self.value) * len(self.directions)

    def change(self, coordinates: Tensor) -> Tensor:
        """From `size` numbers on the last axis, to the parameter's shape."""
        leading = coordinates.shape[:-1]
        if self.directions is None:
            return coordinates.reshape((*leading, *self.value.shape))
        return coordinates.reshape(*leading, len(self.value), -1) @ self.directions

    @property
    def precisions(self) -> Tensor:
        """The prior's, for each coordinate."""
        if self.directions is None:
            return self.precision.expand_as(self.value).flatten()
        return self.precision.expand(self.size)

    @property
    def is_table(self) -> bool:
        """Whether it has too many rows to vary jointly, or rows that multiply other weights."""
        if isinstance(self.owner, layers.Bias):
            return len(self.value) > MOST_JOINT_BIASES or self.value.numel() > MOST_IN_A_HEAD
        return isinstance(self.owner, layers.Embedding)


def unknowns(
    name: str, layer: nn.Module, penalties: Iterable[Penalty], scale: float
) -> Iterator[Unknown]:
    """The weights that the layer's output is linear in. A network's hidden ones stay as fitted."""
    linear = set(_last_modules(layer))
    for each in (each for each in penalties if each.owner in linear):
        value = each.parameter.detach()
        precision = torch.as_tensor(each.l2).to(value).clamp_min(WIDEST_PRIOR**-2)
        yield Unknown(f"{name}.{each.name}", each.owner, value, precision, scale)


def main_directions(unknown: Unknown, run_model: Callable[[], object]) -> Tensor | None:
    """None unless it is a last layer's matrix, and too large to vary in every direction."""
    matrix = unknown.value
    if not isinstance(unknown.owner, nn.Linear) or matrix.ndim < 2:
        return None
    if matrix.numel() <= MOST_IN_A_HEAD:
        return None
    seen: list[Tensor] = []
    hook = unknown.owner.register_forward_pre_hook(lambda _, x: seen.append(x[0].flatten(0, -2)))
    with hook, torch.no_grad():
        run_model()
    if not seen:
        return None
    directions = torch.linalg.eigh(torch.cat(seen).T.cov(correction=0)).eigenvectors.T
    return directions[-max(2, MOST_IN_A_HEAD // len(matrix)) :]


def _last_modules(layer: nn.Module) -> Iterator[nn.Module]:
    match layer:
        case layers.MLP():
            yield layer.rest[-1]
        case layers.Linear():
            yield layer.affine
        case layers.Tower():
            yield from _last_modules(layer.head)
        case layers.CrossNetwork():
            yield from (*_last_modules(layer.head), *_last_modules(layer.deep))
        case layers.Supplied():
            yield from [each for each in layer.modules() if isinstance(each, nn.Linear)][-1:]
        case layers.Experts():
            return
        case _:
            yield from layer.modules()
