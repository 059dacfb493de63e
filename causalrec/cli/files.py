"""A command's inputs and outputs. Outputs are checked before any work is spent on them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from causalrec.diagnostics import DataError, UsageError
from causalrec.drafts import drafted

if TYPE_CHECKING:
    from causalrec.tables import Table

Input = str | Path | None


def table_at(path: str | None, encoding: str) -> Table | None:
    """Results come back from it as Arrow tables, which keep every cell as it was."""
    if path is None:
        return None
    from causalrec.tables import read_table

    return replace(read_table(path, encoding=encoding), kind="arrow")


def log_at(path: str, encoding: str) -> Table | str | None:
    """Parquet stays unread, since it may have to stream."""
    from causalrec.tables.read import is_parquet

    return path if is_parquet(Path(path).expanduser()) else table_at(path, encoding)


def tables_at(paths: list[str] | None, encoding: str) -> list[Table | None]:
    return [table_at(path, encoding) for path in paths or ()]


def file_of(graph: str) -> str | None:
    """None for a shipped graph, whose name a run folder may well share."""
    return graph if os.path.isfile(graph) else None


def check_spares_inputs(outputs: Iterable[Path], inputs: Iterable[Input]) -> None:
    sources = [path for each in inputs if each and (path := Path(each).expanduser()).exists()]
    for output in map(Path.expanduser, outputs):
        for source in sources:
            if output.exists() and output.samefile(source):
                raise UsageError(f"{output} is an input of this command", "choose another output")
            if source.is_dir() and output.resolve().is_relative_to(source.resolve()):
                message = f"{output} would become a part of the table {source}"
                raise UsageError(message, "choose another output")


def check_writable(output: Path, inputs: Iterable[Input]) -> None:
    check_spares_inputs([output], inputs)
    if output.is_dir():
        raise UsageError(f"{output} is a folder", "name a file")
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not os.access(nearest, os.W_OK) or (nearest != output and not nearest.is_dir()):
        raise DataError(f"{output} cannot be written", f"check that {nearest} is writable")


def write_file(output: Path, content: bytes) -> None:
    with drafted(output) as draft:
        draft.write_bytes(content)
