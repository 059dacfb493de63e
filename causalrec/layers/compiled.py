"""The base class of every generated model."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from causalrec.layers.backbones import Supplied
from causalrec.layers.features import Features
from causalrec.layers.posterior import Posterior

UNSEEN = 0
"""The code of an unseen or missing category. A trained table holds its mean row there."""


class Compiled(nn.Module):
    """An `nn.Module` with the few conveniences that generated code relies on."""

    _origin: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.epoch = 0
        self.strength = 1.0
        self.posterior: Posterior | None = None
        self._snapshots: list[Compiled] = []  # in a list, so that it is not a submodule
        self.register_buffer("_origin", torch.zeros(()), persistent=False)

    def constant(self, value: float | list[float]) -> Tensor:
        """One row that broadcasts against any batch. An int gives a code."""
        return torch.tensor([value], device=self._origin.device)

    def unseen(self, sizes: Sequence[int]) -> Features:
        """One row of features that are all unknown, which looks up the mean of each field."""
        first_slots = torch.tensor([(0, *sizes[:-1])], device=self._origin.device).cumsum(-1)
        is_category = torch.tensor([sizes], device=self._origin.device) > 1
        return Features(first_slots, is_category.float())

    def supply(self, modules: Mapping[str, nn.Module]) -> None:
        """Provide the user's own module for each `module("name", ...)` of the graph."""
        for layer in [each for each in self.children() if isinstance(each, Supplied)]:
            layer.supply(modules[layer.name])

    @property
    def past(self) -> "Compiled":
        """The model as it stood at the last `take_snapshot`."""
        if not self._snapshots:
            self.take_snapshot()
        return self._snapshots[0]

    def take_snapshot(self) -> None:
        self._snapshots.clear()
        self._snapshots.append(copy.deepcopy(self).requires_grad_(False).eval())


def held(layer: nn.Module) -> Callable[..., Any]:
    """The layer with its own parameters held still. Gradients still reach its inputs."""
    still = {name: value.detach() for name, value in layer.named_parameters()}
    return lambda *inputs: torch.func.functional_call(layer, still, inputs)
