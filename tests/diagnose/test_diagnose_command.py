import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import causalrec
from causalrec.cli import app

GRAPH = "observed X, Z\noutcome Y\nZ -> X, Y\nserve E[Y | do(X)]\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    z, x, noise = np.random.default_rng(0).standard_normal((3, 1000))
    log = pd.DataFrame({"Z": z, "X": x, "Y": x + noise, "größe": noise})
    log.to_csv("log.csv", index=False, encoding="cp1252")

    def run(text, *options):
        (tmp_path / "g.cgraph").write_text(text)
        line = ["diagnose", "g.cgraph", "log.csv", "--encoding", "cp1252", *options]
        return CliRunner().invoke(app, line, catch_exceptions=False)

    return run


def test_a_warning_points_at_the_graph_and_exits_with_0(run):
    printed, result = run(GRAPH), run(GRAPH, "--json")
    assert printed.exit_code == 0 and "the edge X -> Y is probably missing" in printed.stdout
    found = json.loads(result.stdout)
    (warning,), (tested,) = found["diagnostics"], found["independences"]
    assert (warning["severity"], warning["line"], warning["column"]) == ("warning", 2, 9)
    assert (tested["given"], tested["result"]) == (["Z"], "refuted")
    assert found["graph"] == "g.cgraph" and found["missing_edges"][0]["line"] == "X -> Y"


def test_another_column_can_be_bound(run):
    assert json.loads(run(GRAPH, "--column", "Y=größe", "--json").stdout)["diagnostics"] == []


def test_refusals(run):
    unidentified = run(GRAPH + "X -> Y; X <-> Y", "--json")
    assert unidentified.exit_code == 1
    assert json.loads(unidentified.stdout)["diagnostics"][0]["severity"] == "error"
    assert run(GRAPH, "--column", "Y=absent").exit_code == 1
    assert run(GRAPH, "--seed", "-1").exit_code == 2


def test_text_from_the_log_stays_text_in_a_notebook():
    z, y = np.random.default_rng(0).random((2, 2000))
    log = pd.DataFrame({"Z": z, "X": np.where(z < 0.5, "<b>", "<i>"), "Y": y})
    page = causalrec.parse(GRAPH + "X -> Y").diagnose(log)._repr_html_()
    assert "lacks overlap" in page and "<b>" not in page and "<i>" not in page
    assert "&lt;b&gt;" in page or "&lt;i&gt;" in page
