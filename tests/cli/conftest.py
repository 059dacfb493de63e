import shlex

import pytest
from api.logs import fitted, tables
from typer.testing import CliRunner

from causalrec.cli import app


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with four tables and a run."""
    monkeypatch.chdir(tmp_path)
    for name, rows in tables().items():
        rows.to_csv(f"{name}.csv", index=False)
    fitted().save("run")
    return tmp_path


@pytest.fixture
def cli(folder):
    """Runs a command line, and checks its exit status. A traceback fails the test."""

    def run(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
