"""The one way in for a table."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from causalrec.diagnostics import DataError, did_you_mean
from causalrec.tables.delimited import read_delimited
from causalrec.tables.frames import read_frame
from causalrec.tables.parquet import read_parquet_file, read_parquet_folder
from causalrec.tables.table import Table

# Any stands for the data frames of libraries that need not be installed.
TableSource: TypeAlias = str | os.PathLike[str] | Table | Any

_PARQUET_SUFFIXES = (".parquet", ".pq")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".pkl", ".feather")


def read_table(source: TableSource, name: str | None = None, *, encoding: str = "utf-8") -> Table:
    """A table with at least one row. Messages call it `name`, or else by its path."""
    if isinstance(source, Table):
        return replace(source, name=name) if name else source
    if isinstance(source, str | os.PathLike):
        table = _read_path(Path(source).expanduser().absolute(), name or str(source), encoding)
    else:
        table = read_frame(source, name or "the table")

    for header, count in Counter(table.arrow.column_names).items():
        if count > 1:
            raise DataError(
                f"{table.name} has {count} columns called {header}", "give each its own name"
            )
    if not table.arrow.num_columns:
        raise DataError(f"{table.name} is empty")
    if not len(table):
        raise DataError(f"{table.name} has a header but no rows")
    return table


def _read_path(path: Path, name: str, encoding: str) -> Table:
    if os.path.isdir(path):
        return read_parquet_folder(path, name)
    if os.path.exists(path) and not path.is_file():
        raise DataError(f"{name} is not a regular file", "save the table to a file first")
    if not os.path.exists(path):
        neighbours = (neighbour.name for neighbour in path.parent.glob("*"))
        raise DataError(f"there is no file {name}", did_you_mean(path.name, neighbours))
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{name} is a {suffix} file", "save the table as CSV or Parquet")
    if suffix in _PARQUET_SUFFIXES:
        return read_parquet_file(path, name)
    return read_delimited(path, name, encoding)
