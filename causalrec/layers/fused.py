"""Lookups that train on the CPU without a vector for each row of the batch.

The gradient of a lookup, a bag or an inner product is always a sum of scaled rows. Autograd gives
only the scales, and one loop adds the rows up where the optimiser reads them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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
        self._rows = torch.arange(len(weight))
        self._places = torch.full((len(weight),), -1, dtype=torch.int32)
        self._sums = torch.zeros_like(weight[:0])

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

    def distinct(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Each code once, and where each of the given ones is among those."""
        with self._placed([codes]) as rows:
            return rows.clone(), self._places.index_select(0, codes).long()

    def collect(self) -> tuple[Tensor, Tensor]:
        """The rows and their gradients, which the caller zeroes. No source may have changed."""
        read = [torch.arange(len(self.weight))] if self.whole else [t.codes for t in self.terms]
        with self._placed(read) as rows:
            if len(rows) > len(self._sums):
                room = min(len(self.weight), len(rows) * 9 // 8)
                self._sums = self._sums.new_zeros(room, self.weight.shape[1])
            for term in self.terms:
                arrays = (each.detach().numpy() for each in (self._sums, self._places, *term))
                kernels.add_scaled(*arrays)
        self.terms.clear()
        return rows, self._sums[: len(rows)]

    @contextmanager
    def _placed(self, read: Iterable[Tensor]) -> Iterator[Tensor]:
        """The distinct rows among these codes. Meanwhile `_places` numbers them."""
        count = 0
        for codes in read:
            count = kernels.claim(self._places.numpy(), self._rows.numpy(), count, codes.numpy())
        yield self._rows[:count]
        self._places.index_fill_(0, self._rows[:count], -1)


class Lookup(Tensor):
    """Rows that are gathered only when something other than `dot` or `sqnorm` reads them."""

    table: FusedTable
    codes: Tensor

    @cached_property
    def rows(self) -> Tensor:
        flat = _Gather.apply(self.table.weight, self.table, self.codes.flatten().contiguous())
        return flat.view(*self.codes.shape, -1)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return *self.codes.shape, self.table.weight.shape[1]

    def fused_dot(self, other: Tensor) -> Tensor | None:
        if not (isinstance(other, Lookup) and other._sizes == self._sizes):
            return None  # the kernels check no bounds
        codes = [each.codes.flatten().contiguous() for each in (self, other)]
        tables = self.table.weight, self.table, other.table
        if other is not self:
            return _Dot.apply(*tables, *codes).view(self.codes.shape)
        rows, places = self.table.distinct(codes[0])
        return _Dot.apply(*tables, rows, rows).index_select(0, places).view(self.codes.shape)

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
        return weight.squeeze(1).index_select(0, codes).view(len(codes), weight.shape[1])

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
