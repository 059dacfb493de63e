"""Points in time, as seconds since 1970 in UTC."""

from typing import NamedTuple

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
from causalrec.tables.numbers import holds_numbers, read_numbers
from causalrec.tables.sql import map_cells

_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# As seconds this is the year 5138, and as milliseconds 1973.
LARGEST_EPOCH_SECONDS = 1e11
_ROWS_TRIED_FIRST = 1000
_DAY, _DAY_NUMBER_OF_1970 = 86400, 25569
_OUR_ERA, _OUR_DAY_NUMBERS = (3.15e8, 4.1e9), (29_221, 73_050)  # both are 1980 to 2099

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_MONTH_NAMED = ("%d %b {}", "%d %B {}", "%d-%b-{}", "%b %d, {}", "%B %d, {}")
_DAY_FIRST = ("%d/%m/{}", "%d.%m.{}", "%d-%m-{}", *_MONTH_NAMED)
_MONTH_FIRST = ("%m/%d/{}", "%m.%d.{}", "%m-%d-{}", *_MONTH_NAMED)
_DATE = (
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[ -]MONTH[ -]\d\d(\d\d)?|MONTH \d\d?, \d{4})([ T]\d\d?:\d\d.*)?"
).replace("MONTH", "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_ISO_HINT = "write times as 2024-01-31 or 2024-01-31 18:30:00, or as epoch seconds"


def read_times(cells: pa.Array) -> NDArray[np.float64]:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        return floats(cells.cast(pa.int64())) / _TICKS_A_SECOND[cells.type.unit]
    if not is_text(cells) or holds_numbers(cells.drop_null()[:_ROWS_TRIED_FIRST]):
        return _from_numbers(read_numbers(cells))
    return _from_texts(without_missing_words(trimmed(cells)))


def holds_dates(cells: pa.Array) -> bool:
    """Whether these are timestamps, or text in one of the forms of a date."""
    if not is_text(cells):
        return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    texts = without_missing_words(trimmed(cells)).drop_null()
    return bool(2 * matches(texts, _DATE).sum() > len(texts))


def holds_counted_times(cells: pa.Array) -> bool:
    """Whether these numbers all fall in our era, as epoch times or as a spreadsheet's days."""
    try:
        seconds = read_times(cells) if holds_numbers(cells) else np.zeros(1)
    except BadCell:
        return False
    return _all_within(seconds, _OUR_ERA) or _all_within(seconds, _OUR_DAY_NUMBERS)


def on_scale_of(known: float, times: NDArray[np.float64]) -> NDArray[np.float64]:
    """A number such as 45322 may be a spreadsheet's date or a counter. It is taken for a date only
    when it meets one: here `times` are brought to the unit of a `known` time.
    """
    wanted, given = _clock_of(np.array([known])), _clock_of(times)
    if not (wanted and given) or wanted == given:
        return times
    seconds = np.round((times - given.origin) / given.ticks, 3)
    return seconds * wanted.ticks + wanted.origin


class _Clock(NamedTuple):
    ticks: float
    """How many it counts in a second."""
    origin: float = 0
    """What it read as 1970 began."""


def _clock_of(times: NDArray[np.float64]) -> _Clock | None:
    if _all_within(times, _OUR_DAY_NUMBERS):
        return _Clock(1 / _DAY, _DAY_NUMBER_OF_1970)
    clocks = map(_Clock, _TICKS_A_SECOND.values())
    return next((each for each in clocks if _all_within(times / each.ticks, _OUR_ERA)), None)


def _all_within(values: NDArray[np.float64], bounds: tuple[float, float]) -> bool:
    filled = values[~np.isnan(values)]
    return bool(len(filled) and bounds[0] <= filled.min() and filled.max() <= bounds[1])


def _from_numbers(values: NDArray[np.float64]) -> NDArray[np.float64]:
    filled = ~np.isnan(values)
    if np.all((values[filled] >= 1900_01_01) & (values[filled] <= 2100_12_31)):
        digits = pa.array(values, mask=~filled)
        dates = floats(map_cells("epoch(try_strptime(cell::BIGINT::VARCHAR, '%Y%m%d'))", digits))
        if not np.isnan(dates[filled]).any():
            return dates
    for _ in ("ms", "us", "ns"):
        values = np.where(np.abs(values) > LARGEST_EPOCH_SECONDS, values / 1000, values)
    return values


def _from_texts(texts: pa.Array) -> NDArray[np.float64]:
    # Without the guard, DuckDB would read 01/02/24 as a day of the year 1.
    year_first = (
        r"CASE WHEN regexp_matches(cell, '^\d{4}\D') THEN TRY_CAST(cell AS TIMESTAMPTZ) END"
    )
    seconds = floats(map_cells(f"epoch({year_first})", texts))
    rest = np.flatnonzero(mask(texts.is_valid()) & np.isnan(seconds))
    if len(rest):
        try:
            seconds[rest] = _from_local_dates(texts.take(rest))
        except BadCell as bad:
            raise BadCell(int(rest[bad.row]), bad.problem, bad.hint) from None
    return seconds


def _from_local_dates(texts: pa.Array) -> NDArray[np.float64]:
    """The column as a whole settles whether the day or the month comes first."""
    readings = (_with_formats(texts, _DAY_FIRST), _with_formats(texts, _MONTH_FIRST))
    best, other = sorted(readings, key=lambda seconds: int(np.isnan(seconds).sum()))
    if np.isnan(best).any():
        row = first(np.isnan(best))
        problem = "is not a time" if np.isnan(other[row]) else "swaps the others' day and month"
        raise BadCell(row, f"{quoted(texts, row)} {problem}", _ISO_HINT)
    if not np.isnan(other).any() and (best != other).any():
        row = first(best != other)
        raise BadCell(row, f"{quoted(texts, row)} could be day first or month first", _ISO_HINT)
    return best


def _with_formats(texts: pa.Array, dates: tuple[str, ...]) -> NDArray[np.float64]:
    encoded = pc.dictionary_encode(texts)
    # %y goes first, since %Y would take 24 for the year 24.
    formats = [d.format(year) + clock for d in dates for year in ("%y", "%Y") for clock in _CLOCKS]
    seconds = floats(map_cells(f"epoch(try_strptime(cell, {formats}))", encoded.dictionary))
    return seconds[encoded.indices.to_numpy()]
