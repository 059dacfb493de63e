"""Each graph lies beside the module that it compiles to. UPDATE_SNAPSHOTS=1 rewrites them."""

import subprocess
import sys
from pathlib import Path

import pytest
from syntax.snapshots import expected_output

import causalrec
from causalrec.resources import shipped_graphs

GRAPHS = sorted((Path(__file__).parent / "snapshots").glob("*.cgraph"))


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_the_module_is_unchanged(path):
    code = causalrec.load(path).compile().rstrip()
    assert code == expected_output(path, code)


def test_every_shipped_module_passes_ruff(tmp_path):
    for number, graph in enumerate([*shipped_graphs(), *GRAPHS]):
        (tmp_path / f"model_{number}.py").write_text(causalrec.load(graph).compile(), "utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
