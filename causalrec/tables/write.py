"""The one way out for a table."""

import csv
import io
import os
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from causalrec.diagnostics import DataError, UsageError
from causalrec.tables.cells import is_text, plain


def check_output(path: str | os.PathLike[str]) -> None:
    """Refuses a path that `write_table` could not write, before any work is spent on it."""
    target = Path(path).expanduser().absolute()
    if target.is_dir():
        raise UsageError(f"{path} is a folder", f"name a file, such as {Path(path, 'out.csv')}")
    _writer_for(target)
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DataError(f"{path} cannot be written: {folder} is not a writable folder")


def write_table(arrow_table: pa.Table, path: str | os.PathLike[str]) -> None:
    """Writes beside the target and then renames, so the file appears whole or not at all."""
    check_output(path)
    target = Path(path).expanduser().absolute()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _writer_for(target)(arrow_table, draft)
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{path} could not be written: {error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _writer_for(path: Path) -> Callable[[pa.Table, Path], None]:
    writers: dict[str, Callable[[pa.Table, Path], None]] = {
        ".csv": partial(_write_delimited, separator=",", compression=None),
        ".csv.gz": partial(_write_delimited, separator=",", compression="gzip"),
        ".tsv": partial(_write_delimited, separator="\t", compression=None),
        ".tsv.gz": partial(_write_delimited, separator="\t", compression="gzip"),
        ".parquet": pq.write_table,
    }
    for suffix, writer in writers.items():
        if path.name.lower().endswith(suffix):
            return writer
    raise UsageError(
        f"the name {path.name} does not say which format to write",
        f"end it in one of {', '.join(writers)}",
    )


def _write_delimited(table: pa.Table, path: Path, separator: str, compression: str | None) -> None:
    for column in table.schema:
        if pa.types.is_nested(column.type):
            problem = f"the column {column.name} holds {column.type}, which CSV cannot"
            raise DataError(problem, "write a .parquet file instead")
    columns = [plain(column) for column in table.columns]
    # Arrow quotes all text or none, and most tables read better with none.
    needs_quotes = any(
        pc.any(pc.match_substring_regex(cells, r'[,;|\t"\r\n]')).as_py()
        for cells in columns
        if is_text(cells)
    )
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(table.column_names)
    with pa.output_stream(path, compression=compression) as out:
        out.write(header.getvalue().encode())
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), out, options)
