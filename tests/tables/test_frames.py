import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from causalrec.diagnostics import DataError, UsageError
from causalrec.tables import read_table

COLUMNS = {"user_id": ["007", "a"], "rating": [4.0, 2.5]}


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (pd.DataFrame, pd.DataFrame),
        (lambda columns: pd.DataFrame(columns).astype("category"), pd.DataFrame),
        (lambda columns: pd.DataFrame(columns).set_index("user_id"), pd.DataFrame),
        (pl.DataFrame, pl.DataFrame),
        (pl.LazyFrame, pl.DataFrame),
        (lambda columns: pl.DataFrame(columns).cast({"user_id": pl.Categorical}), pl.DataFrame),
        (pa.table, pa.Table),
        (lambda columns: pa.table(pl.DataFrame(columns)), pa.Table),
    ],
)
def test_any_frame_goes_in_and_its_own_kind_comes_out(make, kind):
    table = read_table(make(COLUMNS))
    assert table.take([1, 0]).texts("user_id").to_pylist() == ["a", "007"]
    assert table.numbers("rating").tolist() == [4, 2.5]
    assert isinstance(table.like(table.arrow), kind)
    assert table.fingerprint() == read_table(pa.table(COLUMNS)).fingerprint()


def test_python_objects_keep_their_text():
    frame = pd.DataFrame({"mixed": [7, "a", None], "long": [10**20, 10**20 + 1, 1]})
    assert read_table(frame).texts("mixed").to_pylist() == ["7", "a", None]
    assert read_table(frame).texts("long")[1].as_py() == "100000000000000000001"


def test_a_pandas_row_goes_by_its_index_label():
    table = read_table(pd.DataFrame(COLUMNS, index=[40, 50]), "log")
    assert table.where(1, "rating") == "log, row 50, column rating"


def test_taking_no_rows_leaves_readable_columns():
    table = read_table(pa.table(COLUMNS)).take([])
    assert len(table.texts("user_id")) == len(table.numbers("rating")) == len(table) == 0


def test_what_is_no_table_is_a_wrong_call():
    with pytest.raises(UsageError, match="log is a list, not a table"):
        read_table([1, 2], "log")


def test_a_missing_column_gets_a_suggestion_and_the_list():
    with pytest.raises(DataError, match=r"did you mean rating\? Its columns are user_id, rating"):
        read_table(pa.table(COLUMNS)).column("ratings")


def test_only_an_exact_name_chooses_between_similar_headers():
    table = read_table(pa.table({"Click": [1], "CLICK": [0]}))
    assert table.numbers("CLICK").tolist() == [0]
    with pytest.raises(DataError, match="could be Click or CLICK"):
        table.column("click")


def test_a_fingerprint_follows_the_content():
    contents = [{"x": ["ab", "c"]}, {"x": ["a", "bc"]}, {"y": ["ab", "c"]}, {"x": [[1], [2]]}]
    assert len({read_table(pa.table(columns)).fingerprint() for columns in contents}) == 4
