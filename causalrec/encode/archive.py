"""Saving what was learned as JSON, safetensors and Parquet. Loading runs nothing from a file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from safetensors import SafetensorError

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import calls, codecs, ids, inputs, statistics, values
from causalrec.encode.inputs import Learned
from causalrec.syntax import tree
from causalrec.tables import Table

FORMAT = 1
OUTLINE, NUMBERS, CELLS = "encoder.json", "encoder.safetensors", "encoder.parquet"

_RECORDS: Mapping[str, type] = {
    record.__name__: record
    for record in (
        *(Learned, inputs.Input, inputs.IdField, inputs.ColumnField, inputs.HistoryField),
        *(inputs.Profile, inputs.Period, calls.Staging, ids.Ids, ids.Join, values.Bags),
        *(codecs.CategoryCodec, codecs.TagsCodec, codecs.NumberCodec, Diagnostic),
        *(statistics.Bins, statistics.Shares, statistics.Summary),
        *(tree.Name, tree.Text, tree.Number, tree.Call, tree.Keyword),
        *(tree.Unary, tree.Binary, tree.Conditional),
    )
}
"""The only classes that a saved outline can name."""


def save(learned: Learned, folder: Path) -> None:
    archive = _Archive()
    outline = {"format": FORMAT, "learned": archive.put(learned)}
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(outline, ensure_ascii=False, indent=1)
    (folder / OUTLINE).write_text(text, encoding="utf-8")
    (folder / NUMBERS).write_bytes(safetensors.numpy.save(archive.numbers))
    # One row of lists, since the arrays differ in length and type.
    lists = {key: pa.LargeListArray.from_arrays([0, len(a)], a) for key, a in archive.cells.items()}
    pq.write_table(pa.table(lists), folder / CELLS)


def load(folder: Path) -> Learned:
    hint = "fit the graph again"
    try:
        outline = json.loads((folder / OUTLINE).read_text(encoding="utf-8"))
        if outline["format"] != FORMAT:
            message = f"{folder / OUTLINE} has format {outline['format']}, and {FORMAT} is needed"
            raise DataError(message, hint)
        lists = pq.ParquetFile(folder / CELLS).read()
        cells = {key: lists[key].combine_chunks().flatten() for key in lists.column_names}
        numbers = safetensors.numpy.load((folder / NUMBERS).read_bytes())
        learned = _Archive(numbers, cells).get(outline["learned"])
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as problem:
        raise DataError(f"the encoder in {folder} cannot be read: {problem}", hint) from None
    if not isinstance(learned, Learned):
        raise DataError(f"{folder / OUTLINE} does not describe an encoder", hint)
    return learned


@dataclass(frozen=True)
class _Archive:
    """Turns values into JSON and back, setting arrays aside under numbered keys."""

    numbers: dict[str, values.Array] = field(default_factory=dict)
    cells: dict[str, pa.Array] = field(default_factory=dict)

    def put(self, value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case tuple():
                return [self.put(each) for each in value]
            case Mapping():
                return {"is": "map", "of": {key: self.put(each) for key, each in value.items()}}
            case np.ndarray():
                self.numbers[key := str(len(self.numbers))] = np.require(value, requirements="C")
                return {"is": "numbers", "key": key}
            case pa.Array():
                self.cells[key := str(len(self.cells))] = value
                return {"is": "cells", "key": key}
            case Table(name=name, arrow=arrow):
                columns = {header: arrow[header].combine_chunks() for header in arrow.column_names}
                return {"is": "table", "name": name, "columns": self.put(columns)}
        names = (part.name for part in fields(value) if part.name != "span")
        return {"is": type(value).__name__, **{n: self.put(getattr(value, n)) for n in names}}

    def get(self, outline: Any) -> Any:
        match outline:
            case list():
                return tuple(self.get(each) for each in outline)
            case {"is": "map", "of": dict(entries)}:
                return {key: self.get(each) for key, each in entries.items()}
            case {"is": "numbers", "key": key}:
                return self.numbers[key]
            case {"is": "cells", "key": key}:
                return self.cells[key]
            case {"is": "table", "name": name, "columns": columns}:
                return Table(name, pa.table(self.get(columns)))
            case {"is": record, **parts}:
                return _RECORDS[record](
                    **{str(name): self.get(each) for name, each in parts.items()}
                )
        return outline
