"""Encoded values as tensors, and the rows that a batch reads from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalrec.encode.values import Bags, Encoded
from causalrec.layers.features import Features
from causalrec.schema import Owner

Value = Tensor | Features
Index = Tensor | slice

CPU = torch.device("cpu")


class _Ragged(NamedTuple):
    """`Bags` with one more slot at the end, which pads every short row."""

    starts: Tensor
    lengths: Tensor
    slots: Tensor
    weights: Tensor
    columns: Tensor


class Held:
    """Values that are copied to a device the first time that they are read there."""

    def __init__(self, values: Encoded | Value) -> None:
        self._original = _as_tensors(values)
        self._copies: dict[torch.device, Value | _Ragged] = {}

    def read(self, index: Index, device: torch.device) -> Value:
        if (values := self._copies.get(device)) is None:
            values = self._copies[device] = _moved(self._original, device)
        if not isinstance(values, _Ragged):
            return select(values, index)
        inside = values.columns < _select(values.lengths, index).unsqueeze(-1)
        places = _select(values.starts, index).unsqueeze(-1) + values.columns
        places = torch.where(inside, places, len(values.slots) - 1)
        return Features(values.slots.take(places), values.weights.take(places))


@dataclass(frozen=True, eq=False)
class Cursor:
    """Which of a table's rows are meant, and which other items have been put in them."""

    rows: Tensor | range
    ids: Mapping[Owner, Held]
    device: torch.device = CPU
    other_items: Tensor | None = None
    _codes: dict[Owner, Tensor] = field(default_factory=dict, repr=False)
    """The rows' own codes, as far as they have been gathered."""

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, held: Held) -> Value:
        rows = self.rows
        index = slice(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        return held.read(index, self.device)

    def has(self, owner: Owner) -> bool:
        return owner in self.ids or (owner == "item" and self.other_items is not None)

    def codes(self, owner: Owner) -> Tensor:
        if owner == "item" and self.other_items is not None:
            return self.other_items
        if owner not in self._codes:
            self._codes[owner] = tensor(self.read(self.ids[owner]))
        return self._codes[owner]

    def as_logged(self) -> Cursor:
        return self if self.other_items is None else replace(self, other_items=None)

    def take(self, index: Index) -> Cursor:
        rows = self.rows
        if isinstance(rows, Tensor):
            rows = _select(rows, index)
        elif isinstance(index, slice):
            rows = rows[index]
        elif (rows.start, rows.step) == (0, 1):
            rows = index
        else:
            rows = rows.start + rows.step * index
        items = None if self.other_items is None else _select(self.other_items, index)
        codes = {owner: _select(each, index) for owner, each in self._codes.items()}
        return Cursor(rows, self.ids, self.device, items, codes)

    def to(self, device: torch.device) -> Cursor:
        rows = self.rows.to(device) if isinstance(self.rows, Tensor) else self.rows
        items = None if self.other_items is None else self.other_items.to(device)
        return Cursor(rows, self.ids, device, items)


def tensor(value: Value) -> Tensor:
    assert isinstance(value, Tensor)
    return value


def select(value: Value, index: Index) -> Value:
    if isinstance(value, Features):
        return Features(_select(value.slots, index), _select(value.weights, index))
    return _select(value, index)


def to_device(value: Value, device: torch.device) -> Value:
    if isinstance(value, Features):
        return Features(value.slots.to(device), value.weights.to(device))
    return value.to(device)


def _select(values: Tensor, index: Index) -> Tensor:
    return values[index] if isinstance(index, slice) else values.index_select(0, index)


def _as_tensors(values: Encoded | Value) -> Value | _Ragged:
    if isinstance(values, Bags):
        columns = np.arange(values.lengths.max(initial=1))
        padded = (np.pad(part, (0, 1)) for part in (values.slots, values.weights))
        return _Ragged(*map(_from_numpy, (values.starts, values.lengths, *padded, columns)))
    return _from_numpy(values) if isinstance(values, np.ndarray) else values


def _from_numpy(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))


def _moved(values: Value | _Ragged, device: torch.device) -> Value | _Ragged:
    if isinstance(values, _Ragged):
        return _Ragged(*(part.to(device) for part in values))
    return to_device(values, device)
