"""Tables in and out: files and data frames become one `Table`, whose cells are read on demand."""

from causalrec.tables.read import TableSource, read_table
from causalrec.tables.table import Table
from causalrec.tables.write import check_output, write_table

__all__ = ["Table", "TableSource", "check_output", "read_table", "write_table"]
