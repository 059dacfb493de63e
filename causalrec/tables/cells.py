"""What the readers of texts, numbers and times share."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# How R, pandas, spreadsheets and databases export a missing number. As ids they are plain text.
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")


class BadCell(Exception):
    """A cell that cannot be read. The table adds its file, row and column."""

    def __init__(self, row: int, problem: str, hint: str | None = None) -> None:
        super().__init__(problem)
        self.row, self.problem, self.hint = row, problem, hint


def folded(column: str) -> str:
    """A column's name as tables match it."""
    return re.sub(r"[\s_-]+", "", column).casefold()


def is_id_name(column: str) -> bool:
    return bool(re.search(r"(?i:(^|[\s_.-])id)$|[a-z]I[dD]$", column))


def plain(column: pa.ChunkedArray) -> pa.Array:
    """One array without dictionary encoding, with every kind of text as `large_string`."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        parts = [plain(pa.chunked_array([c.dictionary])).take(c.indices) for c in column.chunks]
        return pa.concat_arrays(parts) if parts else pa.array([], pa.large_string())
    if pa.types.is_string(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
        column = column.cast(pa.large_string())
    return column.combine_chunks()


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_large_string(cells.type)


def trimmed(texts: pa.Array) -> pa.Array:
    """Without surrounding spaces, and null where nothing else is left."""
    texts = pc.utf8_trim_whitespace(texts)
    return _null_where(pc.equal(texts, ""), texts)


def without_missing_words(texts: pa.Array) -> pa.Array:
    return _null_where(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING_WORDS)), texts)


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which cells the pattern matches whole. Empty cells match nothing."""
    return mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def floats(numbers: pa.Array) -> NDArray[np.float64]:
    return numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)


def first(flags: NDArray[np.bool_]) -> int:
    return int(flags.argmax())


def quoted(cells: pa.Array, row: int) -> str:
    text = str(cells[row].as_py())
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _null_where(flags: pa.Array, texts: pa.Array) -> pa.Array:
    if not pc.any(flags).as_py():
        return texts
    return pc.if_else(flags, pa.scalar(None, texts.type), texts)
