"""Learning one column of a node: its type, its codes, and whom it follows from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalrec.diagnostics import DataError
from causalrec.encode import history
from causalrec.encode.calls import Needs, column_name, is_call, is_position
from causalrec.encode.checks import checked, is_blank, lacking, require
from causalrec.encode.codecs import CategoryCodec, Codec, Sample, learn_codec
from causalrec.encode.expressions import Evaluator, logged_times
from causalrec.encode.frame import Frame
from causalrec.encode.inputs import ColumnField, Field, HistoryField, IdField, Profile, Purpose
from causalrec.encode.joins import Joined
from causalrec.encode.profiles import Sightings, constant_within, last_values
from causalrec.encode.values import Array, Encoded, Kind, Raw, gaps, pick, take
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.syntax.tree import Call, Expr
from causalrec.tables.cells import folded


class _Listing(NamedTuple):
    """Values computed once for each user or item, and the profile rows they belong to."""

    places: Array
    sample: Sample


@dataclass(frozen=True, eq=False)
class FieldLearner:
    evaluator: Evaluator
    log: Frame
    random: Sequence[Frame]
    joined: Joined

    def id_field(self, owner: Owner) -> IdField:
        return IdField(owner, self.evaluator.ids[owner].size)

    def learn(self, name: str, purpose: Purpose, expr: Expr, owner: Owner | None = None) -> Field:
        """`owner` is given for a feature of the user or of the item."""
        needs = self.evaluator.calls.needs(expr, learning=True)
        if owner and needs.ids - {owner}:
            message = f"{show(expr)} does not follow from the {owner}, so it cannot be its feature"
            raise self.evaluator.calls.refuse(expr, message, "give it an observed node of its own")
        require(self.evaluator, needs, self.log, name)
        if isinstance(expr, Call) and expr.function == "history":
            return self._history(name, expr)
        return self._column(name, purpose, expr, owner)

    def joined_feature(self, name: str, column: str, owner: Owner) -> ColumnField:
        pinned = folded(column) in self.joined.disputed
        return self._column(name, "feature", tree.Text(column), owner, pinned)

    def _column(
        self, name: str, purpose: Purpose, expr: Expr, owner: Owner | None, pinned: bool = False
    ) -> ColumnField:
        needs = self.evaluator.calls.needs(expr)
        may_be_owned = purpose == "feature" and not any(map(is_position, tree.walk(expr)))
        if may_be_owned and not owner:
            owner = self._owner_by_origin(needs)
        catalogue = self._catalogue(needs, owner) if owner else None
        frames = [
            frame
            for frame in (*self.random, self.log)  # the log comes last, so its values are kept
            if not pinned
            and not lacking(self.evaluator, needs, frame)
            and (purpose == "feature" or frame is self.log or not is_blank(needs, frame))
            and (catalogue is None or any(map(frame.holds, needs.columns)))
        ]
        typical = self.log if self.log in frames or catalogue is None else catalogue
        kind = "number" if purpose == "propensity" else self.evaluator.kind(expr, typical)
        seen = {frame: checked(self.evaluator, expr, kind, frame, purpose) for frame in frames}
        samples = [
            Sample(raw, np.ones(frame.length, np.int8) if frame.events is None else frame.events)
            for frame, raw in seen.items()
        ]
        listing = self._listing(expr, kind, catalogue, seen) if catalogue else None
        codec = self._codec(name, expr, kind, samples + ([listing.sample] if listing else []))
        if may_be_owned and not owner and not needs.stagings:
            owner = constant_within(codec.encode(seen[self.log]), self.log.codes)
        if not owner:
            return ColumnField(expr, kind, codec)

        found = [(frame.codes[owner], raw) for frame, raw in seen.items() if owner in frame.codes]
        staging = next(iter(needs.stagings), None) if catalogue else None
        if listing:
            found = [*([] if staging else found), (listing.places, listing.sample.raw)]
        sightings = [Sightings(places, codec.encode(raw), gaps(raw)) for places, raw in found]
        size = catalogue.length if catalogue else self.evaluator.ids[owner].size
        profile = Profile(owner, last_values(codec.blank(), size, sightings), staging)
        return ColumnField(expr, kind, codec, profile, pinned)

    def _owner_by_origin(self, needs: Needs) -> Owner | None:
        if any(folded(column) in self.joined.disputed for column in needs.columns):
            return None
        owners = (owner for owner in self.evaluator.ids if self._is_listed(needs, owner))
        return next(owners, None) if needs.columns or needs.ids else None

    def _is_listed(self, needs: Needs, owner: Owner) -> bool:
        """Whether the id and its joined tables give all that is needed."""
        joined = all(self.joined.gives(owner, column) for column in needs.columns)
        return joined and needs.ids <= {owner} and len(needs.stagings) <= 1

    def _catalogue(self, needs: Needs, owner: Owner) -> Frame | None:
        if not self._is_listed(needs, owner):
            return None
        stages = max((self.evaluator.clock(staging).count for staging in needs.stagings), default=1)
        return Frame.catalogue(owner, self.evaluator.ids[owner].size, stages, self.joined.of(owner))

    def _listing(
        self, expr: Expr, kind: Kind, catalogue: Frame, seen: dict[Frame, Raw]
    ) -> _Listing:
        needs = self.evaluator.calls.needs(expr)
        ((owner, codes),) = catalogue.codes.items()
        raw = checked(self.evaluator, expr, kind, catalogue, "feature")
        events, logged = np.zeros((2, catalogue.length))
        for frame in (self.log, *self.random):
            if owner in frame.codes:
                stages = self.evaluator.stages(next(iter(needs.stagings), None), frame)
                size = self.evaluator.ids[owner].size
                starts = catalogue.length - size if stages is None else stages * size
                tally = logged if frame in seen else events
                tally += np.bincount(starts + frame.codes[owner], frame.events, catalogue.length)
        # A gap says nothing about the unseen id, or about one whose own rows give the value.
        places = np.flatnonzero(~(gaps(raw) & ((codes == 0) | ((logged > 0) & (events == 0)))))
        return _Listing(places, Sample(take(raw, places), events[places]))

    def _codec(self, name: str, expr: Expr, kind: Kind, samples: Sequence[Sample]) -> Codec:
        if all(gaps(sample.raw).all() for sample in samples):
            message = f"{show(expr)}, which {name} reads, is empty in every row"
            raise DataError(message, "fill the column in, or take it out of the graph")
        filled = (raw for raw, _ in samples if isinstance(raw, np.ndarray) and not gaps(raw).all())
        if len({raw.shape[1:] for raw in filled}) > 1:
            raise DataError(f"the vectors in {show(expr)} differ in length between tables")
        codec = learn_codec(kind, samples)
        if isinstance(codec, CategoryCodec) and (column := column_name(expr)):
            labels = codec.labels[:100].to_pylist()
            if sum("|" in label for label in labels) > len(labels) / 4:
                message = f"{column} looks like lists of tags, but each list is one category"
                self.evaluator.note(message, f"bind a node to tags({show(expr)})")
        return codec

    def _history(self, name: str, call: Call) -> HistoryField:
        owner = self.evaluator.calls.owner(call)
        event = self._event(name, call, owner)
        owners, met = self.log.codes[owner], self._logged_values(event)
        size, period = self.evaluator.ids[owner].size, None
        if parts := self._parts(call):
            column, part, of = parts
            times = logged_times(self.log, column)
            period = history.period_of(column, owners, size, times, part, of)
            rows = np.flatnonzero(history.within(period, owners, times))
            owners, met = owners[rows], pick(met, rows)
        return HistoryField(owner, event, history.count_events(owners, size, met), period)

    def _event(self, name: str, call: Call, owner: Owner) -> IdField | ColumnField:
        calls = self.evaluator.calls
        other: Owner = "item" if owner == "user" else "user"
        met = calls.argument(call, 1)
        if met is None or calls.owner_named(met) == other:
            if other not in self.evaluator.ids:
                raise calls.refuse(call, f"{show(call)} needs the graph to have a {other} node")
            return self.id_field(other)
        expr, *more = calls.bound(met)
        if more or calls.owner_named(met) or is_call(expr, "history"):
            raise calls.refuse(met, "a history counts the values of one column")
        if self.evaluator.kind(expr, self.log) not in ("words", "tags"):
            expr = Call("category", (expr,))
        return self._column(name, "feature", expr, None)

    def _logged_values(self, event: IdField | ColumnField) -> Encoded:
        if isinstance(event, IdField):
            return self.log.codes[event.owner]
        return event.codec.encode(self.evaluator.values(event.expr, self.log, event.kind))

    def _parts(self, call: Call) -> tuple[str, int, int] | None:
        calls, given = self.evaluator.calls, call.keywords
        column = calls.time_column(call)
        if column is None and "part" not in given and "of" not in given:
            return None
        part, of = (calls.count(call, given.get(keyword), 0) for keyword in ("part", "of"))
        if column is None or not 1 <= part <= of:
            hint = "the first half is: history(U, over=timestamp, part=1, of=2)"
            message = "a part of a history needs over=, part= and of=, with part at most of"
            raise calls.refuse(call, message, hint)
        return column, part, of
