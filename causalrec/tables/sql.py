"""DuckDB, kept offline and independent of the machine's time zone."""

import duckdb
import pyarrow as pa


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def map_cells(expression: str, cells: pa.Array) -> pa.Array:
    """A SQL expression over `cell`, for each cell in order."""
    with connect() as connection:
        mapped = connection.from_arrow(pa.table({"cell": cells})).project(expression)
        return mapped.to_arrow_table().column(0).combine_chunks()
