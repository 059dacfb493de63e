"""The rows that a column expression runs on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from causalrec.diagnostics import DataError
from causalrec.encode import columns
from causalrec.encode.ids import Ids, Join, read_ids
from causalrec.encode.values import NOWHERE, Array, Kind, Raw, take
from causalrec.schema import Owner
from causalrec.tables import Table


@dataclass(frozen=True, eq=False)
class Frame:
    """A table's rows, or every known user or item. Joined columns are reached through `codes`."""

    length: int
    table: Table | None
    codes: Mapping[Owner, Array] = field(default_factory=dict)
    joins: Sequence[Join] = ()
    stages: Array | None = None
    """Each row's stage of time, where there is no table to read it from."""
    events: Array | None = None
    """How many rows of a longer log each row stands for."""
    _read: dict[tuple[str, Kind], Raw] = field(default_factory=dict, repr=False)
    _kinds: dict[str, Kind] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(table: Table, ids: Mapping[Owner, Ids], joins: Sequence[Join]) -> Frame:
        codes = {
            owner: read_ids(table, known.column).codes_in(known.texts)
            for owner, known in ids.items()
            if table.has(known.column)
        }
        return Frame(len(table), table, codes, joins)

    @staticmethod
    def catalogue(owner: Owner, size: int, stages: int, joins: Sequence[Join]) -> Frame:
        """Every code at the first stage, then every code at the second, and so on."""
        stage, code = np.divmod(np.arange(size * stages), size)
        return Frame(size * stages, None, {owner: code}, joins, stage)

    @property
    def name(self) -> str:
        return self.table.name if self.table is not None else "the joined table"

    def holds(self, column: str) -> bool:
        """Whether the table itself has the column."""
        return self.table is not None and self.table.has(column)

    def has(self, column: str) -> bool:
        return self.holds(column) or self._join_with(column) is not None

    def home(self, column: str) -> Table:
        """The table that the column is read from."""
        if (join := self._join_with(column)) is not None:
            return join.table
        if self.table is None:
            raise DataError(f"no joined table has the column {column}")
        return self.table

    def kind(self, column: str) -> Kind:
        if column not in self._kinds:
            self._kinds[column] = columns.kind_of(self.home(column), column)
        return self._kinds[column]

    def read(self, column: str, kind: Kind) -> Raw:
        if (column, kind) not in self._read:
            raw = columns.read(self.home(column), column, kind)
            if (join := self._join_with(column)) is not None:
                raw = take(raw, join.rows[self.codes[join.owner]])
            self._read[column, kind] = raw
        return self._read[column, kind]

    def as_last_read(self, column: str) -> Raw:
        kinds = [kind for name, kind in self._read if name == column]
        return self.read(column, kinds[-1] if kinds else self.kind(column))

    def where(self, row: int, column: str) -> str:
        """The cell that gave this row its value."""
        if (join := self._join_with(column)) is None:
            return self.home(column).where(row, column)
        if (joined := int(join.rows[self.codes[join.owner][row]])) != NOWHERE:
            return join.table.where(joined, column)
        return f"{join.table.name}, column {column}, for a {join.owner} that it does not list"

    def _join_with(self, column: str) -> Join | None:
        if self.holds(column):
            return None
        reachable = (join for join in self.joins if join.owner in self.codes)
        return next((join for join in reachable if join.table.has(column)), None)
