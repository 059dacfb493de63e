"""The caller's tables, named for messages."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from causalrec.tables import Table, TableSource, read_table
from causalrec.tables.pieces import Sliced
from causalrec.tables.read import open_parquet

if TYPE_CHECKING:
    from causalrec.train import Tables
    from causalrec.train.budget import Budget


def read(source: TableSource, role: str) -> Table:
    """A file goes by its path, and a data frame by its role."""
    return read_table(source, None if isinstance(source, str | os.PathLike | Table) else role)


def read_for_fit(
    log: TableSource,
    random: TableSource | None,
    valid: TableSource | None,
    join: TableSource | Sequence[TableSource],
) -> Tables:
    from causalrec.train import Tables

    joins = () if join is None else join if isinstance(join, list | tuple) else [join]
    return Tables(
        read(log, "the log"),
        None if random is None else read(random, "the random traffic"),
        None if valid is None else read(valid, "the validation table"),
        [read(each, f"joined table {number}") for number, each in enumerate(joins, 1)],
    )


def open_for_fit(
    log: TableSource,
    random: TableSource | None,
    valid: TableSource | None,
    join: TableSource | Sequence[TableSource],
    budget: Budget,
) -> Tables:
    """The log is cut into shards if it is too long, or if processes share it."""
    parquet = open_parquet(log)
    if parquet is None and budget.team.size == 1:
        return read_for_fit(log, random, valid, join)
    long = parquet or Sliced(read(log, "the log"))
    if why := budget.reason_to_cut(long):
        return budget.cut(long, read_for_fit(long.head, random, valid, join), why)
    return read_for_fit(log, random, valid, join)
