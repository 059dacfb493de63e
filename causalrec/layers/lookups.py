"""Layers that look a category up in a table of parameters."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from causalrec.layers.features import Features

MOST_CROSSED_ROWS = 2**24
MOST_GATHERED_SLOTS = 16


class Embedding(nn.Module):
    """A vector for each code, or the weighted sum of vectors for `Features`.

    `size` is the vocabulary's, or one size for each field of the features. Set `sparse` for
    gradients that hold only the rows of the batch. A solver may put its own `reader` in.
    """

    def __init__(self, size: int | Sequence[int], dim: int, spread: float = 0.1) -> None:
        super().__init__()
        self.sizes = (size,) if isinstance(size, int) else tuple(size)
        self.weight = nn.Parameter(torch.randn(sum(self.sizes), dim) * spread)
        self.sparse = False
        self.twice_differentiable = False
        self.reader: Callable[[Tensor | Features], Tensor] | None = None

    def forward(self, value: Tensor | Features) -> Tensor:
        # The weights of features may be computed, and only torch passes a gradient to them.
        is_plain = isinstance(value, Tensor) or not value.weights.requires_grad
        if self.reader and self.weight.requires_grad and torch.is_grad_enabled() and is_plain:
            return self.reader(value)
        if isinstance(value, Tensor):
            return self._rows(value)
        slots, weights = value
        # embedding_bag never holds a vector for each slot, but trains several times more slowly,
        # and has no second derivative.
        if self.twice_differentiable or slots.shape[-1] <= MOST_GATHERED_SLOTS:
            return (self._rows(slots) * weights.unsqueeze(-1)).sum(-2)
        return functional.embedding_bag(
            slots.flatten(0, -2),
            self.weight,
            per_sample_weights=weights.flatten(0, -2),
            mode="sum",
            sparse=self.sparse,
        ).unflatten(0, slots.shape[:-1])

    @torch.no_grad()
    def fill_untrained(self, trained: Tensor) -> None:
        """Give each row that training never reached the mean of its field's other rows."""
        for rows, known in zip(
            self.weight.split(self.sizes), trained.split(self.sizes), strict=True
        ):
            if known.any():
                rows[~known] = known.to(rows.dtype) @ rows / known.sum()

    def _rows(self, codes: Tensor) -> Tensor:
        if self.sparse:
            return functional.embedding(codes, self.weight, sparse=True)
        rows = self.weight.squeeze(1).index_select(0, codes.flatten())  # numbers are quicker flat
        return rows.view(*codes.shape, self.weight.shape[1])


class Bias(Embedding):
    """One number for each code, or `out` of them."""

    def __init__(self, size: int | Sequence[int], out: int = 1) -> None:
        super().__init__(size, out, spread=0.0)

    def forward(self, value: Tensor | Features) -> Tensor:
        return super().forward(value).squeeze(-1)


class Crossed(nn.Module):
    """A bias for each combination of codes. Past `MOST_CROSSED_ROWS`, combinations share rows."""

    def __init__(self, sizes: Sequence[int], out: int = 1) -> None:
        super().__init__()
        self.sizes = tuple(sizes)
        self.rows = min(torch.Size(sizes).numel(), MOST_CROSSED_ROWS - 3)  # which is a prime
        self.table = Bias(self.rows, out)

    def forward(self, *codes: Tensor) -> Tensor:
        combined = codes[0]
        for size, code in zip(self.sizes[1:], codes[1:], strict=True):
            combined = (combined * size + code) % self.rows
        return self.table(combined % self.rows)


class Intercept(nn.Module):
    def __init__(self, out: int = 1) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(out if out > 1 else ()))

    def forward(self) -> Tensor:
        return self.bias


class Levels(nn.Module):
    """Turns a number into the code of its nearest level, and a missing one into code 0."""

    levels: Tensor
    edges: Tensor

    def __init__(self, levels: Sequence[float]) -> None:
        super().__init__()
        values = torch.tensor(levels, dtype=torch.float32)
        self.register_buffer("levels", values, persistent=False)
        self.register_buffer("edges", (values[1:] + values[:-1]) / 2, persistent=False)

    def values(self) -> Tensor:
        return self.levels

    def forward(self, number: Tensor) -> Tensor:
        codes = torch.bucketize(number.contiguous(), self.edges) + 1
        return codes.masked_fill(number.isnan(), 0)
