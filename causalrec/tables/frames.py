"""Data frames of any library that Narwhals knows."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import pyarrow as pa

from causalrec.diagnostics import UsageError
from causalrec.tables.table import Table


@dataclass(frozen=True)
class _LabelFinder:
    index: Any

    def __call__(self, row: int) -> str:
        return f"row {self.index[row]}"


def read_frame(source: Any, name: str) -> Table:
    if isinstance(source, pa.Table | pa.RecordBatch):
        return Table(name, _without_views(pa.table(source)), "arrow")
    if nw.dependencies.is_pandas_dataframe(source):
        index = source.index
        return Table(name, _from_pandas(source), "pandas", _LabelFinder(index), None, index)
    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise UsageError(
            f"{name} is a {type(source).__name__}, not a table",
            "pass the path of a CSV or Parquet file, or a pandas, Polars or Arrow table",
        )
    arrow = (frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_arrow()
    return Table(name, arrow, "polars" if frame.implementation.is_polars() else "pandas")


def _from_pandas(frame: Any) -> pa.Table:
    columns = list(frame.items())
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + columns
    return pa.table([_cells(values) for _, values in columns], [str(name) for name, _ in columns])


def _cells(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Python objects of mixed types, or integers past 64 bits: their text is exact.
        return pa.array(values.astype("string"), from_pandas=True)


def _without_views(table: pa.Table) -> pa.Table:
    """Arrow cannot take rows from string views, which Polars hands over."""
    columns = [
        column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)
