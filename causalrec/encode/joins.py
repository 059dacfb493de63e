"""Matching joined tables to the user or the item, and settling what their columns mean."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import columns
from causalrec.encode.frame import Frame
from causalrec.encode.ids import Ids, Join, read_ids
from causalrec.encode.values import NOWHERE, Array, Words, gaps, some_row_of_each
from causalrec.schema import Owner
from causalrec.tables import Table
from causalrec.tables.cells import folded


def owner_of(table: Table, id_columns: Mapping[Owner, str]) -> Owner:
    owners = [owner for owner, column in id_columns.items() if table.has(column)]
    if len(owners) == 1:
        return owners[0]
    if owners:
        raise DataError(
            f"{table.name} has both {' and '.join(id_columns.values())}, so it cannot be joined",
            "a joined table has one row a user or one row an item; drop the other id column",
        )
    if not id_columns:
        raise DataError(f"{table.name} cannot be joined, as the graph has no user or item")
    raise DataError(
        f"{table.name} has no column {' or '.join(id_columns.values())} to be joined on",
        f"its columns are {', '.join(table.arrow.column_names)}",
    )


def attach(table: Table, owner: Owner, ids: Ids) -> Join:
    keys = read_ids(table, ids.column)
    codes = keys.codes_in(ids.texts)
    if len(keys.labels) < len(keys):
        first_rows = np.unique(codes, return_index=True)[1]
        row = int(np.setdiff1d(np.arange(len(keys)), first_rows)[0])
        raise DataError(
            f"{table.where(row, ids.column)}: the id {ids.texts[codes[row] - 1]} is repeated",
            f"a joined table has one row for each {owner}",
        )
    others = [name for name in table.arrow.column_names if name != table.header(ids.column)]
    return Join(owner, columns.narrowed(table, others), some_row_of_each(codes, ids.size))


@dataclass(frozen=True, eq=False)
class Joined:
    """All joined tables. Names in `bound` and `disputed` are folded."""

    joins: tuple[Join, ...]
    bound: Collection[str]
    """The columns that the graph reads itself."""
    disputed: Collection[str]
    """Joined columns whose name has other values in the log, or in the other owner's table."""
    notes: tuple[Diagnostic, ...]

    @staticmethod
    def settle(joins: Sequence[Join], log: Frame, bound: Collection[str]) -> Joined:
        notes = [note for join in joins for note in _coverage(join, log)]
        disputed = set(_shared_names(joins, bound))
        for join in joins:
            for column in join.table.arrow.column_names:
                if log.holds(column) and not _agrees(join, log, column):
                    disputed.add(folded(column))
                    notes.append(_dispute(join, log, column, folded(column) in bound))
        return Joined(tuple(joins), bound, disputed, tuple(notes))

    def of(self, owner: Owner) -> list[Join]:
        return [join for join in self.joins if join.owner == owner]

    def gives(self, owner: Owner, column: str) -> bool:
        return any(join.table.has(column) for join in self.of(owner))

    def features(self, owner: Owner) -> list[str]:
        """The columns that the graph leaves unbound, less any that is wholly empty."""
        return [
            column
            for join in self.of(owner)
            for column in join.table.arrow.column_names
            if folded(column) not in self.bound and not _is_empty(join.table, column)
        ]

    def for_rows(self) -> tuple[Join, ...]:
        """The bound columns that a row without them can safely take from its user or item."""
        usable = set(self.bound) - set(self.disputed)
        kept = [
            (join, [name for name in join.table.arrow.column_names if folded(name) in usable])
            for join in self.joins
        ]
        return tuple(
            replace(join, table=columns.narrowed(join.table, names))
            for join, names in kept
            if names
        )


def _coverage(join: Join, log: Frame) -> Iterator[Diagnostic]:
    logged = np.bincount(log.codes[join.owner], minlength=len(join.rows)) > 0
    unlisted = np.count_nonzero(logged & (join.rows == NOWHERE))
    if unlisted:
        total = np.count_nonzero(logged)
        yield Diagnostic(
            "warning",
            f"{join.table.name} lacks {unlisted} of the {total} {join.owner}s in {log.name}, "
            "so their features are empty",
            hint="check that both tables spell ids the same way" if unlisted == total else None,
        )


def _shared_names(joins: Sequence[Join], bound: Collection[str]) -> Iterator[str]:
    seen: dict[tuple[Owner, str], Join] = {}
    for join in joins:
        for column in join.table.arrow.column_names:
            name = folded(column)
            for owner in ("user", "item"):
                if (other := seen.get((owner, name))) is None or other is join:
                    continue
                if owner == join.owner or name in bound:
                    raise DataError(
                        f"{other.table.name} and {join.table.name} both have a column {column}",
                        "rename or drop one of them",
                    )
                yield name
            seen[join.owner, name] = join


def _agrees(join: Join, log: Frame, column: str) -> bool:
    """Whether the log has the joined value wherever both have one."""
    joined = Frame(log.length, None, log.codes, [join])
    kind = joined.kind(column)
    if kind != log.kind(column):
        return False
    if kind in ("tags", "vector"):
        return True
    ours, theirs = log.read(column, kind), joined.read(column, kind)
    both = ~gaps(ours) & ~gaps(theirs)
    if isinstance(ours, Words) and isinstance(theirs, Words):
        return np.array_equal(ours.codes_in(theirs.labels)[both], theirs.codes[both] + 1)
    return np.allclose(cast(Array, ours)[both], cast(Array, theirs)[both], rtol=1e-7, atol=0)


def _dispute(join: Join, log: Frame, column: str, is_bound: bool) -> Diagnostic:
    reading = (
        f"the graph reads the one in {log.name}"
        if is_bound
        else f"the {join.owner}'s feature is always read from {join.table.name}"
    )
    message = f"{column} differs between {log.name} and {join.table.name}; {reading}"
    return Diagnostic("warning", message, hint="rename one of them if they mean different things")


def _is_empty(table: Table, column: str) -> bool:
    return bool(gaps(columns.read(table, column, columns.kind_of(table, column))).all())
