"""Statistics of derived columns, added up over every shard of every process."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from causalrec.encode.expressions import Evaluator, logged_times
from causalrec.encode.frame import Frame
from causalrec.encode.statistics import Shares, Summary
from causalrec.encode.values import Array, Words
from causalrec.stream.shards import Shards
from causalrec.syntax import show
from causalrec.syntax.tree import Call

_TOTALS = {"rows": "sum", "sum": "sum", "squares": "sum", "min": "min", "max": "max"}


@dataclass(frozen=True, eq=False)
class PoolingEvaluator(Evaluator):
    """Popularities and summaries are exact. The edges of bins come from the sample, its `log`."""

    shards: Shards = field(kw_only=True)

    @staticmethod
    def of(shards: Shards, plain: Evaluator) -> PoolingEvaluator:
        assert plain.log
        sample = Frame.of(shards.sample, plain.ids, plain.log.joins)
        return PoolingEvaluator(**vars(replace(plain, log=sample)), shards=shards)

    def _shares(self, call: Call) -> Shares:
        def learn(sample: Frame) -> Shares:
            owner, staging = self.calls.owner(call), self.calls.staging(call)
            size, count = self.ids[owner].size, self.clock(staging).count if staging else 1
            events = np.zeros(count * size, np.int64)
            for frame in self._frames(sample):
                if staging:
                    logged_times(frame, staging.column)
                stages = self.stages(staging, frame)
                places = frame.codes[owner] + (0 if stages is None else stages * size)
                events += np.bincount(places, minlength=len(events))
            return Shares.of(np.sum(self.shards.team.gather(events), 0).reshape(count, size))

        return self._learned(show(call), learn)

    def _summary(self, call: Call, frame: Frame) -> Array:
        subject = self.calls.subject(call)

        def learn(sample: Frame) -> Summary:
            # This also learns what the call reads, at the same moment in every process.
            known, is_grouped = self.numbers(subject, sample), self._groups(call, sample)
            centre = float(np.median(np.nan_to_num(known)))
            own = (
                _totals(self.numbers(subject, each), self._groups(call, each), centre)
                for each in self._frames(sample)
            )
            groups = _combined(self.shards.team.gather(_combined(own)))
            whole = _by_group(groups.set_column(0, "group", pa.repeat("", len(groups))))
            overall = _value(call.function, whole, centre) if len(whole) else np.array([np.nan])
            groups = groups.sort_by("group")[: 0 if is_grouped is None else None]
            values = np.append(overall, _value(call.function, groups, centre))
            return Summary(groups["group"].combine_chunks(), values)

        return self._learned(show(call), learn).of(self._groups(call, frame), frame.length)

    def _frames(self, sample: Frame) -> Iterator[Frame]:
        return self.shards.frames(self.ids, sample.joins)


def _totals(numbers: Array, groups: Words | None, centre: float) -> pa.Table:
    """Sums are taken around `centre`, so that a small spread of large numbers is not lost."""
    if groups is None:
        groups = Words(np.zeros(len(numbers), np.int64), pa.array([""]))
    filled = ~np.isnan(numbers)
    numbers, apart = numbers[filled], numbers[filled] - centre
    columns = groups.codes[filled], np.ones(len(apart)), apart, apart**2, numbers, numbers
    found = _by_group(pa.table(list(columns), ["group", *_TOTALS]))
    labels = Words(found["group"].to_numpy(), groups.labels).texts().fill_null("")
    return found.set_column(0, "group", labels)


def _combined(parts: Iterable[pa.Table]) -> pa.Table:
    nothing = _totals(np.zeros(0), None, 0)
    return reduce(lambda *both: _by_group(pa.concat_tables(both)), parts, nothing)


def _by_group(totals: pa.Table) -> pa.Table:
    found = totals.group_by("group", use_threads=False).aggregate(list(_TOTALS.items()))
    return found.rename_columns(["group", *_TOTALS])


def _value(function: str, totals: pa.Table, centre: float) -> Array:
    if function in ("min", "max"):
        return totals[function].to_numpy()
    rows, total, squares = (totals[name].to_numpy() for name in ("rows", "sum", "squares"))
    if function == "mean":
        return centre + total / rows
    return np.sqrt((squares / rows - (total / rows) ** 2).clip(min=0))
