"""The known users or items, and the tables joined to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.diagnostics import DataError
from causalrec.encode import columns
from causalrec.encode.values import Array, Words, gaps, some_row_of_each
from causalrec.schema import Owner
from causalrec.tables import Table
from causalrec.tables.cells import first, matches

_ROUNDED_BY_A_SPREADSHEET = r"\d[.,]\d{1,9}E\+(1[1-9]|[2-9]\d)"


@dataclass(frozen=True, eq=False)
class Ids:
    """`texts[code - 1]` is the id with that code, and `raw` holds it in the type it came in."""

    column: str
    texts: pa.Array
    raw: pa.Array

    @staticmethod
    def learn(column: str, found: Sequence[tuple[Table, Words]]) -> Ids:
        texts, spelled = pa.array([], pa.string()), []
        for table, words in found:
            _refuse_lookalikes(table, column, words)
            spelled.append((table, words := words.spelled_as(texts)))
            texts = pc.unique(pa.concat_arrays([texts, words.labels]))
        texts = _sorted(texts)
        return Ids(column, texts, _as_they_came(column, texts, spelled))

    @property
    def size(self) -> int:
        """The number of codes, with 0 for an unseen id."""
        return len(self.texts) + 1


@dataclass(frozen=True, eq=False)
class Join:
    """A table about users or items. `rows[code]` is that id's row, or NOWHERE."""

    owner: Owner
    table: Table
    rows: Array


def read_ids(table: Table, column: str) -> Words:
    if ("ids", column) not in table.memo:  # learning and encoding both read them
        table.memo["ids", column] = columns.words(table, column)
    words = table.memo["ids", column]
    if len(empty := np.flatnonzero(gaps(words))):
        raise DataError(
            f"{table.where(int(empty[0]), column)}: the id is empty", "fill it in or drop the row"
        )
    if (rounded := matches(words.labels, _ROUNDED_BY_A_SPREADSHEET)).any():
        row = first(rounded[words.codes])
        raise DataError(
            f"{table.where(row, column)}: {words.labels[words.codes[row]]} has lost digits",
            "a spreadsheet shortens long ids; export the column again, formatted as text",
        )
    return words


def _refuse_lookalikes(table: Table, column: str, words: Words) -> None:
    """Two spellings that look alike may be one id or two, and only one of them could come back."""
    if words.written is None or len(words.written.labels) == len(words.labels):
        return
    spellings = words.written.codes
    first_rows = np.unique(words.codes, return_index=True)[1][words.codes]
    row = first(spellings != spellings[first_rows])
    this, earlier = (words.written.labels[spellings[n]].as_py() for n in (row, first_rows[row]))
    raise DataError(
        f"{table.where(row, column)}: the id {this!a} is spelled {earlier!a} in an earlier row",
        "spell it in one way, or give different ids different looks",
    )


def _sorted(texts: pa.Array) -> pa.Array:
    """Whole numbers sort as numbers, so codes are the same from CSV as from Parquet."""
    keys = {"text": texts}
    if pc.all(pc.ascii_is_decimal(texts)).as_py():
        keys = {"digits": pc.binary_length(texts), **keys}
    return texts.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))


def _as_they_came(column: str, texts: pa.Array, found: Sequence[tuple[Table, Words]]) -> pa.Array:
    """The ids in the log's type, or as text if another table has one that the type cannot hold."""
    parts: list[pa.Array] = []
    covered = pa.array([], pa.string())
    for table, words in found:
        new = pc.invert(pc.is_in(words.labels, value_set=covered))
        rows = some_row_of_each(words.codes, len(words.labels))[new.to_numpy(zero_copy_only=False)]
        raw, labels = table.column(column).take(rows).combine_chunks(), words.labels.filter(new)
        if pa.types.is_dictionary(raw.type):
            raw = raw.dictionary_decode()
        if parts and raw.type != parts[0].type:
            raw = _exactly_as(labels, parts[0].type)
        if raw is None:
            return texts
        parts.append(raw)
        covered = pa.concat_arrays([covered, labels])
    return pa.concat_arrays(parts).take(pc.index_in(texts, value_set=covered))


def _exactly_as(texts: pa.Array, wanted: pa.DataType) -> pa.Array | None:
    try:
        cast = texts.cast(wanted)
        return cast if cast.cast(pa.string()).equals(texts) else None
    except pa.ArrowException:
        return None
