"""Learned functions of several inputs. Each input comes with a module that makes it a vector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from causalrec.layers.features import Features
from causalrec.layers.lookups import Embedding

Input = Tensor | Features
Pair = Sequence[int] | None
"""The places of the user and the item among a network's inputs, if it reads both."""
PRODUCT_GAIN = 16.0
FIRST_GAIN, LATER_GAIN = 6.0, 2.4


class Given(nn.Module):
    """An input that the model computed itself, and that needs no scaling."""

    def __init__(self, width: int | None = None) -> None:
        super().__init__()
        self.scalar = width is None
        self.width = width or 1

    def forward(self, value: Tensor) -> Tensor:
        return value.unsqueeze(-1) if self.scalar else value


class Measured(Given):
    """Measured numbers, standardised by the first training batch, with a flag for each gap.

    With `pieces`, each number also becomes that many ramps between its quantiles, from which a
    network learns curves much sooner than from the number alone.
    """

    center: Tensor
    spread: Tensor
    knots: Tensor
    ready: Tensor

    def __init__(self, width: int | None = None, pieces: int = 0) -> None:
        super().__init__(width)
        columns = self.width
        self.width = columns * (2 + pieces)
        self.register_buffer("center", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))
        self.register_buffer("knots", torch.linspace(-2, 2, pieces + 1).repeat(columns, 1))
        self.register_buffer("ready", torch.tensor(False))

    def forward(self, value: Tensor) -> Tensor:
        value = super().forward(value)
        if self.training and not self.ready and len(value) > 1:
            self._learn_scale(value.flatten(0, -2))
        gaps = value.isnan()
        standard = ((value - self.center) / self.spread).masked_fill(gaps, 0)
        rise = (standard.unsqueeze(-1) - self.knots[:, :-1]) / self.knots.diff().clamp_min(1e-2)
        ramps = (rise.clamp(0, 1) - 0.5).flatten(-2)
        return torch.cat([standard, gaps.to(standard.dtype), ramps], -1)

    @torch.no_grad()
    def _learn_scale(self, rows: Tensor) -> None:
        self.center = rows.nanmean(0).nan_to_num()
        spread = (rows - self.center).square().nanmean(0).sqrt()
        self.spread = torch.where(spread > 0, spread, self.center.abs().clamp_min(1))
        shares = torch.linspace(0, 1, self.knots.shape[1], device=rows.device)
        knots = ((rows - self.center) / self.spread).nanquantile(shares, dim=0)
        self.knots = knots.T.nan_to_num().contiguous()
        self.ready.fill_(True)


def width_of(encoder: nn.Module) -> int:
    if isinstance(encoder, Embedding):
        return encoder.weight.shape[1]
    assert isinstance(encoder, Given)
    return encoder.width


def widths_of(encoders: Sequence[nn.Module], pair: Pair = None) -> list[int]:
    return [width_of(each) for each in (*encoders, *([encoders[pair[0]]] if pair else []))]


def encode(encoders: nn.ModuleList, inputs: Sequence[Input], pair: Pair = None) -> list[Tensor]:
    """Each input's vector, then the product of the pair's.

    Without that product a network learns who clicks and what is clicked, and the prior flattens
    the embeddings before it finds a match. The gain makes up for a product of two small numbers.
    """
    vectors = [encoder(value) for encoder, value in zip(encoders, inputs, strict=True)]
    return [*vectors, PRODUCT_GAIN * vectors[pair[0]] * vectors[pair[1]]] if pair else vectors


class Linear(nn.Module):
    """An affine function of the inputs. One output is a number, and several are a vector."""

    def __init__(self, inputs: Sequence[nn.Module], out: int = 1, pair: Pair = None) -> None:
        super().__init__()
        self.encoders, self.pair = nn.ModuleList(inputs), pair
        self.widths = widths_of(inputs, pair)
        self.affine = nn.Linear(sum(self.widths), out)

    def forward(self, *inputs: Input) -> Tensor:
        # Mapping each input before they broadcast spares most of the work over users x items.
        blocks = self.affine.weight.split(self.widths, dim=1)
        total: Tensor = self.affine.bias
        for vector, block in zip(encode(self.encoders, inputs, self.pair), blocks, strict=True):
            total = total + vector @ block.T
        return total.squeeze(-1)

    def intercept(self) -> Tensor:
        return self.affine.bias.squeeze(-1)

    def slopes(self, *, place: int) -> Tensor:
        """The weights on one input's vector, with a row for each output."""
        return self.affine.weight.split(self.widths, dim=1)[place]

    def alone(self, value: Input, *, place: int) -> Tensor:
        """What one input adds to the intercept."""
        return (self.encoders[place](value) @ self.slopes(place=place).T).squeeze(-1)


class MLP(nn.Module):
    def __init__(
        self,
        inputs: Sequence[nn.Module],
        out: int = 1,
        hidden: int = 64,
        layers: int = 2,
        pair: Pair = None,
    ) -> None:
        super().__init__()
        self.first = Linear(inputs, hidden, pair)
        widths = [hidden] * (layers - 1) + [out]
        self.rest = nn.Sequential(
            *(part for width in widths for part in (nn.SiLU(), nn.Linear(hidden, width)))
        )
        if not pair and sum(type(each) is Given and not each.scalar for each in inputs) > 1:
            self._amplify(inputs)

    @torch.no_grad()
    def _amplify(self, inputs: Sequence[nn.Module]) -> None:
        """Embeddings start short. With no product to carry them, the prior would flatten them
        before weights of the usual size found a match.
        """
        blocks = self.first.affine.weight.split(self.first.widths, dim=1)
        for encoder, block in zip(inputs, blocks, strict=True):
            block *= FIRST_GAIN if type(encoder) is Given and not encoder.scalar else 1
        for layer in self.rest:
            if isinstance(layer, nn.Linear):
                layer.weight *= LATER_GAIN

    def forward(self, *inputs: Input) -> Tensor:
        return self.rest(self.first(*inputs)).squeeze(-1)
