"""Lookups that train on the CPU without a vector for each row of the batch.

The gradient of a lookup, a bag or an inner product is always a sum of scaled rows. Autograd gives
only the scales, and one loop adds the rows up where the optimiser reads them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from causalrec.layers import row_kernels as kernels
from causalrec.layers.features import Features
from causalrec.layers.threads import in_parts


class Term(NamedTuple):
    """Row `codes[n]` of the gradient gains `scales[n] * source[origins[n]]`."""

    codes: Tensor
    scales: Tensor
    source: Tensor
    origins: Tensor


class FusedTable:
    """Reads a table and gathers its gradient: in every row if `whole`, or else in those read."""

    def __init__(self, weight: Tensor, *, whole: bool) -> None:
        self.weight, self.whole = weight, whole
        self.terms: list[Term] = []
        self._rows = torch.arange(len(weight) + 1)
        self._places = torch.arange(len(weight), dtype=torch.int32)
        self._sums = torch.zeros_like(weight if whole else weight[:0])
        if not whole:
            self._places.fill_(-1)

    def read(self, value: Tensor | Features) -> Tensor:
        if isinstance(value, Features):
            slots, weights = (each.flatten(0, -2).contiguous() for each in value)
            summed = _Bag.apply(self.weight, self, slots, weights)
            return summed.unflatten(0, value.slots.shape[:-1])
        lookup = torch.empty(0).as_subclass(Lookup)
        lookup.table, lookup.codes = self, value
        return lookup if self.weight.shape[1] > 1 else lookup.rows

    def add(self, rows: Tensor, gradients: Tensor) -> None:
        everyone = torch.arange(len(rows))
        self.terms.append(Term(rows, torch.ones(len(rows)), gradients.contiguous(), everyone))

    def collect(self) -> tuple[Tensor, Tensor]:
        """The rows and their gradients, which the caller zeroes. No source may have changed."""
        terms = [[each.detach().numpy() for each in term] for term in self.terms]
        places, count = self._places.numpy(), len(self.weight) if self.whole else 0
        for codes, *_ in () if self.whole else terms:
            count = kernels.claim(places, self._rows.numpy(), count, codes)
        if count > len(self._sums):
            self._sums = self._sums.new_zeros(count + count // 8, self.weight.shape[1])
        for term in terms:
            kernels.add_scaled(self._sums.numpy(), places, *term)
        self.terms.clear()
        if not self.whole:
            places[self._rows[:count].numpy()] = -1
        return self._rows[:count], self._sums[:count]


class Lookup(Tensor):
    """Rows that are gathered only when something other than `dot` or `sqnorm` reads them."""

    table: FusedTable
    codes: Tensor

    @cached_property
    def rows(self) -> Tensor:
        flat = _Gather.apply(self.table.weight, self.table, self.codes.flatten().contiguous())
        return flat.view(*self.codes.shape, -1)

    def fused_dot(self, other: Tensor) -> Tensor | None:
        if not (isinstance(other, Lookup) and other.codes.shape == self.codes.shape):
            return None
        codes = [each.codes.flatten().contiguous() for each in (self, other)]
        if other is self and self.table.whole:
            flat = _Square.apply(self.table.weight, self.table, codes[0])
        else:
            flat = _Dot.apply(self.table.weight, self.table, other.table, *codes)
        return flat.view(self.codes.shape)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = pytree.tree_map_only(Lookup, lambda each: each.rows, (args, kwargs or {}))
        return function(*args, **kwargs)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weight: Tensor, table: FusedTable, codes: Tensor) -> Tensor:
        context.read = table, codes
        if weight.shape[1] == 1:
            return weight.view(-1).index_select(0, codes).unsqueeze(1)  # several times quicker
        return weight.index_select(0, codes)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, ...]:
        table, codes = context.read
        table.add(codes, gradients[0])
        return (None,) * 3


class _Bag(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, weight: Tensor, table: FusedTable, slots: Tensor, weights: Tensor
    ) -> Tensor:
        context.read = table, slots, weights
        out = weight.new_zeros(len(slots), weight.shape[1])
        in_parts(kernels.bags, (out, slots, weights), weight)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, ...]:
        table, slots, weights = context.read
        origins = torch.arange(len(slots)).unsqueeze(1).expand_as(slots).contiguous()
        source = gradients[0].contiguous()
        table.terms.append(Term(slots.view(-1), weights.view(-1), source, origins.view(-1)))
        return (None,) * 4


class _Dot(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, _: Tensor, left: FusedTable, right: FusedTable, lefts: Tensor, rights: Tensor
    ) -> Tensor:
        context.read = left, right, lefts, rights
        out = torch.empty(len(lefts))
        in_parts(kernels.dots, (out, lefts, rights), left.weight, right.weight)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, ...]:
        left, right, lefts, rights = context.read
        scales = gradients[0].contiguous()
        left.terms.append(Term(lefts, scales, right.weight, rights))
        right.terms.append(Term(rights, scales, left.weight, lefts))
        return (None,) * 5


class _Square(torch.autograd.Function):
    """Squared lengths, taken once for each row of a table that is smaller than the batch."""

    @staticmethod
    def forward(context: Any, weight: Tensor, table: FusedTable, codes: Tensor) -> Tensor:
        context.read = table, codes
        return torch.linalg.vector_norm(weight, dim=1).square_().index_select(0, codes)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, ...]:
        table, codes = context.read
        rows = torch.arange(len(table.weight))
        scales = torch.zeros(len(rows)).index_add_(0, codes, gradients[0], alpha=2)
        table.terms.append(Term(rows, scales, table.weight, rows))
        return (None,) * 3
