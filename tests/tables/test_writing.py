from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from causalrec.cli.files import write_file
from causalrec.diagnostics import DataError, UsageError
from causalrec.drafts import drafted
from causalrec.tables import check_output, read_table, write_table


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".tsv", ".parquet"])
@pytest.mark.parametrize("awkward", ["书", 'a,"b"\tc\nd'])
def test_what_is_written_reads_back_exactly(tmp_path, suffix, awkward):
    ids, scores = ["007", "NA", awkward], [0.1 + 0.2, 1e-300, -1 / 3]
    path = tmp_path / "new" / f"out{suffix}"
    write_table(pa.table({"item, id": ids, "score": scores}), path)
    assert read_table(path).texts("item, id").to_pylist() == ids
    assert read_table(path).numbers("score").tolist() == scores
    assert list(path.parent.iterdir()) == [path]


def test_plain_text_is_not_quoted(tmp_path):
    write_table(pa.table({"id": ["a", None], "rank": [1, 2]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,rank\na,1\n,2\n"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(table, path):
        path.write_text("half")
        raise OSError("No space left on device")

    path = tmp_path / "out.parquet"
    path.write_text("old")
    monkeypatch.setattr(pq, "write_table", fill_the_disk)
    with pytest.raises(DataError, match="No space left"):
        write_table(pa.table({"id": [1]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_lists_need_parquet(tmp_path):
    with pytest.raises(DataError, match=r"write a \.parquet"):
        write_table(pa.table({"tags": [[1, 2]]}), tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("out.json", UsageError, "which format"),
        ("", UsageError, "is a folder"),
        ("file/out.csv", DataError, "not a writable folder"),
    ],
)
def test_a_bad_output_path_is_found_before_any_work(tmp_path, name, error, cause):
    (tmp_path / "file").touch()
    with pytest.raises(error, match=cause):
        check_output(tmp_path / name)


def cells_of(path):
    rows = openpyxl.load_workbook(path).active.iter_rows()
    return [[(cell.value, cell.data_type) for cell in row] for row in rows]


def test_text_in_a_workbook_stays_text(tmp_path):
    texts = ["=1+1", "{=A1}", "+1", "@x", "007", "1" * 20, "书", " a ", "<r><f>1</f></r>", "#N/A"]
    write_table(pa.table({"=name": texts}), tmp_path / "out.xlsx")
    assert cells_of(tmp_path / "out.xlsx") == [[(text, "s")] for text in ["=name", *texts]]


def test_a_workbook_has_ids_as_text_and_measures_as_numbers(tmp_path):
    columns = {
        "user_id": [1e10],
        "Shop No": [7],
        "long": [2**63 - 1],
        "rank": [1],
        "score": pa.array([0.1], pa.float32()),
        "gap": [float("nan")],
        "day": [date(2024, 1, 31)],
    }
    write_table(pa.table(columns), tmp_path / "out.xlsx", ids=["shop_no"])
    values = [value for value, _ in cells_of(tmp_path / "out.xlsx")[1]]
    assert values == ["10000000000", "7", str(2**63 - 1), 1, 0.1, None, "2024-01-31"]


def test_a_float_id_is_written_with_all_its_digits(tmp_path):
    write_table(pa.table({"user_id": [1e10, 7.0]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "user_id\n10000000000\n7\n"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"x": pa.nulls(2**20)}, "1,048,576 rows, and Excel holds 1,048,575"),
        (lambda: dict.fromkeys(map(str, range(2**14 + 1)), pa.nulls(1)), "16,385 columns"),
        (lambda: {"x": ["a", "b" * 2**15]}, "row 3, column x is longer than the 32,767"),
    ],
)
def test_what_excel_would_cut_short_is_refused(tmp_path, make, cause):
    with pytest.raises(DataError, match=cause):
        write_table(pa.table(make()), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.xlsx", "model.py"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path, name):
    resource = pytest.importorskip("resource")
    path = tmp_path / name
    path.write_text("old")
    table = pa.table({"x": [str(hash((n, n))) for n in range(2000)]})
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(DataError, match=r"could not be written: .*File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
        try:
            write_file(path, bytes(3000)) if name == "model.py" else write_table(table, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), drafted(tmp_path / "out.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_replaced_file_keeps_its_link_and_its_privacy(tmp_path):
    (tmp_path / "real.csv").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    write_table(pa.table({"x": [1]}), tmp_path / "link.csv")
    assert (tmp_path / "real.csv").read_text() == "x\n1\n"
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600
