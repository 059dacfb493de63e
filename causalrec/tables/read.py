"""The one way in for a table."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from causalrec.diagnostics import DataError, did_you_mean
from causalrec.tables.delimited import read_delimited
from causalrec.tables.frames import read_frame
from causalrec.tables.parquet import Parquet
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

    _check_shape(table.name, table.arrow.column_names, len(table))
    return table


def open_parquet(source: TableSource) -> Parquet | None:
    """The Parquet file or folder with none of its rows read, or None for any other source."""
    if not isinstance(source, str | os.PathLike):
        return None
    if not is_parquet(path := Path(source).expanduser().absolute()):
        return None
    found = Parquet(path, str(source))
    _check_shape(found.name, found.schema.names, len(found))
    return found


def is_parquet(path: Path) -> bool:
    return os.path.isdir(path) or (
        os.path.isfile(path) and path.suffix.lower() in _PARQUET_SUFFIXES
    )


def _check_shape(name: str, headers: list[str], rows: int) -> None:
    for header, count in Counter(headers).items():
        if count > 1:
            raise DataError(f"{name} has {count} columns called {header}", "give each its own name")
    if not headers:
        raise DataError(f"{name} is empty")
    if not rows:
        raise DataError(f"{name} has a header but no rows")


def _read_path(path: Path, name: str, encoding: str) -> Table:
    if is_parquet(path):
        return Parquet(path, name).whole()
    if os.path.exists(path) and not path.is_file():
        raise DataError(f"{name} is not a regular file", "save the table to a file first")
    if not os.path.exists(path):
        neighbours = (neighbour.name for neighbour in path.parent.glob("*"))
        raise DataError(f"there is no file {name}", did_you_mean(path.name, neighbours))
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{name} is a {suffix} file", "save the table as CSV or Parquet")
    return read_delimited(path, name, encoding)
