"""The generated source: snapshots, lint, and the steps that are refused."""

import subprocess
import sys
from pathlib import Path

import pytest
from syntax.snapshots import expected_output

import causalrec
from causalrec.resources import shipped_graphs

GRAPHS = sorted((Path(__file__).parent / "snapshots").glob("*.cgraph"))
PAIRS = "user U; item I; outcome Y; U, I -> Y; serve E[Y | do(U, I)]; let extra = bias(I)\n"
REFUSED = {
    "lookahead": "fit Y weight exp(extra)\n lookahead fit Y on random for extra",
    "minimize": "fit Y\n minimize extra ^ 2",
    "a pseudo-label": "fit bernoulli(logit=extra) to Y\n fit Y to sigmoid(extra)",
    "a learned weight": "fit bernoulli(logit=extra) to Y\n fit Y weight sigmoid(extra)",
    "a negative weight": "fit Y\n fit Y to 0 weight -1",
    "for": "fit Y\n fit bernoulli(logit=extra + score(Y)) to Y for extra",
    "stop": "fit Y\n fit bernoulli(logit=extra + stop(score(Y))) to Y",
    "a statistic of the batch": "\n fit Y weight 1 / mean(Y)",
    "every": "fit Y\n fit Y on random with every=2",
    "epoch": "\n fit Y weight 1 + epoch",
}


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_the_module_is_unchanged(path):
    code = causalrec.load(path).compile(backend="pyro").rstrip()
    assert code == expected_output(path, code)


def test_every_shipped_graph_passes_ruff_or_is_refused_at_a_line(tmp_path):
    for number, graph in enumerate([*shipped_graphs(), *GRAPHS]):
        try:
            code = causalrec.load(graph).compile(backend="pyro")
        except causalrec.GraphError as error:
            (found,) = error.diagnostics
            assert "has no Bayesian reading" in found.message and found.span, graph
        else:
            (tmp_path / f"model_{number}.py").write_text(code, "utf-8")
    assert len(list(tmp_path.iterdir())) > 25
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", REFUSED)
def test_a_step_with_no_bayesian_reading_is_refused_by_name(name):
    graph = causalrec.parse(f"{PAIRS}train {{ {REFUSED[name]} }}")
    assert "class Model" in graph.compile()
    with pytest.raises(causalrec.GraphError) as error:
        graph.compile(backend="pyro")
    (found,) = error.value.diagnostics
    assert found.message.startswith(f"{name} has no Bayesian reading") and found.span.line == 3


def test_a_weight_from_an_earlier_stage_is_a_cut():
    steps = "stage { fit bernoulli(logit=extra) to Y }\n fit Y weight sigmoid(extra)"
    code = causalrec.parse(f"{PAIRS}train {{ {steps} }}").compile(backend="pyro")
    assert "def stage_1_model(" in code and "poutine.scale(" in code


def test_em_is_refused_only_where_it_is_asked_for():
    graph = causalrec.load("exmf")
    assert '"enumerate": "parallel"' in graph.compile(backend="pyro")
    with pytest.raises(causalrec.GraphError, match="em"):
        graph.with_overrides(settings={"solver": "em"}).compile(backend="pyro")
