"""Putting inputs together from their fields, with one copy of each profile for all rows."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from causalrec import schema
from causalrec.encode import sources
from causalrec.encode.codecs import NumberCodec
from causalrec.encode.inputs import ColumnField, Field, HistoryField, IdField, Input, Learned
from causalrec.encode.rows import Layout, Layouts
from causalrec.encode.sources import Source
from causalrec.encode.storage import Cursor, Held
from causalrec.encode.values import NO_SLOTS, Array, Bags
from causalrec.schema import Owner

LOGGED = sources.Repeated(Held(np.ones(1, np.float32)))
UNLOGGED = sources.Repeated(Held(np.zeros(1, np.float32)))


class Assembly:
    def __init__(self, learned: Learned, types: Mapping[str, schema.InputType]) -> None:
        self._learned, self._types = learned, types
        self._held: dict[Field, Held] = {}
        self._merged: dict[str, Source] = {}
        self._missing: dict[str, Source] = {}
        self._pairs: dict[frozenset[Owner], Layouts] = {}

    def held(self, field: ColumnField | HistoryField) -> Held:
        if field not in self._held:
            if isinstance(field, HistoryField):
                self._held[field] = Held(field.counts)
            else:
                assert field.profile
                self._held[field] = Held(field.profile.values)
        return self._held[field]

    def profiled(self, field: Field, stages: Array | None = None) -> Source:
        """An owned field as its profile has it, at each row's stage or else at the last."""
        if isinstance(field, IdField):
            return sources.Codes(field.owner)
        if isinstance(field, HistoryField):
            return sources.History(field.owner, self.held(field))
        assert field.profile
        owner = field.profile.owner
        size = self._learned.ids[owner].size
        start = len(field.profile.values) - size if stages is None else Held(stages * size)
        return sources.Lookup(owner, self.held(field), start)

    def assemble(self, of: Input, parts: Sequence[Source]) -> Source:
        """Scalar fields that all come from one profile are laid side by side ahead of time."""
        whole = self._laid_out(of, parts)
        if not of.owner or len(parts) < 2 or not all(map(_is_scalar, of.fields)):
            return whole
        if list(parts) != [self.profiled(field) for field in of.fields]:
            return whole
        if of.name not in self._merged:
            codes = np.arange(self._learned.ids[of.owner].size)
            every = Cursor(range(len(codes)), {of.owner: Held(codes)})
            self._merged[of.name] = sources.Lookup(of.owner, Held(whole.read(every)))
        return self._merged[of.name]

    def missing(self, of: Input) -> Source:
        if of.name not in self._missing:
            blanks = [sources.Repeated(Held(_blank(field))) for field in of.fields]
            source = self._laid_out(of, blanks)
            if isinstance(kind := self._types[of.name], schema.Vector):
                source = sources.Repeated(Held(np.full((1, kind.width), np.nan, np.float32)))
            self._missing[of.name] = source
        return self._missing[of.name]

    def layouts(self, own: Layout, with_other_items: Mapping[str, Source]) -> Layouts:
        """`with_other_items` covers the inputs of `own` that an item's profile takes part in."""
        changes, missing = dict(with_other_items), set()
        for name, each in self._learned.inputs.items():
            if each.purpose == "presence":
                changes[name] = UNLOGGED
            elif each.purpose == "outcome":
                changes[name] = self.missing(each)
                missing.add(name)
            elif each.owner == "item" and name not in changes:
                changes[name] = self._from_profiles(each)
        swapped = Layout({**own.sources, **changes}, own.missing - changes.keys() | missing)
        return Layouts(own, swapped, frozenset(changes))

    def pairs(self, owners: frozenset[Owner]) -> Layouts:
        if owners not in self._pairs:
            found: dict[str, Source] = {}
            missing = set()
            for name, each in self._learned.inputs.items():
                if each.purpose == "presence":
                    found[name] = UNLOGGED
                elif all(field.owner in owners for field in each.fields):
                    found[name] = self._from_profiles(each)
                else:
                    found[name] = self.missing(each)
                    missing.add(name)
            follow_item = {
                name: self._from_profiles(each)
                for name, each in self._learned.inputs.items()
                if {"item"} <= {field.owner for field in each.fields} <= {"item", *owners}
            }
            self._pairs[owners] = self.layouts(Layout(found, frozenset(missing)), follow_item)
        return self._pairs[owners]

    def _from_profiles(self, of: Input) -> Source:
        return self.assemble(of, [self.profiled(field) for field in of.fields])

    def _laid_out(self, of: Input, parts: Sequence[Source]) -> Source:
        kind = self._types[of.name]
        if isinstance(kind, schema.Vector):
            return sources.Vector(tuple(parts), _row(*(codec.mean for codec in of.numbers)))
        if not isinstance(kind, schema.Record) or (len(parts) == 1 and not of.numbers):
            return parts[0]
        offsets = accumulate((sum(field.sizes) for field in of.fields), initial=0)
        return sources.Record(tuple(map(_record_field, of.fields, parts, offsets)))


def _record_field(field: Field, part: Source, offset: int) -> Source:
    if isinstance(field, ColumnField) and isinstance(codec := field.codec, NumberCodec):
        return sources.Standardised(part, offset, _row(codec.mean), _row(codec.std), codec.has_gaps)
    return sources.Slots(part, offset)


def _row(*values: Array) -> Held:
    return Held(np.hstack(values).astype(np.float32))


def _is_scalar(field: Field) -> bool:
    if isinstance(field, ColumnField):
        return field.kind not in ("tags", "vector")
    return isinstance(field, IdField)


def _blank(field: Field) -> Array | Bags:
    if isinstance(field, ColumnField):
        return field.codec.blank()
    return np.zeros(1, np.int64) if isinstance(field, IdField) else NO_SLOTS
