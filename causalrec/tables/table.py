"""A table that knows where its rows came from."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from causalrec.diagnostics import DataError, did_you_mean
from causalrec.tables.cells import BadCell, first, folded, plain
from causalrec.tables.numbers import holds_numbers, read_numbers
from causalrec.tables.texts import canonical_texts, read_texts, written_texts
from causalrec.tables.times import read_times

FrameKind = Literal["pandas", "polars", "arrow"]
Cells = TypeVar("Cells")

_MOST_COLUMNS_LISTED = 30
_ROWS_HASHED_AT_ONCE = 2**16


def row_at_position(position: int) -> str:
    return f"row {position}"


@dataclass(frozen=True, eq=False)
class Table:
    """Cells stay as the source stored them; what a column means is for its reader to say."""

    name: str
    arrow: pa.Table = field(repr=False)
    kind: FrameKind = "pandas"
    # Words for a row of the source, and the source row of each row here if some were left out.
    locate: Callable[[int], str] = field(default=row_at_position, repr=False)
    source_rows: NDArray[np.intp] | None = field(default=None, repr=False)
    pandas_index: Any = field(default=None, repr=False)
    memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    """Where a reader may keep what it made of a column. Each new table starts with none."""

    def __len__(self) -> int:
        return self.arrow.num_rows

    def has(self, column: str) -> bool:
        return bool(self._headers_like(column))

    def header(self, column: str) -> str:
        """The table's own spelling of a column's name."""
        match self._headers_like(column):
            case [header]:
                return header
            case []:
                raise DataError(f"{self.name} has no column {column}", self._columns_hint(column))
            case several:
                raise DataError(
                    f"in {self.name}, the column {column} could be {' or '.join(several)}",
                    "spell the name exactly as its header does",
                )

    def column(self, name: str) -> pa.ChunkedArray:
        return self.arrow.column(self.header(name))

    def texts(self, column: str) -> pa.Array:
        """Ids or categories as text that is equal between formats; null where empty."""
        return self._read(read_texts, column).cast(pa.string())

    def written(self, column: str) -> pa.Array:
        """Like `texts`, but `7.0`, `True` and a no-break space stay as they were written."""
        return self._read(written_texts, column).cast(pa.string())

    def is_numeric(self, column: str) -> bool:
        """A few stray words leave a column numeric, so that `numbers` can point at them."""
        return self._read(holds_numbers, column)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN where empty."""
        return self._read(read_numbers, column)

    def times(self, column: str) -> NDArray[np.float64]:
        """Seconds since 1970; NaN where empty. A time without a zone is taken as UTC."""
        return self._read(read_times, column)

    def where(self, row: int, column: str) -> str:
        """The place of a cell, with its row as the user would find it in the source."""
        header = next(iter(self._headers_like(column)), column)
        return f"{self.name}, {self.row_name(row)}, column {header}"

    def row_name(self, row: int) -> str:
        return self.locate(row if self.source_rows is None else int(self.source_rows[row]))

    def take(self, indices: ArrayLike) -> "Table":
        """The rows at the given positions, or under a boolean mask."""
        chosen = np.asarray(indices)
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        source_rows = rows if self.source_rows is None else self.source_rows[rows]
        return replace(self, arrow=self.arrow.take(rows), source_rows=source_rows)

    def distinct(self, column: str) -> tuple["Table", NDArray[np.int32]]:
        """The column's distinct cells, and each row's place among them. A message about one of
        those cells names the first row that holds it.
        """
        cells = self.column(column)
        if cells.type != pa.string():  # a text file's cells need no copy
            cells = pa.chunked_array([plain(cells)])
        found = pc.dictionary_encode(cells, null_encoding="encode")
        values = found.chunks[-1].dictionary if found.chunks else plain(cells)
        codes = pa.chunked_array([each.indices for each in found.chunks], pa.int32()).to_numpy()

        def locate(code: int) -> str:
            return self.row_name(first(codes == code))

        return Table(self.name, pa.table({self.header(column): values}), self.kind, locate), codes

    def fingerprint(self) -> str:
        """A hash of the cells' texts, whatever the file's name, format or order of columns."""
        digest = hashlib.sha256(str(len(self)).encode())
        for header in sorted(self.arrow.column_names, key=lambda name: (folded(name), name)):
            texts = canonical_texts(plain(self.arrow.column(header))).fill_null("")
            digest.update(f"\0{folded(header)}".encode())
            for start in range(0, len(texts) or 1, _ROWS_HASHED_AT_ONCE):
                part = texts.slice(start, _ROWS_HASHED_AT_ONCE)
                cells = pa.LargeListArray.from_arrays([0, len(part)], part)
                digest.update(b"\0")
                digest.update(pc.binary_join(cells, pa.scalar("\0", texts.type))[0].as_buffer())
        return digest.hexdigest()

    def like(self, arrow_table: pa.Table) -> Any:
        """A result in the kind of frame that the caller passed in; pandas for a file."""
        match self.kind:
            case "arrow":
                return arrow_table
            case "polars":
                return nw.from_arrow(arrow_table, backend="polars").to_native()
            case "pandas":
                # Integer ids beside an empty cell would otherwise be rounded to floats.
                return arrow_table.to_pandas(integer_object_nulls=True, ignore_metadata=True)

    def like_rows(self, arrow_table: pa.Table) -> Any:
        """As `like`, for a result of these rows. Pandas aligns by index, so that is kept."""
        frame, index = self.like(arrow_table), self.pandas_index
        if index is None:
            return frame
        frame.index = index if self.source_rows is None else index[self.source_rows]
        # A name that is both a level and a column is ambiguous to groupby and merge.
        frame.index = frame.index.set_names([None] * index.nlevels)
        return frame

    def _read(self, reader: Callable[[pa.Array], Cells], column: str) -> Cells:
        try:
            return reader(plain(self.column(column)))
        except BadCell as bad:
            raise DataError(f"{self.where(bad.row, column)}: {bad.problem}", bad.hint) from None

    def _headers_like(self, column: str) -> list[str]:
        headers = self.arrow.column_names
        if column in headers:
            return [column]
        return [header for header in headers if folded(header) == folded(column)]

    def _columns_hint(self, column: str) -> str:
        headers = self.arrow.column_names
        listed = ", ".join(headers[:_MOST_COLUMNS_LISTED])
        if len(headers) > _MOST_COLUMNS_LISTED:
            listed += f" and {len(headers) - _MOST_COLUMNS_LISTED} more"
        suggestion = did_you_mean(column, headers)
        return (
            f"{suggestion} Its columns are {listed}" if suggestion else f"its columns are {listed}"
        )
