"""Where a batch gets an input's values from. Nothing is gathered until it is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from causalrec.encode.storage import Cursor, Held, Value, tensor
from causalrec.layers.features import Features
from causalrec.schema import Owner

_ROUNDING = 1e-4
"""What may be left of a count of tags after its only event is subtracted."""


class Source(Protocol):
    def read(self, at: Cursor) -> Value: ...


@dataclass(frozen=True)
class Stored:
    """A value for each row of the table."""

    values: Held

    def read(self, at: Cursor) -> Value:
        return at.read(self.values)


@dataclass(frozen=True)
class Repeated:
    """The one value that `values` holds, on every row."""

    values: Held

    def read(self, at: Cursor) -> Value:
        first = torch.zeros(len(at), dtype=torch.int64, device=at.device)
        return self.values.read(first, at.device)


@dataclass(frozen=True)
class Codes:
    owner: Owner

    def read(self, at: Cursor) -> Value:
        return at.codes(self.owner)


@dataclass(frozen=True)
class Lookup:
    """A profile's value for the row's user or item, in the stage that starts at `start`."""

    owner: Owner
    values: Held
    start: Held | int = 0

    def read(self, at: Cursor) -> Value:
        places = at.codes(self.owner)
        if isinstance(self.start, Held):
            places = places + tensor(at.read(self.start))
        elif self.start:
            places = places + self.start
        return self.values.read(places, at.device)


@dataclass(frozen=True)
class History:
    """Counts as shares. `own` is each row's event, which is left out where `counted` holds."""

    owner: Owner
    counts: Held
    own: Source | None = None
    counted: Held | None = None

    def read(self, at: Cursor) -> Value:
        slots, counts = self.counts.read(at.codes(self.owner), at.device)
        if self.own is not None:
            own = self._own_event(self.own, at)
            for slot, weight in zip(own.slots.split(1, -1), own.weights.split(1, -1), strict=True):
                counts = torch.where(slots == slot, counts - weight, counts)
            gone = counts <= _ROUNDING
            slots, counts = slots.masked_fill_(gone, 0), counts.masked_fill_(gone, 0)
        return Features(slots, counts / counts.sum(-1, keepdim=True).clamp_min(_ROUNDING))

    def _own_event(self, own: Source, at: Cursor) -> Features:
        logged = at.as_logged()
        slots, weights = _as_features(own.read(logged))
        # Another item's history never held this event.
        counted = at.codes(self.owner) == logged.codes(self.owner)
        if self.counted is not None:
            counted = counted & tensor(at.read(self.counted))
        return Features(slots, weights * counted.unsqueeze(-1))


@dataclass(frozen=True)
class Slots:
    """Codes or bags, as a record's field that starts at `offset`."""

    source: Source
    offset: int

    def read(self, at: Cursor) -> Value:
        slots, weights = _as_features(self.source.read(at))
        return Features(slots + self.offset, weights)


@dataclass(frozen=True)
class Standardised:
    """Numbers as a record's fields, followed by one that marks a gap if `flags_gaps`."""

    source: Source
    offset: int
    mean: Held
    std: Held
    flags_gaps: bool

    def read(self, at: Cursor) -> Value:
        numbers = _as_columns(tensor(self.source.read(at)))
        weights = ((numbers - _whole(self.mean, at)) / _whole(self.std, at)).nan_to_num(0)
        if self.flags_gaps:
            weights = torch.cat([weights, numbers.isnan().any(-1, keepdim=True).float()], -1)
        slots = torch.arange(self.offset, self.offset + weights.shape[-1], device=at.device)
        return Features(slots.expand_as(weights), weights)


@dataclass(frozen=True)
class Record:
    fields: tuple[Source, ...]

    def read(self, at: Cursor) -> Value:
        slots, weights = zip(*(field.read(at) for field in self.fields), strict=True)
        return Features(torch.cat(slots, -1), torch.cat(weights, -1))


@dataclass(frozen=True)
class Vector:
    """Training saw no gaps here, so a later one takes the training mean."""

    fields: tuple[Source, ...]
    mean: Held

    def read(self, at: Cursor) -> Value:
        numbers = torch.cat([_as_columns(tensor(field.read(at))) for field in self.fields], -1)
        return torch.where(numbers.isnan(), _whole(self.mean, at), numbers)


def _as_features(value: Value) -> Features:
    if isinstance(value, Features):
        return value
    return Features(value.unsqueeze(-1), torch.ones_like(value, dtype=torch.float32).unsqueeze(-1))


def _as_columns(numbers: Tensor) -> Tensor:
    return numbers.unsqueeze(-1) if numbers.dim() == 1 else numbers


def _whole(held: Held, at: Cursor) -> Tensor:
    return tensor(held.read(slice(None), at.device))
