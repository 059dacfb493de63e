from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from causalrec.diagnostics import DataError
from causalrec.tables import read_table

EVENING = datetime(2024, 1, 31, 18, 30, tzinfo=UTC)
SECONDS, MIDNIGHT = 1706725800, 1706659200


def table(cells):
    return read_table(pa.table({"x": cells}), "log")


@pytest.mark.parametrize(
    "cells",
    [
        [7, None, 10_000_000_000],
        [7.0, np.nan, 1e10],
        ["7", "", " 10000000000 "],
        ["7.0", None, "10000000000.0"],
        [Decimal(7), None, Decimal(10_000_000_000)],
        pa.array(["7", None, "10000000000"]).dictionary_encode(),
    ],
)
def test_an_id_has_one_text_however_it_is_stored(cells):
    assert table(cells).texts("x").to_pylist() == ["7", None, "10000000000"]


@pytest.mark.parametrize(
    "ids", [["7", "7.0", "007", "7.00", "7e0"], ["1.10", "1.1"], ["True", "true", "NA", "null"]]
)
def test_different_ids_stay_different(ids):
    assert table(ids).texts("x").to_pylist() == ids


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ([True, False], ["True", "FALSE"]),
        ([3.5, 4.0], ["3.5", "4.0"]),
        ([date(2024, 1, 31)], ["2024-01-31"]),
    ],
)
def test_typed_categories_match_their_text(typed, written):
    assert table(typed).texts("x") == table(written).texts("x")


def test_ids_that_a_float_has_rounded_are_refused():
    with pytest.raises(DataError, match=r"row 1, column x: .* stored as a float"):
        table([1.0, 1234567890123456789.0]).texts("x")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2e3", None], [1.5, -2000, np.nan]),
        ([" 1 ", "", "NA", "+2"], [1, np.nan, np.nan, 2]),
        (["TRUE", "false"], [1, 0]),
        ([True, None], [1, np.nan]),
        (["0,5", "1,234", "−3"], [0.5, 1.234, -3]),
        (["0,125"], [0.125]),
        (["1.234,5", "2 000,25"], [1234.5, 2000.25]),
        (["1,234", "0.5"], [1234, 0.5]),
        ([Decimal("0.25")], [0.25]),
    ],
)
def test_numbers(cells, expected):
    assert table(cells).is_numeric("x")
    np.testing.assert_array_equal(table(cells).numbers("x"), expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "two", "3"], "'two' is not a number"),
        (["5", "1,234"], "'1,234' could be 1234 or 1.234"),
        (["0.5", "0,5", "0.7"], "'0,5' has another decimal mark"),
        (["1", "inf", "2"], "'inf' is not a finite number"),
    ],
)
def test_a_numeric_column_names_its_bad_cell(cells, cause):
    assert table(cells).is_numeric("x")
    with pytest.raises(DataError, match=f"log, row 1, column x: {cause}"):
        table(cells).numbers("x")


@pytest.mark.parametrize("cells", [["S", "M", "42"], ["02134", "90210"], [None], [EVENING]])
def test_words_codes_and_times_are_not_numeric(cells):
    assert not table(cells).is_numeric("x")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (EVENING, SECONDS),
        (EVENING.date(), MIDNIGHT),
        ("2024-01-31 18:30:00", SECONDS),
        ("2024-01-31T18:30:00.5Z", SECONDS + 0.5),
        ("2024-01-31T20:30:00+02:00", SECONDS),
        ("2024/01/31", MIDNIGHT),
        ("31.01.2024 18:30", SECONDS),
        ("1/31/24 6:30 PM", SECONDS),
        ("Jan 31, 2024", MIDNIGHT),
        (20240131, MIDNIGHT),
        (str(SECONDS), SECONDS),
        (SECONDS * 1000, SECONDS),
        (SECONDS * 10**9, SECONDS),
        (12, 12),
    ],
)
def test_times(cell, expected):
    np.testing.assert_array_equal(table([cell, None]).times("x"), [expected, np.nan])


def test_one_clear_date_settles_the_order_of_day_and_month():
    assert table(["01/02/2024", "31/01/2024"]).times("x").tolist() == [MIDNIGHT + 86400, MIDNIGHT]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/01/2024", "01/02/2024"], "could be day first or month first"),
        (["31/01/2024", "01/31/2024"], "swaps the others' day and month"),
        (["2024-01-31", "2024-02-31"], "is not a time"),
        (["2024-01-31", "yesterday"], "is not a time"),
    ],
)
def test_an_unclear_time_is_refused(cells, cause):
    with pytest.raises(DataError, match=f"log, row 1, column x: .*{cause}"):
        table(cells).times("x")


@pytest.mark.parametrize("cells", [[None, None], ["", " "]])
def test_an_empty_column_reads_as_missing(cells):
    assert table(cells).texts("x").null_count == 2
    assert np.isnan([table(cells).numbers("x"), table(cells).times("x")]).all()
