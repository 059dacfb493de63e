import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from causalrec.cli import app


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_the_files_go_into_fit_and_the_run_back_into_simulate(cli):
    drawn = json.loads(
        cli("simulate selection -o d --rows 2000 --column 'Y=rating>=4' --json").stdout
    )
    assert drawn["log"] == {"output": str(Path("d/log.csv")), "rows": 2000}
    assert "rating >= 4 is 0 or 1" in drawn["diagnostics"][0]["message"]
    tables = "d/log.csv --random d/random.csv --valid d/valid.csv"
    cli(f"fit selection {tables} --column 'Y=rating>=4' --trials 1 -o run")
    cli("predict run d/test.csv -o scores.csv")
    cli("simulate run -o like --rows 500")
    assert Path("like/test.csv").read_text().startswith("user_id,item_id,rating,truth\n")
    assert "its own users" in cli("simulate run -o other --users 5", 2).stderr


def test_existing_files_are_kept_unless_asked(cli):
    Path("d").mkdir()
    Path("d/test.csv").write_text("mine")
    assert "already exists" in cli("simulate coupon -o d --rows 100", 1).stderr
    assert Path("d/test.csv").read_text() == "mine" and not Path("d/log.csv").exists()
    cli("simulate coupon -o d --rows 100 --overwrite")
    assert "is an input" in cli("simulate coupon -o d --log d/log.csv --overwrite", 2).stderr
    assert "no column" in cli("simulate frontdoor -o e --log d/log.csv", 1).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("simulate pal -o d --rows 0", "rows must be from"),
        ("simulate pal -o d --bias -1", "bias must be from"),
        ("simulate pal -o d --bias nan", "bias must be from"),
        ("simulate pal -o d --seed -1", "seed must be from"),
        ("simulate selection -o d --rows 100 --users 5 --items 5", "too many for 25 pairs"),
        ("loop coupon", "needs a user, an item"),
        ("loop pal coupon --rows 100", "coupon needs a user and an item"),
        ("loop pal --rounds 0", "at least one"),
        ("loop pal --items 5", "need more than 5 items"),
    ],
)
def test_a_wrong_call_is_explained(cli, line, words):
    assert words in cli(line, 2).stderr


def test_the_loop_reports_every_round(cli):
    found = json.loads(cli("loop pal --rounds 2 -k 3 --users 40 --items 40 --json").stdout)
    assert [each["rows"] for each in found["graphs"]["pal"]] == [360, 480]
    assert list(found["graphs"]) == ["naive", "pal"]


def test_simulating_a_graph_imports_no_torch(tmp_path):
    line = "-X importtime -m causalrec simulate pda -o d --rows 100"
    result = subprocess.run(
        [sys.executable, *line.split()], cwd=tmp_path, capture_output=True, text=True
    )
    imported = {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert result.returncode == 0 and "numpy" in imported and "torch" not in imported
