"""Rows kept on disk, in files without a name, which vanish however the process ends."""

import os
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from causalrec.diagnostics import DataError
from causalrec.encode.values import Array


class Scratch:
    def __init__(self) -> None:
        with _room():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def append(self, content: pa.Buffer | memoryview) -> tuple[int, int]:
        """Where it starts, and its length."""
        with _room():
            place = self._file.seek(0, os.SEEK_END), self._file.write(content)
            self._file.flush()
        return place

    def read(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        return self._file.read(length)

    def mapped(self, dtype: DTypeLike) -> Array:
        """The whole file, as an array whose pages the system may take back."""
        return np.memmap(self._file, dtype, "r+")


class Buckets:
    """Numbered tables that grow by pieces."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._places: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.rows: Counter[int] = Counter()

    def add(self, number: int, rows: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        self._places[number].append(self._scratch.append(sink.getvalue()))
        self.rows[number] += len(rows)

    def deal(self, rows: pa.Table, numbers: Array, kept: Container[int]) -> None:
        """Each row goes to the bucket of its number, if that one is kept here."""
        sizes = np.bincount(numbers)
        narrow = numbers.astype(np.min_scalar_type(len(sizes)))  # which sorts in linear time
        order = np.argsort(narrow, kind="stable")
        for number, chosen in enumerate(np.split(order, np.cumsum(sizes[:-1]))):
            if len(chosen) and number in kept:
                self.add(number, rows.take(chosen))

    def read(self, number: int) -> pa.Table:
        pieces = (self._scratch.read(*place) for place in self._places[number])
        return pa.concat_tables(pa.ipc.open_stream(piece).read_all() for piece in pieces)


@contextmanager
def _room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"scratch space in {tempfile.gettempdir()} failed: {error.strerror or error}"
        raise DataError(message, "set TMPDIR to a folder on a disk with more room") from None
