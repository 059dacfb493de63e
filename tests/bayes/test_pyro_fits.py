"""`fit` with the Pyro back end: accuracy, intervals and run folders."""

import json
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from api.logs import tables
from effects import test_mediation
from effects.known import TRUTH_ROWS, Study, simulated, true_mean
from effects.test_interventions import STUDIES

import causalrec

PYRO = {"backend": "pyro", "trials": 1, "progress": False}
QUICK = {"epochs": 10, "dim": 4}
DOSES = pd.DataFrame({"X": np.linspace(-1, 1, 9)})


def small_study(seed=0):
    study = STUDIES["continuous_treatment"]
    log = pd.DataFrame(simulated(study.simulate, 500, 0))
    return causalrec.parse(study.graph).fit(log, seed=seed, settings={"epochs": 20}, **PYRO)


@cache
def recommender(graph, backend="pyro"):
    data = tables()
    log = data["log"]
    is_implicit = "logged(" in str(causalrec.load(graph))
    return causalrec.load(graph).fit(
        log[log.click == 1] if is_implicit else log,
        random=data["random"],
        valid=data["valid"],
        settings=QUICK,
        **PYRO | {"backend": backend},
    )


@pytest.mark.parametrize("name", ["binary_confounder", "binary_front_door", "napkin"])
def test_the_estimate_is_near_the_truth(name):
    study = STUDIES[name]
    model = causalrec.parse(study.graph).fit(study.log(0), settings={"epochs": 3}, **PYRO)
    truth = [true_mean(study.simulate, **row) for row in study.asked]
    scores = model.predict(pd.DataFrame(study.asked))["score"]
    assert scores.tolist() == pytest.approx(truth, abs=0.02)


def test_natural_effects_are_near_the_truth():
    simulate = test_mediation.binary_mediator
    untreated = simulated(simulate, TRUTH_ROWS, 99, X=0)["M"]
    treated, direct = true_mean(simulate, X=1), true_mean(simulate, X=1, M=untreated)
    log = Study(test_mediation.GRAPH, simulate).log(0)
    model = causalrec.parse(test_mediation.GRAPH).fit(log, settings={"epochs": 3}, **PYRO)
    truth = {"serve": treated - direct, "direct": direct - true_mean(simulate, X=0)}
    for query, effect in truth.items():
        answer = model.predict(pd.DataFrame({"X": [1]}), query=query)
        assert answer["score"][0] == pytest.approx(effect, abs=0.02)


def test_intervals_cover_in_a_short_run_of_the_benchmark():
    """At 90%, 8 or fewer of 12 happens once in 40 runs. Errors of the right size say more."""
    study = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "intervals.py")["study"]
    results = pd.DataFrame(map(study, range(12)))
    assert results["covered"].sum() >= 9
    assert 0.6 < np.sqrt(results["error"].pow(2).mean()) < 1.5


def test_the_interval_counts_the_doubt_in_the_confounder_average():
    rng = np.random.default_rng(0)
    c = rng.normal(size=400)
    log = pd.DataFrame({"C": c, "X": rng.integers(2, size=400), "Y": c + rng.normal(0, 0.01, 400)})
    graph = "observed C, X; outcome Y; C -> X, Y; X -> Y; Y ~ normal(linear(C, X), sd=0.01)"
    answer = causalrec.parse(graph + "; serve E[Y | do(X)]").fit(log, **PYRO).predict(log[:1])
    assert (answer["high"] - answer["low"])[0] == pytest.approx(2 * 1.645 * c.std() / 20, rel=0.15)


def test_weights_do_not_pass_for_more_rows():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"X": rng.integers(2, size=1000), "Y": rng.integers(2, size=1000)})
    widths = []
    for weight in ("1", "20 + X"):
        text = f"observed X; outcome Y; X -> Y; serve E[Y | X]; train {{ fit Y weight {weight} }}"
        answer = causalrec.parse(text).fit(log, **PYRO).predict(pd.DataFrame({"X": [1]}))
        widths.append((answer["high"] - answer["low"])[0])
    assert widths == pytest.approx([2 * 1.645 * 0.5 / 500**0.5] * 2, rel=0.15)


