"""CSV and its kin, read by DuckDB with every cell as text."""

import csv
import glob
import gzip
import re
import tempfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import TextIO

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.diagnostics import DataError, UsageError
from causalrec.tables.cells import first, mask
from causalrec.tables.sql import connect
from causalrec.tables.table import Table
from causalrec.tables.totals import refuse_totals

# The header is read as a row, since DuckDB would rename repeated names. Quotes and comments are
# fixed, since a guess could take an id such as #12 for a comment and drop its row.
_OPTIONS = """?, all_varchar = true, header = false,
    quote = '"', escape = '"', comment = '', hive_partitioning = false"""
_BLOCK = 1 << 22
_SPACES_ONLY = re.compile(r"^ +$", re.MULTILINE)
_LONGEST_TITLE = 20
_RAGGED_HINT = "give each row one cell for each column, and quote cells that hold the separator"


@dataclass(frozen=True)
class _RowFinder:
    """Numbers a record as a spreadsheet would. It reads the file again, so only for messages."""

    path: Path
    encoding: str
    separator: str
    lines_skipped: int
    skips_blank_lines: bool

    def __call__(self, record: int) -> str:
        number = self.lines_skipped + record + 1
        if self.skips_blank_lines:
            with suppress(OSError, ValueError, csv.Error), _open(self.path, self.encoding) as text:
                rows = enumerate(csv.reader(text, delimiter=self.separator), 1)
                numbers = (
                    n for n, cells in islice(rows, self.lines_skipped, None) if _is_record(cells)
                )
                number = next(islice(numbers, record, None), number)
        return f"row {number}"


def _is_record(cells: list[str]) -> bool:
    return len(cells) > 1 or any(cell.strip(" ") for cell in cells)


def read_delimited(path: Path, name: str, encoding: str) -> Table:
    with tempfile.TemporaryDirectory() as folder, connect() as connection:
        copy = Path(folder, "table.csv")
        _decode(path, copy, name, encoding)
        file = [glob.escape(str(copy))]
        try:
            cells = connection.sql(f"FROM read_csv({_OPTIONS})", params=file).to_arrow_table()
            # What that call detected, to number rows as the file does.
            layout = f"SELECT Delimiter, SkipRows FROM sniff_csv({_OPTIONS})"
            [(separator, skipped)] = connection.execute(layout, file).fetchall()
            if _hides_ragged_rows(cells, skipped):
                _refuse_ragged_rows(connection, file, name)
        except duckdb.Error as error:
            raise _unreadable(name, str(error)) from None
    locate = _RowFinder(path, encoding, separator, skipped, cells.num_columns > 1)
    return _under_header(Table(name, cells, locate=locate))


def _decode(path: Path, copy: Path, name: str, encoding: str) -> None:
    """Python's text layer takes any encoding and mixed line ends, and DuckDB does not."""
    try:
        with _open(path, encoding) as text, copy.open("w", encoding="utf-8", newline="") as out:
            while lines := text.read(_BLOCK) + text.readline():
                out.write(_SPACES_ONLY.sub("", lines) if " \n" in lines else lines)
    except LookupError:
        hint = "try utf-8, utf-16, cp1252, gb18030 or shift_jis"
        raise UsageError(f"there is no encoding called {encoding}", hint) from None
    except UnicodeError:
        hint = "name its encoding, as in --encoding cp1252, utf-16 or gb18030"
        raise DataError(f"{name} is not {encoding.upper()} text", hint) from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{name} cannot be read: {error}") from None


def _open(path: Path, encoding: str) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding)
    return path.open(encoding=encoding)


def _hides_ragged_rows(cells: pa.Table, lines_skipped: int) -> bool:
    """DuckDB makes a ragged file fit by leaving lines unsplit, or skipping rows as a title."""
    top = _row(cells, 0) if len(cells) else []
    if cells.num_columns == 1:
        return any(re.search(r"[,;\t|]", cell) for cell in top)
    is_data = any(re.fullmatch(r"[-+.,\d]+", cell) for cell in top)
    return lines_skipped > 0 and (len(cells) == 1 or is_data)


def _refuse_ragged_rows(connection: duckdb.DuckDBPyConnection, file: list[str], name: str) -> None:
    connection.execute(
        f"SELECT count(COLUMNS(*)) FROM read_csv({_OPTIONS}, store_rejects = true)", file
    ).fetchall()
    rejected = connection.execute(
        "SELECT line, error_message FROM reject_errors ORDER BY line LIMIT 1"
    ).fetchall()
    for line, reason in rejected:
        raise _unreadable(name, f"Line: {line}\n{reason}")


def _unreadable(name: str, reason: str) -> DataError:
    line = re.search(r"Line: (\d+)", reason)
    place = f"{name}, row {line[1]}" if line else name
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", reason):
        amount = "more" if int(counts[2]) > int(counts[1]) else "fewer"
        problem = f"this row has {amount} cells than the {counts[1]} of the header"
        return DataError(f"{place}: {problem}", _RAGGED_HINT)
    if "unterminated quote" in reason:
        return DataError(f"{place}: a quote is never closed", 'inside quotes, write " as ""')
    if "sniffing" in reason or "state machine" in reason:
        hint = "look for a quote that is never closed"
        return DataError(f"{name} cannot be split into rows and columns", hint)
    return DataError(f"{place} cannot be read: {reason.splitlines()[0]}")


def _under_header(records: Table) -> Table:
    """Names the columns, and leaves out rows and unnamed columns that hold nothing."""
    filled = [_filled(column) for column in records.arrow.columns]
    rows = np.flatnonzero(reduce(np.logical_or, filled))
    if not len(rows):
        raise DataError(f"{records.name} is empty")
    used = [number for number, flags in enumerate(filled) if flags.any()]
    cells = records.arrow.select(used)

    start = next(
        (at for at, row in enumerate(rows[:_LONGEST_TITLE]) if not _is_title(_row(cells, row))), 0
    )
    names = [
        cell or f"column {n + 1}" for n, cell in zip(used, _row(cells, rows[start]), strict=True)
    ]
    rows = rows[start + 1 :]
    unbroken = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    body = cells.slice(rows[0], len(rows)) if unbroken else cells.take(rows)
    table = Table(records.name, body.rename_columns(names), "pandas", records.locate, rows)
    if len(set(names)) == len(names):  # repeated names are refused later
        _refuse_second_header(table)
        refuse_totals(table)
    return table


def _refuse_second_header(table: Table) -> None:
    """Files joined end to end would otherwise gain a user called user_id."""
    headers = table.arrow.column_names
    columns = zip(table.arrow.columns, headers, strict=True)
    repeats = reduce(np.logical_and, (mask(pc.equal(cells, header)) for cells, header in columns))
    if repeats.any():
        place = table.where(first(repeats), headers[0])
        raise DataError(f"{place}: the header appears again", "keep only the first header")


def _is_title(row: list[str]) -> bool:
    """A spreadsheet pads a title to the table's width, so it passes for a row."""
    return not any(row[max(1, len(row) // 2) :]) and len(row) > 1


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    return mask(pc.invert(pc.ascii_is_space(column)))  # DuckDB gives an empty cell as null


def _row(cells: pa.Table, row: int) -> list[str]:
    return [(column[int(row)].as_py() or "").strip() for column in cells.columns]
