"""A Parquet file, or a folder of parts as Spark and Hive write it."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from causalrec.diagnostics import DataError
from causalrec.tables.pieces import HEAD_ROWS, PIECE_ROWS
from causalrec.tables.table import Table, row_at_position

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ITSELF = Path()
_BYTES_READ_AT_ONCE = 2**20


@dataclass(frozen=True)
class _PartFinder:
    parts: list[Path]
    first_rows: list[int]

    def __call__(self, row: int) -> str:
        part = bisect_right(self.first_rows, row) - 1
        return f"{self.parts[part]}, row {row - self.first_rows[part]}"


class Parquet:
    """Opening it reads only the footers. It is then read whole, or in pieces."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._parts = _parts_of(path, name) if path.is_dir() else [_ITSELF]
        schemas, self._starts = [], [0]
        for part in self._parts:
            with self._opened(part) as file:
                schemas.append(_with_partition_keys(file.schema_arrow.empty_table(), part).schema)
                self._starts.append(self._starts[-1] + file.metadata.num_rows)
            if odd := set(schemas[-1].names) ^ set(schemas[0].names):
                first = self._parts[0]
                raise DataError(
                    f"in {name}, only one of {first} and {part} has a column {min(odd)}"
                )
        self.schema = schemas[0]
        if len(schemas) > 1:
            with self._fitting_together():
                self.schema = pa.unify_schemas(schemas, promote_options="permissive")

    def __len__(self) -> int:
        return self._starts[-1]

    def whole(self) -> Table:
        tables = []
        for part in self._parts:
            with self._opened(part) as file:
                tables.append(_with_partition_keys(file.read(), part))
        if len(tables) == 1:
            return self._located(tables[0])
        with self._fitting_together():
            return self._located(pa.concat_tables(tables, promote_options="permissive"))

    @cached_property
    def head(self) -> Table:
        return self._located(next(self.pieces(self.schema.names, HEAD_ROWS)))

    def pieces(self, columns: Sequence[str], rows: int = PIECE_ROWS) -> Iterator[pa.Table]:
        """Small parts are put together, so that only the last piece is short."""
        schema, waiting = pa.schema(map(self.schema.field, columns)), []
        for part in self._parts:
            with self._opened(part) as file:
                for batch in file.iter_batches(rows, columns=columns):
                    piece = _with_partition_keys(pa.table(batch), part).select(columns)
                    with self._fitting_together():
                        waiting.append(piece.cast(schema))
                    if sum(map(len, waiting)) > rows // 2:
                        yield pa.concat_tables(waiting)
                        waiting.clear()
        if waiting:
            yield pa.concat_tables(waiting)

    def fingerprint(self) -> str:
        """A hash of the files' bytes, since the texts of so many cells would take minutes."""
        digest = hashlib.sha256()
        for part in self._parts:
            with (self.path / part).open("rb") as file:
                digest.update(
                    part.as_posix().encode() + hashlib.file_digest(file, "sha256").digest()
                )
        return digest.hexdigest()

    def _located(self, arrow: pa.Table) -> Table:
        is_file = self._parts == [_ITSELF]
        locate = row_at_position if is_file else _PartFinder(self._parts, self._starts[:-1])
        return Table(self.name, arrow, locate=locate)

    @contextmanager
    def _opened(self, part: Path) -> Iterator[pq.ParquetFile]:
        try:
            options = {"buffer_size": _BYTES_READ_AT_ONCE, "pre_buffer": False}
            with pq.ParquetFile(self.path / part, **options) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            name = self.name if part == _ITSELF else f"{self.name}/{part}"
            raise DataError(f"{name} cannot be read as Parquet: {error}") from None

    @contextmanager
    def _fitting_together(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            raise DataError(f"the parts of {self.name} do not fit together: {error}") from None


def _parts_of(folder: Path, name: str) -> list[Path]:
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    if not (parts := [path for path in found if not _is_bookkeeping(path)]):
        raise DataError(f"the folder {name} holds no Parquet files")
    return parts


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
