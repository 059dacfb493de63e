"""Known answers on the kinds of log that recommenders and campaigns leave."""

import numpy as np
import pandas as pd
import pytest
from effects.known import ROWS, Draw, sigmoid, simulated, true_mean

import causalrec


def fitted(graph, log):
    return graph.fit(pd.DataFrame(log), trials=1, progress=False)


def test_the_coupon_graph_undoes_simpsons_paradox():
    def simulate(d):
        keen = d("engagement", d.choice(0, 0, 0))
        tier = d("rule_tier", d.coin(2 * keen - 2))
        discount = d("discount", 10 * d.choice(1.5 * keen + tier, 2, 4 - 1.5 * keen - tier))
        d("redeemed", d("Y", d.coin(1.8 * keen + 0.5 * tier + 0.04 * discount - 2.5)))

    model = fitted(causalrec.load("coupon"), simulated(simulate, ROWS, 0))
    rows = pd.DataFrame({"discount": [0, 10, 20]})
    truth = np.array([true_mean(simulate, discount=each) for each in rows["discount"]])
    assert model.predict(rows)["score"].tolist() == pytest.approx(truth, abs=0.02)
    uplift = model.predict(rows, query="uplift")["score"]
    assert uplift.tolist() == pytest.approx(truth - truth[0], abs=0.02)
    assert uplift.is_monotonic_increasing
    assert model.predict(rows, query="naive")["score"].is_monotonic_decreasing


def test_logged_propensities_restore_the_confounders_of_the_population():
    def simulate(d):
        c = d("C", d.normal())
        x = d("X", d.coin(c))
        y = d("Y", d.coin(x + 1.5 * c - 0.5))
        d("p", 0.1 + 0.8 * sigmoid(1.5 * c + y - 0.5))

    everyone = pd.DataFrame(simulated(simulate, 2 * ROWS, 0))
    log = everyone[np.random.default_rng(1).random(len(everyone)) < everyone["p"]]
    graph = causalrec.parse(
        "observed C, X; outcome Y; selection O from p; C -> X, Y; X -> Y; C, Y -> O\n"
        "serve E[Y | do(X)]"
    )
    truth = [true_mean(simulate, X=x) for x in (0, 1)]
    scores = fitted(graph, log).predict(pd.DataFrame({"X": [0, 1]}))["score"]
    assert scores.tolist() == pytest.approx(truth, abs=0.02)
    assert log["Y"][log["X"] == 1].mean() > truth[1] + 0.1


def test_a_recommender_averages_its_confounder_out():
    d = Draw(ROWS, 0)
    appeal, keenness, shown_late = np.linspace(-1, 1, 8), d.rng.normal(0, 0.5, 50), [1, -1] * 4
    users, evening = d.rng.integers(50, size=ROWS), d.coin()
    items = d.choice(*(late * (2 * evening - 1) for late in shown_late))
    clicks = d.coin(keenness[users] + appeal[items] + 2 * evening - 1)
    log = pd.DataFrame({"U": users, "I": items, "C": evening, "Y": clicks})
    graph = causalrec.parse(
        "user U; item I; observed C; outcome Y; C -> I; U, I, C -> Y; serve E[Y | do(U, I)]"
    )
    pairs = log[["U", "I"]].drop_duplicates()
    match = keenness[pairs["U"]] + appeal[pairs["I"]]
    truth = pd.Series((sigmoid(match - 1) + sigmoid(match + 1)) / 2).groupby(pairs["I"].values)
    scores = fitted(graph, log).predict(pairs).groupby("I")["score"]
    assert scores.mean().tolist() == pytest.approx(truth.mean().tolist(), abs=0.02)
    assert (log.groupby("I")["Y"].mean() - truth.mean()).abs().min() > 0.1
