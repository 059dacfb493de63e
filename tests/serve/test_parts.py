import logging

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from serve.untrained import PAIRS, shared
from typer.testing import CliRunner

import causalrec
from causalrec.cli import app

ROWS = PAIRS.sample(40, random_state=0)
SCORE = "; serve E[score(Y) | U, I]"


@pytest.mark.parametrize(
    ("graph", "link", "names"),
    [
        ("serve E[Y | U, I]", expit, "U_I U I base"),
        ("Y ~ bernoulli(logit=fm(U, I)); serve E[Y | U, I]", expit, "U_I U I base"),
        ("Y ~ bernoulli(logit=mlp(U, I, hidden=4)); serve E[Y | U, I]", expit, "U_I"),
        ("Y ~ normal(dot(U, I) if bias(I) > 0 else dot(U, I) + 1)" + SCORE, None, "U_I base"),
        ("popularity", None, "K base"),
        ("macr", None, "K gate"),
        ("pda", None, "match forecast_Z"),
        ("position_popularity", None, "U_I I Z base"),
    ],
)
def test_parts_add_up_to_the_score(graph, link, names):
    scored = shared(graph).predict(ROWS, parts=True)
    parts = scored.filter(regex="^part_")
    assert list(parts) == [f"part_{name}" for name in names.split()]
    assert (link or np.array)(parts.to_numpy().sum(1)) == pytest.approx(scored.score, abs=1e-5)


@pytest.mark.parametrize("graph", ["popularity", "macr", "position_popularity"])
@pytest.mark.parametrize("strength", [1, 0.3])
def test_what_was_removed_leads_back_to_the_uncorrected_score(graph, strength):
    model = shared(graph)
    scored = model.predict(ROWS, strength=strength, parts=True)
    uncorrected = model.predict(ROWS, strength=0).score
    assert (scored.score + scored.removed).to_numpy() == pytest.approx(uncorrected, abs=1e-5)
    wholes = {"^part_": scored.score} | ({"^removed_": scored.removed} if graph == "macr" else {})
    for prefix, whole in wholes.items():
        assert scored.filter(regex=prefix).sum(axis=1).to_numpy() == pytest.approx(whole, abs=1e-5)


def test_a_factor_gets_what_it_adds_to_the_match():
    model = shared("let 匹配 = dot(U, I); let fame = exp(bias(I)); Y ~ normal(fame * 匹配)" + SCORE)
    scored = model.predict(ROWS, parts=True)
    with torch.no_grad():
        fame = model.module.fame_i_bias(torch.tensor(ROWS.item_id.to_numpy() + 1)).exp().numpy()
    assert scored["part_匹配"].to_numpy() == pytest.approx(scored.score / fame, abs=1e-5)
    assert scored.part_fame.to_numpy() == pytest.approx(scored.score * (1 - 1 / fame), abs=1e-5)


def test_the_note_says_how_the_parts_make_the_score(caplog):
    with caplog.at_level(logging.INFO, "causalrec"):
        shared("serve E[Y | U, I]").predict(ROWS, parts=True)
    assert "score = sigmoid(part_U_I + part_U + part_I + part_base)" in caplog.text


@pytest.mark.parametrize("options", ["", "--for users.csv", "--candidates rows.csv"])
def test_lists_from_a_run_folder_have_the_parts_that_predict_gives(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared("macr").save("run")
    ROWS.to_csv("rows.csv", index=False)
    ROWS[["user_id"]].to_csv("users.csv", index=False)
    line = f"recommend run -k 3 --parts -o lists.csv {options}"
    assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0
    lists = pd.read_csv("lists.csv").drop(columns="rank")
    scored = causalrec.load_run("run").predict(lists[["user_id", "item_id"]], parts=True)
    assert len(lists) >= 15
    pd.testing.assert_frame_equal(lists, scored, check_dtype=False, atol=1e-5)
