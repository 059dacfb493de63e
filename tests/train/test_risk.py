"""A fixed model's loss, as each estimator sums it, against its true loss over all pairs."""

import numpy as np
import pandas as pd
import pytest
import torch

import causalrec
from causalrec.tables import read_table
from causalrec.train import Tables
from causalrec.train.batches import whole_set

GRAPH = """
user U from user_id; item I from item_id
observed A from generosity; observed B from quality
outcome Y from click
selection O from {propensity}
U -> A; I -> B; U, I, A, B -> Y; U, I, Y -> O
Y ~ bernoulli(logit=bias() + 2)
serve E[Y | do(U, I)]
let right = sigmoid(A + B - 1)
let wrong = 0.9 + 0 * A
train {{ lr = 1e-12; steps = 1; {steps} }}
"""
DOUBLY_ROBUST = """
let imputed = loss(Y, {})
minimize imputed on pairs
minimize loss(Y) - imputed weight 1 / pred(O)
"""


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    user, item = np.indices((400, 300)).reshape(2, -1)
    generosity, quality = rng.normal(size=400)[user], rng.normal(size=300)[item]
    chance = 1 / (1 + np.exp(1 - generosity - quality))
    return pd.DataFrame(
        {
            "user_id": user,
            "item_id": item,
            "generosity": generosity,
            "quality": quality,
            "click": 1 * (rng.random(len(user)) < chance),
            "true_p": 0.08 + 0.7 * chance**2,
            "flat_p": 0.2,
        }
    )


def risk_error(pairs, steps, propensity, per_logged_row=False):
    log = pairs[np.random.default_rng(1).random(len(pairs)) < pairs.true_p]
    graph = causalrec.parse(GRAPH.format(steps=steps, propensity=propensity))
    fit = graph.fit(log, trials=1).fit
    plan = fit.runnable.plan
    data = Tables(read_table(log)).encode(fit.encoder, plan, "cpu")
    with torch.no_grad():
        total = sum(
            float(
                (
                    fit.runnable.call(objective.method, batch.read).expand(len(batch.rows))
                    * batch.share
                ).sum()
            )
            for objective in plan.objectives
            for batch in whole_set(data, objective.rows)
        )
    truth = (np.logaddexp(0, 2) - 2 * pairs.click).mean()
    return abs(total / len(log if per_logged_row else pairs) - truth)


def test_the_naive_loss_misses_the_risk(pairs):
    assert risk_error(pairs, "fit Y", "true_p", per_logged_row=True) > 0.25


def test_inverse_propensities_recover_it(pairs):
    assert risk_error(pairs, "fit Y weight 1 / pred(O)", "true_p") < 0.03


@pytest.mark.parametrize(
    ("imputer", "propensity"), [("right", "true_p"), ("wrong", "true_p"), ("right", "flat_p")]
)
def test_doubly_robust_survives_one_wrong_model(pairs, imputer, propensity):
    assert risk_error(pairs, DOUBLY_ROBUST.format(imputer), propensity) < 0.03


def test_doubly_robust_does_not_survive_two(pairs):
    assert risk_error(pairs, DOUBLY_ROBUST.format("wrong"), "flat_p") > 0.25
