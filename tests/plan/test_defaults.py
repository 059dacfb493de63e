"""Defaults are plain statements: pasted into the graph, they change nothing."""

import re

import numpy as np
import pandas as pd
import pytest

import causalrec
from causalrec.resources import shipped_graphs

STUDIES = [
    "observed W, Z, X; outcome Y; W -> Z -> X -> Y; X <-> W <-> Y; serve TE(X -> Y)",
    "observed W, Z, X; outcome Y; W -> X, Z, Y; X -> Z -> Y; X -> Y; serve NDE(X -> Y)",
    "observed W, Z, X; outcome Y; W -> Z -> X -> Y; Z -> Y; serve E[Y | do(X), W]",
]


def statements_of(code):
    """The code without its docstrings and comments, which cite lines."""
    return re.sub(r'(?s:""".*?""")| *#.*\n', "", code)


@pytest.mark.parametrize("name", [*shipped_graphs(), *STUDIES])
def test_pasted_defaults_give_the_same_model(name):
    graph = causalrec.parse(name) if name in STUDIES else causalrec.load(name)
    pasted = causalrec.parse(f"{graph}\n{graph.check().defaults}")
    assert not pasted.check().defaults
    assert statements_of(pasted.compile()) == statements_of(graph.compile())


@pytest.mark.parametrize("text", STUDIES)
def test_a_saved_run_gives_the_same_scores(text, tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"W": rng.normal(size=6000), "Z": rng.exponential(size=6000)})
    log["X"], log["Y"] = rng.integers(2, size=(2, 6000))
    model = causalrec.parse(text).fit(log, trials=1, progress=False, settings={"steps": 5})
    model.save(tmp_path / "run")
    scores = model.predict(log.head(9))["score"]
    assert scores.nunique() > 1
    assert causalrec.load_run(tmp_path / "run").predict(log.head(9))["score"].equals(scores)
