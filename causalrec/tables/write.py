"""The one way out for a table."""

import csv
import io
import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from causalrec.diagnostics import DataError, UsageError
from causalrec.drafts import drafted
from causalrec.tables.cells import folded, is_id_name, is_text, plain
from causalrec.tables.texts import stored_texts
from causalrec.tables.workbook import write_workbook


def check_output(path: str | os.PathLike[str]) -> None:
    """Refuses a path that `write_table` could not write, before any work is spent on it."""
    target = Path(path).expanduser().absolute()
    if target.is_dir():
        raise UsageError(f"{path} is a folder", f"name a file, such as {Path(path, 'out.csv')}")
    _writer_for(target)
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DataError(f"{path} cannot be written: {folder} is not a writable folder")


def write_table(
    arrow_table: pa.Table, path: str | os.PathLike[str], ids: Collection[str | None] = ()
) -> None:
    """The file appears whole or not at all. `ids` adds to the columns named like ids."""
    check_output(path)
    writer, named = _writer_for(Path(path)), {folded(name) for name in ids if name}
    if writer is not pq.write_table:
        arrow_table = _with_ids_as_text(arrow_table, named)
    try:
        with drafted(path) as draft:
            writer(arrow_table, draft)
    except pa.ArrowException as error:
        raise DataError(f"{path} could not be written: {error}") from None


def _with_ids_as_text(table: pa.Table, ids: Collection[str]) -> pa.Table:
    """Or else the float id 10000000000 would be written as 1e+10."""
    columns = [
        stored_texts(plain(cells))
        if (folded(name) in ids or is_id_name(name)) and not pa.types.is_nested(cells.type)
        else cells
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, table.column_names)


def _writer_for(path: Path) -> Callable[[pa.Table, Path], None]:
    writers: dict[str, Callable[[pa.Table, Path], None]] = {
        ".csv": partial(_write_delimited, separator=",", compression=None),
        ".csv.gz": partial(_write_delimited, separator=",", compression="gzip"),
        ".tsv": partial(_write_delimited, separator="\t", compression=None),
        ".tsv.gz": partial(_write_delimited, separator="\t", compression="gzip"),
        ".parquet": pq.write_table,
        ".xlsx": write_workbook,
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
