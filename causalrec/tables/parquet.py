"""A Parquet file, or a folder of parts as Spark and Hive write it."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from causalrec.diagnostics import DataError
from causalrec.tables.table import Table

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _PartFinder:
    parts: list[Path]
    first_rows: list[int]

    def __call__(self, row: int) -> str:
        part = bisect_right(self.first_rows, row) - 1
        return f"{self.parts[part]}, row {row - self.first_rows[part]}"


def read_parquet_file(path: Path, name: str) -> Table:
    return Table(name, _read(path, name))


def read_parquet_folder(folder: Path, name: str) -> Table:
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    parts = [path for path in found if not _is_bookkeeping(path)]
    if not parts:
        raise DataError(f"the folder {name} holds no Parquet files")
    tables = [_with_partition_keys(_read(folder / p, f"{name}/{p}"), p) for p in parts]
    for part, table in zip(parts, tables, strict=True):
        if odd := set(table.column_names) ^ set(tables[0].column_names):
            raise DataError(f"in {name}, only one of {parts[0]} and {part} has a column {min(odd)}")
    try:
        whole = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise DataError(f"the parts of {name} do not fit together: {error}") from None
    first_rows = [0, *accumulate(len(table) for table in tables[:-1])]
    return Table(name, whole, locate=_PartFinder(parts, first_rows))


def _read(path: Path, name: str) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{name} cannot be read as Parquet: {error}") from None


def _is_bookkeeping(path: Path) -> bool:
    return any(step.startswith(("_", ".")) and "=" not in step for step in path.parts)


def _with_partition_keys(table: pa.Table, part: Path) -> pa.Table:
    """Folders named `day=007` hold a column. It stays text: Arrow's own reader would make it 7."""
    for step in part.parent.parts:
        key, is_key, value = step.partition("=")
        if is_key and key not in table.column_names:
            cell = pa.scalar(None if value == _HIVE_NULL else unquote(value), pa.string())
            table = table.append_column(key, pa.repeat(cell, len(table)))
    return table
