import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from causalrec.diagnostics import DataError, UsageError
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
