"""Encoding one table with what was learned."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from causalrec.diagnostics import DataError
from causalrec.encode import sources
from causalrec.encode.assembly import LOGGED, Assembly
from causalrec.encode.calls import Needs
from causalrec.encode.checks import (
    MissingColumnError,
    checked,
    is_blank,
    lacking,
    missing_id,
    require,
)
from causalrec.encode.codecs import NumberCodec
from causalrec.encode.expressions import Evaluator
from causalrec.encode.frame import Frame
from causalrec.encode.history import within
from causalrec.encode.inputs import ColumnField, Field, HistoryField, IdField, Input, Profile
from causalrec.encode.rows import Layout, Rows, SourcedRows
from causalrec.encode.sources import Source
from causalrec.encode.storage import Cursor, Held
from causalrec.encode.surprises import first_difference, new_values
from causalrec.encode.values import Array, Encoded, Raw, gaps, pick, same
from causalrec.syntax import show
from causalrec.tables.times import on_scale_of


@dataclass(frozen=True, eq=False)
class Reading:
    """`events` says that the frame's rows are events of the log."""

    evaluator: Evaluator
    assembly: Assembly
    frame: Frame
    events: bool

    def rows(self, required: Iterable[Input], optional: Iterable[Input]) -> Rows:
        found: dict[str, Source] = {}
        with_other_items: dict[str, Source] = {}
        missing = set()
        wanted = dict.fromkeys(required, True) | dict.fromkeys(optional, False)
        for each, is_required in wanted.items():
            try:
                if not is_required:
                    self._require_filled(each)
                parts = [self._source(each, field) for field in each.fields]
            except MissingColumnError:
                if is_required:
                    raise
                found[each.name] = self.assembly.missing(each)
                missing.add(each.name)
                if each.owner == "item":  # the row's time still says which stage it is in
                    parts = [self._profiled(field) for field in each.fields]
                    with_other_items[each.name] = self.assembly.assemble(each, parts)
                continue
            found[each.name] = self.assembly.assemble(each, parts) if parts else LOGGED
            if any(field.owner == "item" for field in each.fields):
                parts = list(map(self._for_other_items, each.fields, parts))
                with_other_items[each.name] = self.assembly.assemble(each, parts)
        layouts = self.assembly.layouts(Layout(found, frozenset(missing)), with_other_items)
        ids = {owner: Held(codes) for owner, codes in self.frame.codes.items()}
        return SourcedRows(Cursor(range(self.frame.length), ids), layouts)

    def surprises(self, of: Input) -> Iterator[Array]:
        """Rows from which the input would have been learned otherwise."""
        is_declared = any(isinstance(field, IdField) for field in of.fields)
        for field in (each for each in of.fields if isinstance(each, ColumnField)):
            needs = self.evaluator.calls.needs(field.expr)
            if field.profile and not self._has_own_values(field, needs):
                continue
            raw = self._raw(of, field)
            yield from new_values(field.codec, raw, encoded := field.codec.encode(raw))
            if field.profile and not is_declared:  # it only seemed to follow from the id
                yield first_difference(encoded, self._in_profile(field.profile))

    def _source(self, of: Input, field: Field) -> Source:
        if isinstance(field, ColumnField):
            return self._column(of, field)
        self._require(of, Needs(ids=frozenset([field.owner])))
        if isinstance(field, IdField) or not self.events:
            return self.assembly.profiled(field)
        return self._history_without_own_event(of, field)

    def _for_other_items(self, field: Field, part: Source) -> Source:
        is_read_from_rows = field.owner == "item" and isinstance(part, sources.Stored)
        return self._profiled(field) if is_read_from_rows else part

    def _column(self, of: Input, field: ColumnField) -> Source:
        needs = self.evaluator.calls.needs(field.expr)
        if (profile := field.profile) is None:
            self._require(of, needs)
            return sources.Stored(Held(self._encoded(of, field)))
        has_id = profile.owner in self.frame.codes
        if self._has_own_values(field, needs):
            values = self._encoded(of, field)
            if not has_id or not same(values, self._in_profile(profile)):
                return sources.Stored(Held(values))
        elif not has_id:
            self._require(of, replace(needs, columns=()))
            absent = lacking(self.evaluator, needs, self.frame) or [show(field.expr)]
            raise missing_id(self.evaluator, profile.owner, self.frame, of.name, absent[0])
        return self._profiled(field)

    def _has_own_values(self, field: ColumnField, needs: Needs) -> bool:
        has_columns = any(map(self.frame.holds, needs.columns)) and not field.pinned
        return has_columns and not lacking(self.evaluator, needs, self.frame)

    def _encoded(self, of: Input, field: ColumnField) -> Encoded:
        return field.codec.encode(self._raw(of, field))

    def _raw(self, of: Input, field: ColumnField) -> Raw:
        raw = checked(self.evaluator, field.expr, field.kind, self.frame, of.purpose)
        if field.kind == "vector" and not gaps(raw).all():
            width, learned = np.shape(cast(Array, raw))[1], cast(NumberCodec, field.codec).width
            if width != learned:
                message = f"{show(field.expr)} holds {width} numbers a row in {self.frame.name}"
                raise DataError(f"{message}, but held {learned} in training")
        if field.kind == "time":
            raw = on_scale_of(float(cast(NumberCodec, field.codec).mean), cast(Array, raw))
        return raw

    def _history_without_own_event(self, of: Input, field: HistoryField) -> Source:
        counted = None
        if period := field.period:
            self._require(of, Needs((period.column,)))
            times = cast(Array, self.frame.read(period.column, "time"))
            counted = Held(within(period, self.frame.codes[field.owner], times))
        own = self._source(of, field.event)
        return sources.History(field.owner, self.assembly.held(field), own, counted)

    def _profiled(self, field: Field) -> Source:
        staging = (
            field.profile.staging if isinstance(field, ColumnField) and field.profile else None
        )
        return self.assembly.profiled(field, self.evaluator.stages(staging, self.frame))

    def _in_profile(self, profile: Profile) -> Encoded:
        size = self.evaluator.ids[profile.owner].size
        stages = self.evaluator.stages(profile.staging, self.frame)
        starts = len(profile.values) - size if stages is None else stages * size
        return pick(profile.values, starts + self.frame.codes[profile.owner])

    def _require_filled(self, of: Input) -> None:
        """Gaps are refused in outcomes and propensities, so a column of them counts as absent."""
        exprs = (field.expr for field in of.fields if isinstance(field, ColumnField))
        needs = map(self.evaluator.calls.needs, exprs)
        if of.purpose != "feature" and any(is_blank(each, self.frame) for each in needs):
            raise MissingColumnError(f"{of.name} is empty throughout {self.frame.name}")

    def _require(self, of: Input, needs: Needs) -> None:
        require(self.evaluator, needs, self.frame, of.name)
