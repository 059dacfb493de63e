"""Stand-ins for the few layers and torch calls that ONNX has no form for."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from causalrec.layers import Compiled, Embedding, Interactions, ItemRegression


def portable(model: Compiled) -> Compiled:
    """A copy on the CPU that gives the same scores."""
    model = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Embedding):
            # ONNX has embedding_bag only as a loop over the rows.
            layer.sparse, layer.twice_differentiable = False, True
        elif isinstance(layer, ItemRegression):
            model.set_submodule(name, _PairRegression(layer))
    return model


class PortableCalls(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        is_replaced = func in _REPLACEMENTS and not kwargs
        return _REPLACEMENTS[func](*args) if is_replaced else func(*args, **kwargs or {})


def _searchsorted(ordered: Tensor, values: Tensor) -> Tensor:
    """A binary search with its steps written out. NaN comes last, as it does in torch."""
    count = ordered.shape[0]
    places = torch.zeros_like(values, dtype=torch.long)
    for power in reversed(range(count.bit_length())):
        ahead = (places + 2**power).clamp_max(count)
        places = torch.where(ordered[ahead - 1] >= values, places, ahead)
    return places


def _squeeze(values: Tensor, *axes: int) -> Tensor:
    """Torch passes over an axis that is longer than 1, where ONNX fails."""
    if len(axes) == 1 and isinstance(axes[0], int) and values.ndim and values.shape[axes[0]] != 1:
        return values
    return values.squeeze(*axes)


def _einsum(equation: str, *operands: Any) -> Tensor:
    """In ONNX, each leading `...` must stand for the same number of axes."""
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    if len(terms) != len(operands) or not all(term.startswith("...") for term in terms):
        return torch.einsum(equation, *operands)
    spans = [each.ndim - len(term[3:]) for term, each in zip(terms, operands, strict=True)]
    padded = (each[(None,) * (max(spans) - n)] for n, each in zip(spans, operands, strict=True))
    return torch.einsum(equation, *padded)


_REPLACEMENTS: dict[object, Callable[..., Tensor]] = {
    torch.searchsorted: _searchsorted,
    torch.bucketize: lambda values, edges: _searchsorted(edges, values),
    torch.einsum: _einsum,
    Tensor.squeeze: _squeeze,
    Tensor.take: lambda values, places: values.flatten()[places],
}


class _PairRegression(nn.Module):
    """`ItemRegression` on rows padded to the batch's longest, in place of its ragged ones."""

    def __init__(self, layer: ItemRegression) -> None:
        super().__init__()
        self.layer = layer
        log = Interactions(layer.pairs, layer.n_users, layer.n_items)
        self.starts, self.lengths = log.starts, log.starts.diff()
        self.met = nn.functional.pad(log.items, (0, 1))
        self.pairs = nn.functional.pad(layer.pairs, (0, 1), value=-1)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        layer = self.layer
        user, item = users.unsqueeze(-1), items.unsqueeze(-1)
        if len(layer.neighbours):
            keys = user * layer.n_items + layer.neighbours[items]
            was_met = self.pairs[_searchsorted(self.pairs[:-1], keys)] == keys
            weights = layer.weights[items]
        else:
            longest = nn.functional.pad(self.lengths[users], (0, 1), value=1).max()
            steps = torch.arange(longest.item())
            was_met = steps < self.lengths[user]
            met = self.met[torch.where(was_met, self.starts[user] + steps, -1)]
            weights = layer.weights.flatten()[met * layer.n_items + item]
        scores = (weights * was_met).sum(-1)
        return torch.where(users == 0, layer.cold[items], scores) * layer.scale[items]
