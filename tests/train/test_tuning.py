import numpy as np
import pandas as pd
import pytest
from train.rated import rated

import causalrec

CURVE = """
observed X; outcome Y; X -> Y
let power = tune(0.2, 8)
Y ~ normal(linear(X ^ power))
serve E[Y | do(X)]
train { l2 = 0.1 }
"""


@pytest.fixture(scope="module")
def cubic():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1.5, 3000)
    return pd.DataFrame({"X": x, "Y": x**3 + rng.normal(0, 0.05, len(x))})


def test_tuning_finds_a_planted_value_and_writes_it_out(cubic):
    model = causalrec.parse(CURVE).fit(cubic, trials=12)
    power = model.record["values"]["power"]
    assert power == pytest.approx(3, rel=0.2)
    assert len(model.record["trials"]) == 12
    assert f"let power = {power}" in model.graph_text
    assert "tune(" not in model.graph_text


def test_one_trial_takes_the_middle(cubic):
    assert causalrec.parse(CURVE).fit(cubic, trials=1).record["values"] == {"power": 1.265}


def test_a_served_value_is_swept_without_retraining():
    tables, _ = rated(users=150, items=60)
    text = str(causalrec.load("naive")).replace("serve E", "serve tune(-1, 0.2) * E")
    model = causalrec.parse(text).fit(tables["log"], valid=tables["valid"], trials=1)
    assert len(model.record["trials"]) == 1
    assert model.record["values"]["value"] > 0
    assert model.record["validation_score"] > 0.6


def test_select_chooses_by_the_written_score():
    tables, _ = rated(users=150, items=60)
    text = str(causalrec.load("naive")) + "train { select 2 * auc(valid) - 1 }"
    model = causalrec.parse(text).fit(tables["log"], valid=tables["valid"], trials=1)
    auc = model.evaluate(tables["valid"])["auc"].value
    assert model.record["validation_score"] == pytest.approx(2 * auc - 1)


def test_overfitting_is_stopped_early():
    tables, _ = rated(users=150, items=60)
    settings = {"l2": 0, "dim": 64, "epochs": 1000}
    log = tables["log"]
    model = causalrec.load("naive").fit(log, valid=tables["valid"], trials=1, settings=settings)
    scores = [each["score"] for each in model.record["rounds"]]
    assert len(scores) < 30
    assert model.evaluate(tables["valid"])["auc"].value == pytest.approx(
        scores[model.record["kept_rounds"] - 1]
    )
