"""A table that is read a piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from causalrec.tables.table import Table

PIECE_ROWS, HEAD_ROWS = 2**20, 2**12


class LongTable(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def head(self) -> Table:
        """The first rows. Its `locate` knows every row."""

    def __len__(self) -> int: ...

    def pieces(self, columns: Sequence[str]) -> Iterator[pa.Table]: ...

    def fingerprint(self) -> str: ...


@dataclass(frozen=True)
class Sliced:
    """A table that is in memory already."""

    table: Table

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def head(self) -> Table:
        table = self.table
        return Table(table.name, table.arrow[:HEAD_ROWS], table.kind, table.row_name)

    def __len__(self) -> int:
        return len(self.table)

    def pieces(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        arrow = self.table.arrow.select(columns)
        return (arrow.slice(start, PIECE_ROWS) for start in range(0, len(arrow), PIECE_ROWS))

    def fingerprint(self) -> str:
        return self.table.fingerprint()
