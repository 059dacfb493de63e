"""The log, cut so that all of a user's rows lie in one shard."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from causalrec.diagnostics import DataError
from causalrec.encode.frame import Frame
from causalrec.encode.ids import Ids, Join
from causalrec.encode.values import Array
from causalrec.schema import Owner
from causalrec.stream.scratch import Buckets
from causalrec.stream.team import Team
from causalrec.tables import Table
from causalrec.tables.cells import is_text, plain, trimmed
from causalrec.tables.pieces import LongTable
from causalrec.tables.sql import map_cells

SAMPLE_ROWS = 2**19
MOST_OVERFLOW = 8
"""How many times its planned size a shard may reach, where a few users have most of the rows."""


@dataclass(frozen=True, eq=False)
class Shards:
    """Of the `count` shards, this process keeps `mine`. Every process has the same `sample`: all
    rows of some users, or the whole of a short log. Rows in `held`, or past `latest`, are left out.
    """

    team: Team
    count: int
    planned_rows: int
    sample: Table
    _rows: Buckets
    _codes: Buckets = field(default_factory=Buckets)
    held: Array | None = None
    latest: tuple[str, float] | None = None

    @staticmethod
    def cut(
        log: LongTable, columns: Sequence[str], key: str | None, rows: int, team: Team
    ) -> Shards:
        """Keeps these columns, in shards of about so many rows. One `key` stays in one shard."""
        count = team.size * math.ceil(len(log) / rows / team.size)
        buckets, sampled, start = Buckets(), [], 0
        for piece in log.pieces(columns):
            places = pa.array(np.arange(start, start + len(piece)))
            start += len(piece)
            hashes = _hashes(places if key is None else plain(piece[key]))
            piece = _decoded(piece).append_column("", places)
            numbers = ((hashes >> 32) % count).astype(np.int64)
            buckets.deal(piece, numbers, range(team.rank, count, team.size))
            sampled.append(piece.filter((hashes & 0xFFFFFFFF) < 2**32 * SAMPLE_ROWS / len(log)))
            if sum(map(len, sampled)) > MOST_OVERFLOW * SAMPLE_ROWS:
                raise _too_few_keys(log, key)
        sample = _located(log.head, pa.concat_tables(sampled))
        is_lopsided = max(buckets.rows.values(), default=0) > MOST_OVERFLOW * rows
        if is_lopsided or not buckets.rows or len(sample) < min(len(log), SAMPLE_ROWS // 8):
            raise _too_few_keys(log, key)
        return Shards(team, count, rows, sample, buckets)

    @property
    def mine(self) -> list[int]:
        return sorted(self._rows.rows)

    def table(self, number: int) -> Table:
        """All of the shard's rows, held back or not."""
        return _located(self.sample, self._rows.read(number))

    def frame(self, number: int, ids: Mapping[Owner, Ids], joins: Sequence[Join] = ()) -> Frame:
        """`ids` must be the same in every call, since their codes are looked up only once."""
        table = self.table(number)
        if ids and number not in self._codes.rows:
            found = Frame.of(table, ids, ()).codes
            self._codes.add(number, pa.table({o: c.astype(np.int32) for o, c in found.items()}))
            table.memo.clear()
        stored = self._codes.read(number) if ids else {}
        codes = {owner: stored[owner].to_numpy().astype(np.int64) for owner in ids}
        if self.held is not None:
            kept = self._kept(table, self.held)
            table, codes = table.take(kept), {owner: each[kept] for owner, each in codes.items()}
        return Frame(len(table), table, codes, joins)

    def frames(self, ids: Mapping[Owner, Ids], joins: Sequence[Join] = ()) -> Iterator[Frame]:
        frames = (self.frame(number, ids, joins) for number in self.mine)
        return (frame for frame in frames if frame.length)

    def holding_back(self, kept: Array, timed_by: str | None) -> Shards:
        """Without the sample's other rows. If those are its latest, all later rows go too."""
        sample = self.sample.take(kept)
        held = np.delete(source_rows(self.sample), kept)
        latest = (timed_by, float(sample.times(timed_by).max())) if timed_by else None
        return replace(self, sample=sample, held=held, latest=latest)

    def _kept(self, table: Table, held: Array) -> Array:
        if self.latest:
            return np.flatnonzero(table.times(self.latest[0]) <= self.latest[1])
        rows = source_rows(table)
        places = np.searchsorted(rows, held).clip(max=len(rows) - 1)
        return np.delete(np.arange(len(rows)), places[rows[places] == held])


def source_rows(table: Table) -> Array:
    assert table.source_rows is not None
    return table.source_rows


def _located(like: Table, numbered: pa.Table) -> Table:
    """The last column numbers the rows as the log does, so that messages can name them."""
    last = numbered.num_columns - 1
    arrow = numbered.remove_column(last).combine_chunks()
    return replace(like, arrow=arrow, source_rows=numbered.column(last).to_numpy())


def _decoded(rows: pa.Table) -> pa.Table:
    """Or each shard's part of a piece would carry the whole dictionary."""
    kinds = (
        each.value_type if pa.types.is_dictionary(each) else each for each in rows.schema.types
    )
    return rows.cast(pa.schema(zip(rows.column_names, kinds, strict=True)))


def _hashes(cells: pa.Array) -> Array:
    return map_cells("hash(cell)", trimmed(cells) if is_text(cells) else cells).to_numpy()


def _too_few_keys(log: LongTable, key: str | None) -> DataError:
    cause = f"a few values of {key} have most of its rows" if key else "it has too few rows"
    return DataError(
        f"{log.name} cannot be cut into even shards, as {cause}",
        "drop the users with the most rows, or train in one process that can hold the log",
    )
