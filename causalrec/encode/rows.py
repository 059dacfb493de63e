"""Encoded rows, as training and serving read them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from causalrec.encode.sources import Source
from causalrec.encode.storage import Cursor, Index, Value, select, tensor, to_device
from causalrec.layers.features import Features
from causalrec.schema import Owner


class Rows(ABC):
    """Immutable. Each step only notes what to read; an input is gathered once, when asked for."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._gathered: dict[str, Value] = {}

    def __getitem__(self, name: str) -> Value:
        if name not in self._gathered:
            self._gathered[name] = self._gather(name)
        return self._gathered[name]

    @property
    def users(self) -> Tensor | None:
        return self._codes("user")

    @property
    def items(self) -> Tensor | None:
        return self._codes("item")

    def take(self, index: Index) -> Rows:
        """The rows under a slice or a boolean mask, or at positions from 0."""
        if isinstance(index, Tensor):
            index = index.to(self.device)
            index = index.nonzero().squeeze(-1) if index.dtype == torch.bool else index.long()
        return self._take(index)

    def with_items(self, codes: Tensor) -> Rows:
        """The same rows with other items, as pairs that are not in the log."""
        self._check_length("the items", codes)
        return self._with_items(codes.to(self.device, torch.int64))

    def with_values(self, values: Mapping[str, Value]) -> Rows:
        for name, value in values.items():
            self._check_length(name, value.slots if isinstance(value, Features) else value)
        return self._with_values({name: to_device(v, self.device) for name, v in values.items()})

    @staticmethod
    def concat(parts: Iterable[Rows]) -> Rows:
        """The rows of each in turn. It has an input if every part has."""
        first, *others = parts
        if not others:
            return first
        return _Chain((first, *(other.to(first.device) for other in others)))

    def to(self, device: torch.device | str) -> Rows:
        device = torch.empty(0, device=device).device  # "cuda" becomes "cuda:0"
        return self if device == self.device else self._to(device)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the input holds data, as opposed to being filled with missing."""

    @abstractmethod
    def _gather(self, name: str) -> Value: ...

    @abstractmethod
    def _codes(self, owner: Owner) -> Tensor | None: ...

    @abstractmethod
    def _take(self, index: Index) -> Rows: ...

    @abstractmethod
    def _with_items(self, codes: Tensor) -> Rows: ...

    @abstractmethod
    def _with_values(self, values: Mapping[str, Value]) -> Rows: ...

    @abstractmethod
    def _to(self, device: torch.device) -> Rows: ...

    def _check_length(self, name: str, values: Tensor) -> None:
        if values.shape[:1] != (len(self),):
            raise ValueError(f"{len(self)} rows cannot take {name} of shape {tuple(values.shape)}")


@dataclass(frozen=True)
class Layout:
    """Each input's source. `missing` names the sources that only stand in for absent data."""

    sources: Mapping[str, Source]
    missing: frozenset[str] = frozenset()


class SourcedRows(Rows):
    """Rows of one table, or pairs of codes. `values` overrule their sources."""

    def __init__(
        self,
        cursor: Cursor,
        layouts: Layouts,
        values: Mapping[str, Value] | None = None,
    ) -> None:
        super().__init__(cursor.device)
        self._cursor, self._layouts, self._values = cursor, layouts, values or {}
        self._layout = layouts.own if cursor.other_items is None else layouts.swapped

    def __len__(self) -> int:
        return len(self._cursor)

    def has(self, name: str) -> bool:
        layout = self._layout
        return name in self._values or (name in layout.sources and name not in layout.missing)

    def _gather(self, name: str) -> Value:
        if name in self._values:
            return self._values[name]
        if name not in self._layout.sources:
            raise KeyError(f"{name} was not encoded for these rows")
        return self._layout.sources[name].read(self._cursor)

    def _codes(self, owner: Owner) -> Tensor | None:
        return self._cursor.codes(owner) if self._cursor.has(owner) else None

    def _take(self, index: Index) -> Rows:
        values = {name: select(value, index) for name, value in self._values.items()}
        return SourcedRows(self._cursor.take(index), self._layouts, values)

    def _with_items(self, codes: Tensor) -> Rows:
        changed = self._layouts.changed
        values = {name: value for name, value in self._values.items() if name not in changed}
        return SourcedRows(replace(self._cursor, other_items=codes), self._layouts, values)

    def _with_values(self, values: Mapping[str, Value]) -> Rows:
        return SourcedRows(self._cursor, self._layouts, {**self._values, **values})

    def _to(self, device: torch.device) -> Rows:
        values = {name: to_device(value, device) for name, value in self._values.items()}
        return SourcedRows(self._cursor.to(device), self._layouts, values)


