"""Which codes of two encoders stand for the same id, category or level."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from causalrec import schema
from causalrec.encode.codecs import NumberCodec
from causalrec.encode.inputs import Field, HistoryField, IdField, Learned
from causalrec.encode.values import Array, Words


@dataclass(frozen=True, eq=False)
class Match:
    """`sources[code]` is the earlier code of the same value, or 0 where the value is new."""

    sources: Array
    earlier_size: int
    drops_values: bool = False

    @staticmethod
    def of_labels(earlier: pa.Array, later: pa.Array) -> "Match":
        sources = np.append(0, Words(np.arange(len(later)), later).codes_in(earlier))
        return Match(sources, len(earlier) + 1, bool(np.count_nonzero(sources) < len(earlier)))

    @staticmethod
    def of_levels(earlier: Array, later: Array) -> "Match":
        """A number is looked up by its nearest level, so none is new."""
        nearest = np.searchsorted((earlier[1:] + earlier[:-1]) / 2, later)
        return Match(np.append(0, nearest + 1), len(earlier) + 1)

    @staticmethod
    def unchanged(size: int) -> "Match":
        return Match(np.arange(size), size)

    @property
    def is_unchanged(self) -> bool:
        return np.array_equal(self.sources, np.arange(self.earlier_size))

    @property
    def added(self) -> Array:
        return (self.sources == 0) & (np.arange(len(self.sources)) > 0)

    @property
    def targets(self) -> Array:
        """The later code of each earlier one."""
        targets = np.zeros(self.earlier_size, np.int64)
        kept = np.flatnonzero(self.sources)
        targets[self.sources[kept]] = kept
        return targets


def matches(name: str, earlier: Learned, later: Learned) -> list[Match] | None:
    """One for each vocabulary of the input, or None if it is no longer made of the same ones."""
    old, new = earlier.inputs[name], later.inputs[name]
    before, after = old.type, new.type
    if isinstance(before, schema.Number) and isinstance(after, schema.Number):
        return [Match.of_levels(np.array(before.levels), np.array(after.levels))]
    if list(map(_form, old.fields)) != list(map(_form, new.fields)):
        return None
    found: list[Match] = []
    for was, now in zip(old.fields, new.fields, strict=True):
        labels = _labels(was, earlier), _labels(now, later)
        if labels[0] is None or labels[1] is None:
            found += map(Match.unchanged, now.sizes)
        else:
            found.append(Match.of_labels(*labels))
    return found


def _form(field: Field) -> object:
    if isinstance(field, HistoryField):
        return "history", _form(field.event)
    if isinstance(field, IdField):
        return field.owner
    return field.expr, field.kind, len(field.sizes)


def _labels(field: Field, learned: Learned) -> pa.Array | None:
    if isinstance(field, HistoryField):
        return _labels(field.event, learned)
    if isinstance(field, IdField):
        return learned.ids[field.owner].texts
    return None if isinstance(field.codec, NumberCodec) else field.codec.labels
