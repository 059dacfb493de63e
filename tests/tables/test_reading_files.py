import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from causalrec.diagnostics import DataError, UsageError
from causalrec.tables import read_table

CLEAN = "user_id,item_id,click\n007,NA,1\n12345678901234567890,书,0\n#3,'a',1\n"
ROWS = "1,2,3\n" * 5


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="log.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, "log", **options)

    return read_content


def assert_clean(table):
    assert table.texts("user_id").to_pylist() == ["007", "12345678901234567890", "#3"]
    assert table.texts("item_id").to_pylist() == ["NA", "书", "'a'"]
    assert table.numbers("click").tolist() == [1, 0, 1]
    assert table.arrow.num_columns == 3


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Clicks, May\n\n" + CLEAN,
    "padded title": "Clicks,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace(",0\n", ",0\n\n,,\n  \n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "headers as typed": CLEAN.replace("user_id,item_id,click", "User ID, ITEM_ID ,Click"),
    "true and false": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_table(read, content):
    assert_clean(read(content))


def test_gzip(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "log.csv.gz"))


def test_a_gzip_file_cut_short_is_refused(read):
    with pytest.raises(DataError, match="ended before"):
        read(gzip.compress(CLEAN.encode())[:-12], "log.csv.gz")


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_other_encodings_are_read_when_named(read, encoding):
    assert_clean(read(CLEAN.encode(encoding), encoding=encoding))
    with pytest.raises(DataError, match=r"(?s)not UTF-8.*--encoding"):
        read(CLEAN.encode(encoding))


def test_an_unknown_encoding_is_a_wrong_call(read):
    with pytest.raises(UsageError, match="no encoding called utf-9"):
        read(CLEAN, encoding="utf-9")


@pytest.mark.parametrize("name", ["log*.csv", "log[1].csv", "day=1/log.csv"])
def test_a_name_means_that_file_alone(read, name):
    read("a,b,c\n" + ROWS, "log1.csv")
    assert_clean(read(CLEAN, name))


FAULTS = {
    "empty": ("", "log is empty"),
    "blank": ("\n\n", "log is empty"),
    "header only": ("a,b,c\n", "header but no rows"),
    "repeated name": ("a,b,a\n" + ROWS, "2 columns called a"),
    "short row": ("a,b,c\n" + ROWS + "1,2\n" + ROWS, "row 7: .* fewer cells"),
    "long last row": ("a,b,c\n" + ROWS + "1,2,3,4\n", "row 7: .* more cells"),
    "rows that grow": ("a,b,c\n" + ROWS + "1,2,3,4\n" * 9, "row 7: .* more cells"),
    "late short row": ("a,b,c\n" + ROWS * 6000 + "1,2\n", "row 30002: .* fewer cells"),
    "open quote": ('a,b,c\n"1,2,3\n' + ROWS, "never closed"),
    "late open quote": ("a,b,c\n" + ROWS * 6000 + '1,2,"3\n' + ROWS, "never closed"),
    "second header": (("a,b,c\n" + ROWS) * 2, "row 7, column a: the header appears again"),
}


@pytest.mark.parametrize(("content", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_broken_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("name", "cause"), [("log.xlsx", "as CSV or Parquet"), ("log.parquet", "read as Parquet")]
)
def test_a_file_of_another_format_is_refused(read, name, cause):
    with pytest.raises(DataError, match=cause):
        read(CLEAN, name)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "clicks.csv").touch()
    with pytest.raises(DataError, match=r"(?s)no file .*did you mean clicks\.csv"):
        read_table(tmp_path / "click.csv")


def test_rows_are_numbered_as_in_a_spreadsheet_also_after_take(read):
    table = read('Export\n\nNote,Click\n"two\nlines",1\n\n,\n \nb,0\nc,oops\n')
    assert table.where(0, "click") == "log, row 4, column Click"
    with pytest.raises(DataError, match="log, row 9, column Click: 'oops' is not a number"):
        table.take([2, 1]).take([True, False]).numbers("click")


def write_parts(folder, parts):
    for name, columns in parts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), folder / name)


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    write_parts(tmp_path, {"shop=01/a.parquet": {"id": [1, 2]}, "shop=02/b[0]": {"id": [3]}})
    (tmp_path / "_SUCCESS").touch()
    table = read_table(tmp_path, "log")
    assert table.arrow.to_pydict() == {"id": [1, 2, 3], "shop": ["01", "01", "02"]}
    assert table.where(2, "id") == "log, shop=02/b[0], row 0, column id"


def test_parts_with_different_columns_are_refused(tmp_path):
    write_parts(tmp_path, {"a.parquet": {"id": [1]}, "b.parquet": {"id": [2], "click": [1]}})
    with pytest.raises(DataError, match="has a column click"):
        read_table(tmp_path)
