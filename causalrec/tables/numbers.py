"""Numbers, from typed columns or from text as people and spreadsheets write it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from causalrec.tables.cells import (
    BadCell,
    first,
    floats,
    is_text,
    mask,
    matches,
    quoted,
    trimmed,
    without_missing_words,
)


@dataclass(frozen=True)
class _Notation:
    decimal: str
    thousands: str

    @property
    def pattern(self) -> str:
        grouped = rf"[1-9]\d{{0,2}}([{self.thousands}]\d{{3}})+"
        point = f"[{self.decimal}]"
        return rf"[+-]?(({grouped}|\d+)({point}\d*)?|{point}\d+)(e[+-]?\d+)?"

    def read(self, texts: pa.Array) -> NDArray[np.float64]:
        """NaN where a cell is not a number in this notation."""
        texts = pc.if_else(matches(texts, self.pattern), texts, pa.scalar(None, texts.type))
        texts = pc.replace_substring_regex(texts, f"[{self.thousands}]", "")
        return floats(pc.replace_substring(texts, self.decimal, "."))


_GLANCE = 1000
_SPACES = " \u00a0\u202f'’"
_UNIT = r"(\pZ?[\p{Sc}%]\pZ?)?"
_POINT = _Notation(decimal=".", thousands="," + _SPACES)
_COMMA = _Notation(decimal=",", thousands="." + _SPACES)


def holds_numbers(cells: pa.Array) -> bool:
    """Whether most filled cells are numbers, and none is a zero-padded code such as `007`."""
    if not is_text(cells):
        return _is_number_type(cells.type)
    if _is_plain(cells[:_GLANCE]) and _is_plain(cells):
        padded = pc.and_not(pc.starts_with(cells, "0"), pc.starts_with(cells, "0."))
        return not matches(pc.unique(cells.filter(padded)), r"0\d+").any()
    distinct = pc.value_counts(cells)
    texts, counts = _tidied(distinct.field("values")), distinct.field("counts").to_numpy()
    if matches(texts, r"0\d+").any():
        return False
    # Prices and percentages count, so that they are refused and not taken for categories.
    numeric = matches(texts, f"{_UNIT}({_POINT.pattern}|{_COMMA.pattern}){_UNIT}")
    return bool(2 * counts[numeric].sum() > counts[mask(texts.is_valid())].sum())


def read_numbers(cells: pa.Array) -> NDArray[np.float64]:
    if is_text(cells):
        values = _parse(cells)
    elif _is_number_type(cells.type):
        values = floats(cells)
    else:
        row = first(mask(cells.is_valid()))
        raise BadCell(row, f"{quoted(cells, row)} is not a number, but a {cells.type}")
    if np.isinf(values).any():
        row = first(np.isinf(values))
        raise BadCell(row, f"{quoted(cells, row)} is not a finite number")
    return values


def _is_plain(cells: pa.Array) -> bool:
    """Whether Arrow reads every filled cell as a finite number, which is far quicker to ask."""
    with suppress(pa.ArrowInvalid):
        return bool(np.isfinite(floats(cells)).sum() == len(cells) - cells.null_count > 0)
    return False


def _is_number_type(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _parse(cells: pa.Array) -> NDArray[np.float64]:
    try:
        return floats(cells)
    except pa.ArrowInvalid:
        return _parse_by_notation(cells)


def _parse_by_notation(cells: pa.Array) -> NDArray[np.float64]:
    """The column as a whole settles whether a comma marks decimals or thousands."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    texts, codes = _tidied(encoded.dictionary), encoded.indices.to_numpy()
    filled = mask(texts.is_valid())[codes]
    by_point, by_comma = _POINT.read(texts)[codes], _COMMA.read(texts)[codes]
    best, other = sorted((by_point, by_comma), key=lambda values: int(np.isnan(values).sum()))

    unread = filled & np.isnan(best)
    if unread.any():
        row = first(unread)
        if np.isnan(other[row]):
            hint = "correct the cell, or use category(...) if the column holds categories"
            raise BadCell(row, f"{quoted(cells, row)} is not a number", hint)
        problem = f"{quoted(cells, row)} has another decimal mark than the rest of the column"
        raise BadCell(row, problem, "write all numbers of a column in the same way")

    differs = filled & (best != other)
    if differs.any() and not np.isnan(other[filled]).any():
        row = first(differs)
        problem = f"{quoted(cells, row)} could be {by_point[row]:.12g} or {by_comma[row]:.12g}"
        raise BadCell(row, problem, "write numbers with a decimal point and no thousands mark")
    return best


def _tidied(texts: pa.Array) -> pa.Array:
    texts = pc.ascii_lower(without_missing_words(trimmed(texts)))
    for written, meant in (("^true$", "1"), ("^false$", "0"), ("^−", "-")):
        texts = pc.replace_substring_regex(texts, written, meant)
    return texts
