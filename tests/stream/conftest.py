import pytest

from causalrec.stream import shards
from causalrec.train import budget


@pytest.fixture
def streamed(monkeypatch, tmp_path):
    """Writes a log that a fit will stream in shards of 1,500 rows, with a sample of 2,000."""
    monkeypatch.setattr(budget, "WHOLE_SHARE", 0)
    monkeypatch.setattr(budget, "MOST_SHARD_ROWS", 1500)
    monkeypatch.setattr(shards, "SAMPLE_ROWS", 2000)

    def written(log):
        log.to_parquet(tmp_path / "log.parquet", row_group_size=1000)
        return tmp_path / "log.parquet"

    return written
