import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--help", 0),
        ("graphs", 0),
        ("render coupon -o coupon.svg", 0),
        ("check popularity selection", 0),
        ("fit slip.cgraph log.csv -o run", 1),
    ],
)
def test_a_light_command_imports_no_heavy_library(line, status, tmp_path):
    (tmp_path / "slip.cgraph").write_text("X => Y")
    command = [sys.executable, "-X", "importtime", "-m", "causalrec", *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert result.returncode == status and "typer" in imported
    assert not imported & {"torch", "dowhy", "pyro", "duckdb"}
