"""Draws of a fitted model's weights. They are plain tensors, so serving them needs no Pyro."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields

import torch
from torch import Tensor, nn

DRAWS = 256


@dataclass(frozen=True)
class Posterior:
    """Departures from the fitted values, by the names of the model's `state_dict`.

    `joint` holds every draw of the few weights that vary together. The others would be too large
    to store, so their draws are made again when needed: `tables` has a spread for each row, and
    `samples` the effective number of rows behind each stratum of a stored sample.
    """

    joint: dict[str, Tensor] = field(default_factory=dict)
    tables: dict[str, Tensor] = field(default_factory=dict)
    samples: dict[str, Tensor] = field(default_factory=dict)

    def draw(self, fitted: Mapping[str, Tensor], number: int) -> dict[str, Tensor]:
        """Draw `number` of `DRAWS`, for those of the fitted tensors that are uncertain."""
        drawn = {}
        for name, value in fitted.items():
            if name in self.joint:
                drawn[name] = value + self.joint[name][number]
            elif name in self.tables:
                drawn[name] = value + self.tables[name] * _noise(name, number, value)
            elif name in self.samples:
                # The Bayesian bootstrap's Dirichlet weights, in their normal approximation.
                change = (value / self.samples[name]).sqrt() * _noise(name, number, value)
                drawn[name] = value + change - value * change.sum(1, keepdim=True)
        return drawn

    def flattened(self) -> dict[str, Tensor]:
        return {
            f"{kind.name}/{name}": value.cpu().contiguous()
            for kind in fields(self)
            for name, value in getattr(self, kind.name).items()
        }

    @classmethod
    def from_flattened(cls, tensors: Mapping[str, Tensor]) -> "Posterior":
        posterior = cls()
        for key, value in tensors.items():
            kind, _, name = key.partition("/")
            getattr(posterior, kind)[name] = value
        return posterior


@contextmanager
def substituted(model: nn.Module, values: Mapping[str, Tensor]) -> Iterator[None]:
    """Within the block, these parameters and buffers are other tensors, which gradients reach."""
    originals = []
    try:
        for name, value in values.items():
            path, _, leaf = name.rpartition(".")
            owner = model.get_submodule(path)
            holder: dict = owner._parameters if leaf in owner._parameters else owner._buffers
            originals.append((holder, leaf, holder[leaf]))
            holder[leaf] = value
        yield
    finally:
        for holder, leaf, original in originals:
            holder[leaf] = original


def _noise(name: str, number: int, like: Tensor) -> Tensor:
    """The same for a name and a number, on any device and whatever else is drawn."""
    generator = torch.Generator().manual_seed(zlib.crc32(f"{name} {number}".encode()))
    return torch.randn(like.shape, generator=generator).to(like)
