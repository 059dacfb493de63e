"""An Excel workbook in which text stays text."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.diagnostics import DataError
from causalrec.tables.cells import floats, mask, plain
from causalrec.tables.texts import stored_texts

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 2**20 - 1, 2**14, 2**15 - 1
_EXACT_BELOW = 1e15  # Excel keeps 15 digits
_HINT = "write a .csv or .parquet file instead"


def write_workbook(table: pa.Table, path: Path) -> None:
    import xlsxwriter

    _check_size(table)
    names = table.column_names
    columns = [_cells(plain(cells), name) for name, cells in zip(names, table.columns, strict=True)]
    with tempfile.TemporaryDirectory() as scratch, path.open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch})
        book.use_zip64()
        # The text format keeps a cell from turning into a formula when somebody edits it.
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(names):
            sheet.write_string(0, column, name, as_text)
        row = 0
        for batch in pa.table(columns, names).to_batches(2**12):
            for cells in zip(*(each.to_pylist() for each in batch.columns), strict=True):
                row += 1
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        sheet.write_string(row, column, cell, as_text)
                    elif cell is not None:
                        sheet.write(row, column, cell)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _check_size(table: pa.Table) -> None:
    sizes = ((len(table), MOST_ROWS, "rows"), (table.num_columns, MOST_COLUMNS, "columns"))
    for count, most, what in sizes:
        if count > most:
            raise DataError(f"the table has {count:,} {what}, and Excel holds {most:,}", _HINT)


def _cells(cells: pa.Array, name: str) -> pa.Array:
    """Numbers and truth values as they are, if Excel can hold them. All else as text."""
    if pa.types.is_floating(cells.type):
        # Through their shortest digits, so that a float32 of 0.1 does not show as 0.100000001.
        cells = pa.array(floats(cells.cast(pa.string())), from_pandas=True)
    if _is_exact_in_excel(cells):
        return cells
    texts = stored_texts(cells)
    lengths = pc.utf8_length(pa.concat_arrays([pa.array([name], texts.type), texts]))
    if (too_long := mask(pc.greater(lengths, LONGEST_TEXT))).any():
        place = f"row {too_long.argmax() + 1}, column {name[:40]}"
        raise DataError(f"{place} is longer than the {LONGEST_TEXT:,} characters of a cell", _HINT)
    return texts


def _is_exact_in_excel(cells: pa.Array) -> bool:
    if pa.types.is_integer(cells.type):
        return not (np.abs(floats(cells)) >= _EXACT_BELOW).any()
    if pa.types.is_floating(cells.type):
        return not np.isinf(floats(cells)).any()
    return pa.types.is_boolean(cells.type)