@dataclass(frozen=True)
class Layouts:
    """The layout of rows with their own items and with others, and the inputs that differ."""

    own: Layout
    swapped: Layout
    changed: frozenset[str]


class _Chain(Rows):
    """Parts laid end to end, then read in `order` if there is one. `order` is a permutation."""

    def __init__(self, parts: Sequence[Rows], order: Tensor | None = None) -> None:
        super().__init__(parts[0].device)
        self._parts, self._order = parts, order
        self._starts = [0, *accumulate(map(len, parts))]
        self._joined_codes: dict[Owner, Tensor | None] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def has(self, name: str) -> bool:
        return all(part.has(name) for part in self._parts)

    def _gather(self, name: str) -> Value:
        return self._join([part[name] for part in self._parts])

    def _codes(self, owner: Owner) -> Tensor | None:
        if owner not in self._joined_codes:
            codes = [found for part in self._parts if (found := part._codes(owner)) is not None]
            complete = len(codes) == len(self._parts)
            self._joined_codes[owner] = tensor(self._join(codes)) if complete else None
        return self._joined_codes[owner]

    def _take(self, index: Index) -> Rows:
        if isinstance(index, slice):
            index = torch.arange(*index.indices(len(self)), device=self.device)
        places = index if self._order is None else self._order[index]
        homes = torch.bucketize(places, places.new_tensor(self._starts[1:-1]), right=True)
        by_home = homes.argsort(stable=True)
        groups = places[by_home].split(homes.bincount(minlength=len(self._parts)).tolist())
        parts = zip(self._parts, groups, self._starts, strict=False)
        return _Chain([part._take(rows - start) for part, rows, start in parts], _inverse(by_home))

    def _with_items(self, codes: Tensor) -> Rows:
        return self._each(lambda part, rows: part._with_items(codes[rows]))

    def _with_values(self, values: Mapping[str, Value]) -> Rows:
        return self._each(
            lambda part, rows: part._with_values({k: select(v, rows) for k, v in values.items()})
        )

    def _to(self, device: torch.device) -> Rows:
        order = None if self._order is None else self._order.to(device)
        return _Chain([part._to(device) for part in self._parts], order)

    def _each(self, change: Callable[[Rows, Index], Rows]) -> Rows:
        """Changes each part, given where its rows lie in the chain."""
        places = None if self._order is None else _inverse(self._order)
        spans = map(slice, self._starts, self._starts[1:])
        parts = [
            change(part, span if places is None else places[span])
            for part, span in zip(self._parts, spans, strict=True)
        ]
        return _Chain(parts, self._order)

    def _join(self, values: Sequence[Value]) -> Value:
        joined: Value
        if isinstance(values[0], Features):
            slots, weights = zip(*values, strict=True)
            joined = Features(_padded_together(slots), _padded_together(weights))
        else:
            joined = torch.cat([tensor(value) for value in values])
        return joined if self._order is None else select(joined, self._order)


def _inverse(permutation: Tensor) -> Tensor:
    places = torch.arange(len(permutation), device=permutation.device)
    return torch.empty_like(permutation).scatter_(0, permutation, places)


def _padded_together(parts: Sequence[Tensor]) -> Tensor:
    width = max(part.shape[-1] for part in parts)
    return torch.cat([functional.pad(part, (0, width - part.shape[-1])) for part in parts])
