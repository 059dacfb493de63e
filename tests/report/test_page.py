import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from plots import compared
from typer.testing import CliRunner

from causalrec.cli import app
from causalrec.metrics import Measured


def with_errors(*errors):
    """A comparison whose models have these mean squared errors, each give or take 0.1."""
    found, random = compared.study(), np.random.default_rng(0)
    contenders = []
    for name, error in zip(["g", "naive", "pooled"], errors, strict=False):
        like, influence = found.contenders[name != "g"], random.normal(0, 0.005, 100)
        measured = {"mse": Measured(error, influence - influence.mean())}
        evaluation = replace(like.evaluations[0], measured=measured)
        contenders.append(replace(like, name=name, evaluations=[evaluation]))
    return replace(found, contenders=contenders)


@pytest.mark.parametrize(
    ("errors", "sentence"),
    [
        ((1, 2), "g helped: its mse is 1.00 against 2.00 for naive."),
        ((2, 1), "g did not help: its mse is 2.00 against 1.00 for naive."),
        ((1, 1.001), "g made no clear difference: its mse is 1.000 against 1.001 for naive."),
        ((1, 2, 3), "g helped: its mse is 1.00 against 2.00 for naive, and it beats the other"),
        ((2, 3, 1), "g beats naive, but does worse than pooled: its mse is 2.00 against 1.00"),
        ((2, 3, 2), "g beats naive, but is not clearly better than pooled"),
        ((2, 2, 1), "g did not help: its mse is 2.00 against 1.00 for pooled."),
    ],
)
def test_a_graph_has_helped_only_if_it_beats_every_baseline(errors, sentence):
    assert with_errors(*errors).verdict.startswith(sentence)


def test_a_failed_drawing_leaves_a_note_and_every_result(monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("<no ink>")

    monkeypatch.setattr("causalrec.plots.drawing.tile", fail)
    monkeypatch.setattr("causalrec.report.assumptions.draw", fail)
    found = compared.study()
    for page in (found.to_html(), found._repr_html_()):
        assert found.verdict in page and f"{found['naive'].metrics['mae'].value:.4f}" in page
        assert "could not draw differences: &lt;no ink&gt;" in page
    assert "could not draw the graph study" in caplog.text


def test_the_command_writes_a_page_or_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("log", 0), ("test", 1)):
        compared.sales(seed, [0.5, 0.5])[:400].to_csv(f"{name}.csv", index=False)
    (tmp_path / "g.cgraph").write_text("observed Z, X; outcome Y; Z, X -> Y; serve E[Y | do(X)]")
    call = "compare g.cgraph --log log.csv --test test.csv --trials 1 --seeds 1 --set epochs=1"
    result = CliRunner().invoke(app, f"{call} --by Z -o out/r.html --json")
    page = (tmp_path / "out" / "r.html").read_text(encoding="utf-8")
    assert f"<h1>{json.loads(result.stdout)['verdict']}</h1>" in page and "Results by Z" in page
    assert CliRunner().invoke(app, f"{call} -o r.json").exit_code == 0
    assert json.loads((tmp_path / "r.json").read_text()) == json.loads(result.stdout)
    assert CliRunner().invoke(app, f"{call} --by Z -o r.json").exit_code == 2


def test_matplotlib_loads_only_to_draw():
    code = "import sys, causalrec.api.comparing; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
