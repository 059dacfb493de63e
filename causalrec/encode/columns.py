"""Reading one column of a table as numbers, words, tags or vectors."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.diagnostics import DataError
from causalrec.encode.values import Array, Kind, Raw, Tags, Words
from causalrec.tables import Table
from causalrec.tables.cells import is_id_name, plain
from causalrec.tables.times import holds_counted_times, holds_dates

DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?$")
_TIME_NAME = re.compile(r"(?i)time|date|epoch|(^|[ _])(ts|at|day)($|[ _])")
_ROWS_SAMPLED = 1000


def narrowed(table: Table, names: Iterable[str]) -> Table:
    return replace(table, arrow=table.arrow.select([table.header(name) for name in names]))


def kind_of(table: Table, column: str) -> Kind:
    """What the column holds, if the graph does not say."""
    stored = table.column(column).type
    if is_list(table, column):
        inner = stored.value_type
        return "vector" if pa.types.is_floating(inner) or pa.types.is_decimal(inner) else "tags"
    if is_id_name(column):
        return "words"
    if is_time(table, column):
        return "time"
    return "number" if table.is_numeric(column) else "words"


def is_time(table: Table, column: str) -> bool:
    return is_dated(table, column) or _counts_time(table, column)


def is_dated(table: Table, column: str) -> bool:
    return holds_dates(_sample(table, column))


def _counts_time(table: Table, column: str) -> bool:
    """Read as a time, a log in milliseconds gives the same model as one in seconds."""
    is_likely = _TIME_NAME.search(column) and holds_counted_times(_sample(table, column))
    return bool(is_likely) and holds_counted_times(plain(table.column(column)))


def _sample(table: Table, column: str) -> pa.Array:
    cells = table.column(column)
    return plain((cells.drop_null() if cells.null_count else cells)[:_ROWS_SAMPLED])


def is_list(table: Table, column: str) -> bool:
    stored = table.column(column).type
    return isinstance(stored, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def read(table: Table, column: str, kind: Kind) -> Raw:
    if (kind in ("tags", "vector")) != is_list(table, column):
        holds, wanted = ("lists", "one value") if is_list(table, column) else ("no lists", "a list")
        raise DataError(f"{table.name}, column {column} holds {holds}, but {wanted} a row is read")
    match kind:
        case "number":
            return table.numbers(column)
        case "time":
            return table.times(column)
        case "words":
            return words(table, column)
        case "tags":
            return Tags.of(table.column(column).combine_chunks())
        case "vector":
            return _vectors(table, column)


def words(table: Table, column: str) -> Words:
    """Only distinct values are turned into text, which is most of the cost on a long table."""
    stored = table.column(column).type
    if pa.types.is_nested(stored) or isinstance(stored, pa.BaseExtensionType):
        return Words.of(table.texts(column))
    distinct, codes = table.distinct(column)
    texts, written = distinct.texts(column), distinct.written(column)
    found = replace(Words.of(texts), written=None if written.equals(texts) else Words.of(written))
    if found.written is None and len(found.labels) == len(found):
        return Words(codes, found.labels)
    return found.take(codes)


def _vectors(table: Table, column: str) -> Array:
    lists = table.column(column).combine_chunks()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    filled = np.flatnonzero(lengths)
    width = int(lengths[filled[0]]) if len(filled) else 0
    if len(odd := filled[lengths[filled] != width]):
        raise DataError(
            f"{table.where(int(odd[0]), column)} holds {lengths[odd[0]]} numbers, "
            f"where earlier rows hold {width}",
            "every vector of a column must have the same length",
        )
    try:
        flat = pc.list_flatten(lists).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        raise DataError(f"{table.name}, column {column} must hold lists of numbers") from None
    vectors = np.full((len(lists), max(width, 1)), np.nan)
    vectors[filled] = flat.reshape(len(filled), max(width, 1))
    return vectors