def test_a_weight_that_turns_out_negative_is_refused():
    log = pd.DataFrame({"X": [0, 1] * 50, "Y": [0, 0, 1, 1] * 25})
    text = "observed X; outcome Y; X -> Y; serve E[Y | X]; train { fit Y weight X - 0.5 }"
    with pytest.raises(causalrec.DataError, match="negative weight"):
        causalrec.parse(text).fit(log, **PYRO)


@pytest.mark.parametrize("graph", ["popularity", "exmf", "pal", "macr", "ips", "selection", "pd"])
def test_a_recommender_trains_and_gives_intervals(graph):
    model = recommender(graph)
    scored = model.predict(tables()["test"])
    assert ((scored["low"] < scored["score"]) & (scored["score"] < scored["high"])).mean() > 0.95
    if graph != "exmf":  # which PyTorch trains by EM
        theirs = recommender(graph, "torch").predict(tables()["test"])
        assert np.corrcoef(scored["score"], theirs["score"])[0, 1] > 0.95
        assert "low" not in theirs


def test_an_unseen_user_is_the_average_one_with_a_wider_interval():
    model = recommender("ips")
    table = model.module.y_u_embedding.weight
    torch.testing.assert_close(table[0], table[1:].mean(0))
    scored = model.predict(pd.DataFrame({"user_id": ["u1", "stranger"], "item_id": "i1"}))
    known, unseen = scored["high"] - scored["low"]
    assert unseen > known


def test_a_seed_repeats_and_the_global_state_is_left_alone():
    with pyro.get_param_store().scope():
        mine, state = pyro.param("y_mlp.rest.3.bias", torch.ones(1)), torch.get_rng_state()
        first, again, other = (small_study(seed).predict(DOSES) for seed in (0, 0, 1))
        assert list(pyro.get_param_store()) == ["y_mlp.rest.3.bias"] and mine.item() == 1
    assert torch.equal(state, torch.get_rng_state())
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize("kind", ["study", "recommender"])
def test_intervals_do_not_depend_on_the_other_rows(kind):
    model, rows = (
        (small_study(), DOSES) if kind == "study" else (recommender("ips"), tables()["test"])
    )
    whole = model.predict(rows)[["low", "high"]].to_numpy()
    for part in (slice(None, None, -1), slice(3, 4)):
        np.testing.assert_allclose(model.predict(rows[part])[["low", "high"]], whole[part], 1e-5)
    half = model.predict(rows, interval=0.5)
    assert (whole[:, 0] < half["low"]).all() and (half["high"] < whole[:, 1]).all()
    with pytest.raises(causalrec.UsageError, match="interval"):
        model.predict(rows, interval=90)


def test_a_saved_run_gives_the_same_intervals_without_pyro(tmp_path):
    model, rows = recommender("exmf"), tables()["test"][:20]
    model.save(tmp_path / "run")
    rows.to_parquet(tmp_path / "rows.parquet")
    line = "-X importtime -m causalrec predict run rows.parquet -o out.parquet"
    done = subprocess.run(
        [sys.executable, *line.split()], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "pyro" not in {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    columns = ["score", "low", "high"]
    assert pd.read_parquet(tmp_path / "out.parquet")[columns].equals(model.predict(rows)[columns])
    assert json.loads((tmp_path / "run" / "manifest.json").read_text())["fit"]["backend"] == "pyro"
    assert "def guide(" in causalrec.load_run(tmp_path / "run").code

    recommender("ips", "torch").save(tmp_path / "run", overwrite=True)
    assert not (tmp_path / "run" / "posterior.safetensors").exists()
