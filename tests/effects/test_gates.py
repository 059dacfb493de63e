"""Latent gates, by EM and by gradient, on logs with planted exposure."""

import numpy as np
import pandas as pd
import pytest
import torch
from effects.known import ROWS, Draw, sigmoid

import causalrec
from causalrec import layers

USERS, ITEMS = 1500, 30
RATES = np.linspace(0.1, 0.9, ITEMS)
EXPOSURE = """
user U; item I; observed X; latent A; outcome Y from logged(U, I)
I -> X;  {parents} -> A -> Y;  U, I -> Y
A ~ bernoulli(logit={gate})
Y ~ normal(dot(U, I), sd={sd}) if A else 0
serve E[Y | do(A=1), U, I]
query exposure = E[A | {parents}]
train {{ dim = 2; l2 = 0.1; {steps} }}
"""
BY_ITEM = {"parents": "I", "gate": "bias(I)"}
BY_COVARIATE = {"parents": "U, X", "gate": "linear(X) + bias(U)"}


def exposure_log():
    """Two tastes. Users take every item of their own taste that they are exposed to."""
    rng = np.random.default_rng(0)
    likes = (np.arange(USERS) % 2)[:, None] == np.arange(ITEMS) % 2
    users, items = np.nonzero(likes & (rng.random((USERS, ITEMS)) < RATES))
    return pd.DataFrame({"U": users, "I": items, "X": np.log(RATES / (1 - RATES))[items]})


def fitted(gate, sd=0.4, steps="steps = 30"):
    graph = causalrec.parse(EXPOSURE.format(**gate, sd=sd, steps=steps))
    return graph.fit(exposure_log(), trials=1, progress=False)


@pytest.mark.parametrize("gate", [BY_ITEM, BY_COVARIATE])
def test_the_objective_of_em_never_gets_worse(gate):
    model = fitted(gate)
    objectives = np.array([each["objective"] for each in model.record["rounds"]])
    assert "em_step" in model.code and len(objectives) > 5
    assert np.diff(objectives).max() < 1e-5 and objectives[-1] < objectives[0] - 0.01


def test_em_and_the_gradient_solver_share_one_likelihood():
    def built(steps):
        namespace = {}
        exec(causalrec.parse(EXPOSURE.format(**BY_ITEM, sd=0.7, steps=steps)).compile(), namespace)
        return namespace["Model"](n_u=7, n_i=5)

    by_em, by_gradient = built(""), built('solver = "gradient"')
    users, items = torch.cartesian_prod(torch.arange(1, 7), torch.arange(1, 5)).T
    logged = (users + items) % 3 == 0
    log = layers.Interactions.of_pairs(users[logged], items[logged], 7, 5)
    factors = by_em.em_step(log, lambda _, item: by_em.a(item), l2=0.0)
    by_gradient.load_state_dict(by_em.state_dict())
    ones = torch.ones(len(log))
    loss = by_gradient.loss_on_log(users[logged], items[logged], y=ones, once=ones).sum()
    loss += by_gradient.loss_on_unlogged(users[~logged], items[~logged]).sum()
    assert factors.objective() == pytest.approx(-loss.item(), rel=1e-4)


def test_em_recovers_planted_exposure_rates():
    """At this sd the normal's peak is 1, so it stands in fairly for a certain click."""
    rates = fitted(BY_ITEM).predict(pd.DataFrame({"I": range(ITEMS)}), query="exposure")["score"]
    assert np.abs(rates - RATES).mean() < 0.04


def test_a_bernoulli_gate_recovers_a_planted_position_curve():
    d, curve, appeal = Draw(ROWS, 0), np.array([0.95, 0.7, 0.5, 0.35, 0.2]), np.linspace(-2, 2, 10)
    items = d.rng.integers(10, size=ROWS)
    positions = d.choice(*(-0.4 * place * appeal[items] for place in range(5)))
    clicks = d.coin(appeal[items]) * (d.rng.random(ROWS) < curve[positions])
    log = pd.DataFrame(
        {"U": d.rng.integers(20, size=ROWS), "I": items, "P": positions, "Y": clicks}
    )
    graph = causalrec.parse("""
        user U; item I; observed P; latent Seen; outcome Y
        U, I -> P -> Seen -> Y;  U, I -> Y
        Seen ~ bernoulli(logit=bias(P))
        Y ~ bernoulli(logit=dot(U, I) + bias(I)) if Seen else 0
        serve E[Y | do(Seen=1), U, I]
        query seen = E[Seen | P]
        train { l2 = 1; steps = 400 }
    """)
    model = graph.fit(log, trials=1, progress=False)
    seen = model.predict(pd.DataFrame({"P": range(5)}), query="seen")["score"]
    # Clicks fix the curve only up to a factor, which the appeal takes up.
    assert (seen / seen[0]).tolist() == pytest.approx(curve / curve[0], abs=0.02)
    scores = model.predict(log).groupby("I")["score"].mean() * seen[0]
    assert scores.tolist() == pytest.approx(sigmoid(appeal) * curve[0], abs=0.03)
    naive = log.groupby("P")["Y"].mean()
    assert abs(naive / naive[0] - curve / curve[0]).max() > 0.1
