"""The caller's tables, named for messages."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from causalrec.tables import Table, TableSource, read_table

if TYPE_CHECKING:
    from causalrec.train import Tables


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
