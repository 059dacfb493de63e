"""Feature-crossing networks. As in `networks`, each input comes with its encoder."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from causalrec.layers.features import Features
from causalrec.layers.lookups import Bias, Embedding
from causalrec.layers.networks import MLP, Given, Input, Linear, Pair, encode, width_of, widths_of


class FactorisationMachine(nn.Module):
    """The products of each two fields' vectors, summed, plus a linear part.

    With `pooled`, the result is the vector of those products before they are summed.
    """

    def __init__(self, inputs: Sequence[nn.Module], dim: int, pooled: bool = False) -> None:
        super().__init__()
        self.fields = nn.ModuleList(_Field(encoder, dim, linear=not pooled) for encoder in inputs)
        self.pooled = pooled
        if not pooled:
            self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, *inputs: Input) -> Tensor:
        parts = [field(value) for field, value in zip(self.fields, inputs, strict=True)]
        total, squares, linear = (sum(each) for each in zip(*parts, strict=True))
        products: Any = (total * total - squares) / 2
        return products if self.pooled else products.sum(-1) + linear + self.bias

    def intercept(self) -> Tensor:
        return self.bias

    def vector(self, value: Input, *, place: int) -> Tensor:
        """One input's side of its inner product with each other input."""
        return self.fields[place](value)[0]

    def alone(self, value: Input, *, place: int) -> Tensor:
        """What one input adds without the others: its linear part, and its own fields' products."""
        total, squares, linear = self.fields[place](value)
        return (total * total - squares).sum(-1) / 2 + linear


class _Field(nn.Module):
    """One input's vectors: their sum, the sum of their squares, and the input's linear part."""

    def __init__(self, encoder: nn.Module, dim: int, linear: bool) -> None:
        super().__init__()
        self.encoder, width = encoder, width_of(encoder)
        is_vector = isinstance(encoder, Embedding) or (type(encoder) is Given and width == dim)
        self.factors = None if is_vector else nn.Parameter(torch.randn(width, dim) * 0.1)
        self.linear: nn.Module | None = None
        if linear:
            self.linear = (
                Bias(encoder.sizes) if isinstance(encoder, Embedding) else nn.Linear(width, 1)
            )

    def forward(self, value: Input) -> tuple[Tensor, Tensor, Tensor | float]:
        if isinstance(value, Features):
            vectors = self.encoder(value.slots) * value.weights.unsqueeze(-1)
            return (
                vectors.sum(-2),
                vectors.square().sum(-2),
                self.linear(value) if self.linear else 0.0,
            )
        encoded = self.encoder(value)
        linear: Tensor | float = 0.0
        if self.linear:
            linear = (
                self.linear(value)
                if isinstance(self.linear, Bias)
                else self.linear(encoded)[..., 0]
            )
        if self.factors is None:
            return encoded, encoded.square(), linear
        return encoded @ self.factors, encoded.square() @ self.factors.square(), linear


class CrossNetwork(nn.Module):
    """Explicit feature crosses, x0 * (W x + b) + x for each layer, beside a deep network."""

    def __init__(
        self, inputs: Sequence[nn.Module], out: int = 1, layers: int = 2, pair: Pair = None
    ) -> None:
        super().__init__()
        self.encoders, self.pair = nn.ModuleList(inputs), pair
        width = sum(widths_of(inputs, pair))
        self.crosses = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.deep = MLP([Given(width)], out)
        self.head = Linear([Given(width)], out)

    def forward(self, *inputs: Input) -> Tensor:
        first = crossed = torch.cat(_broadcast(encode(self.encoders, inputs, self.pair)), -1)
        for cross in self.crosses:
            crossed = first * cross(crossed) + crossed
        return self.head(crossed) + self.deep(first)


class Experts(nn.Module):
    """Networks that several tasks share. Gives the encoded inputs, then each expert's output."""

    def __init__(
        self, inputs: Sequence[nn.Module], experts: int, hidden: int, pair: Pair = None
    ) -> None:
        super().__init__()
        self.summary = Linear(inputs, (1 + experts) * hidden, pair)
        self.second = nn.Parameter(torch.randn(experts, hidden, hidden) / hidden**0.5)

    def forward(self, *inputs: Input) -> Tensor:
        first = self.summary(*inputs).unflatten(-1, (-1, self.second.shape[-1]))
        active = nn.functional.silu(first[..., 1:, :])
        outputs = active + nn.functional.silu(torch.einsum("...eh,ehk->...ek", active, self.second))
        return torch.cat([first[..., :1, :], outputs], -2).flatten(-2)


class Tower(nn.Module):
    """One task's own mixture of the experts, and its head.

    Both have a shortcut past their hidden layer, without which a weak signal never gets through.
    """

    def __init__(self, experts: int, hidden: int, out: int = 1) -> None:
        super().__init__()
        self.gate = nn.Linear(hidden, experts)
        self.head = MLP([Given(hidden)], out, hidden, layers=1)
        self.shortcut = Linear([Given(hidden)], out)

    def forward(self, shared: Tensor) -> Tensor:
        parts = shared.unflatten(-1, (-1, self.gate.in_features))
        mixture = self.gate(parts[..., 0, :]).softmax(-1).unsqueeze(-1)
        mixed = (mixture * parts[..., 1:, :]).sum(-2)
        return self.head(mixed) + self.shortcut(mixed)


class Supplied(nn.Module):
    """The user's own module. It gets one (rows, width) matrix for each input."""

    def __init__(self, name: str, inputs: Sequence[nn.Module], out: int = 1) -> None:
        super().__init__()
        self.name, self.out = name, out
        self.encoders = nn.ModuleList(inputs)
        self.module: nn.Module | None = None

    def supply(self, module: nn.Module) -> None:
        """Takes a copy, so that each trial starts afresh and the original stays as it is."""
        self.module = copy.deepcopy(module)

    def forward(self, *inputs: Input) -> Tensor:
        if self.module is None:
            raise RuntimeError(f"call supply() with a module named {self.name!r} first")
        vectors = _broadcast(encode(self.encoders, inputs))
        result = self.module(*(vector.flatten(0, -2) for vector in vectors))
        return result.reshape(*vectors[0].shape[:-1], self.out).squeeze(-1)


class BatchNorm(nn.Module):
    """Standardises by the batch in training, and by its running statistics afterwards."""

    def __init__(self, width: int = 1) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(width)

    def forward(self, values: Tensor) -> Tensor:
        return self.norm(values.reshape(-1, self.norm.num_features)).view_as(values)


def _broadcast(vectors: Sequence[Tensor]) -> list[Tensor]:
    rows = torch.broadcast_shapes(*(vector.shape[:-1] for vector in vectors))
    return [vector.expand(*rows, -1) for vector in vectors]
