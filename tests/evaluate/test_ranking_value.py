import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrec

GRAPH = """
item I from item_id
observed X from segment
outcome Y from click
selection O from p
X -> I; I, X -> Y; I, X -> O
Y ~ bernoulli(logit=table(I, X))
serve {query}
"""
APPEAL = np.array([[0.8, 0.5, 0.2, 0.1], [0.1, 0.2, 0.5, 0.8]])
SHOWN = np.array([[0.15, 0.15, 0.3, 0.4], [0.4, 0.3, 0.15, 0.15]])
ATTENTION = np.array([1, 0.5])


def impressions(n, seed):
    """The old policy prefers what each segment likes least."""
    random = np.random.default_rng(seed)
    segment, place = random.integers(2, size=(2, n))
    item = (random.random((n, 1)) > SHOWN.cumsum(axis=1)[segment]).sum(axis=1)
    click = random.random(n) < APPEAL[segment, item] * ATTENTION[place]
    columns = {"item_id": item, "position": place, "p": SHOWN[segment, item], "click": click * 1}
    return pd.DataFrame({"segment": np.array(["a", "b"])[segment], **columns})


@pytest.fixture(scope="module", params=["E[Y | do(I), X]", "E[score(Y) | do(I), X]"])
def model(request):
    graph = causalrec.parse(GRAPH.format(query=request.param))
    return graph.fit(impressions(4000, 0), trials=1, settings={"epochs": 10})


@pytest.mark.parametrize("top", [0, 1])
def test_the_value_of_the_ranking_is_recovered(model, top):
    test = impressions(30_000, 1)
    found = model.evaluate(test.assign(position=test.position + top), ks=1)
    truth = (0.8 * 1 + 0.5 * 0.5) / 2
    assert test.click.mean() < truth / 2
    for name in ("ips", "snips", "dr"):
        assert found[name].low < truth < found[name].high < found[name].low + 0.08


def test_without_positions_the_top_item_is_shown(model):
    test = impressions(30_000, 1).drop(columns="position").rename(columns={"p": "chance"})
    assert "ips" not in model.evaluate(test, ks=1)
    found = model.evaluate(test, ks=1, propensity="chance")
    assert found["dr"].value == pytest.approx(0.8 * ATTENTION.mean(), abs=0.02)


def test_a_few_rewards_bring_a_warning(model):
    assert "too few to trust" in model.evaluate(impressions(60, 1), ks=1).notes[0].message


@pytest.mark.skipif("CAUSALREC_DATA" not in os.environ, reason="needs CAUSALREC_DATA")
def test_open_bandit_has_an_item_and_a_context_but_no_user():
    folder = Path(os.environ["CAUSALREC_DATA"], "open-bandit")
    graph = causalrec.parse(GRAPH.format(query="E[Y | do(I), X]"))
    columns = {"X": "user_feature_0", "O": "propensity_score"}
    model = graph.fit(folder / "log.csv", columns=columns, trials=1, settings={"epochs": 2})
    found = model.evaluate(folder / "random.csv", ks=3)
    assert {"ips", "snips", "dr"} <= set(found) and found.overlap.by_position
    assert found.overlap.matched_rows == pytest.approx(10_000 / 34, rel=0.2)
