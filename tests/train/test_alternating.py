import numpy as np
import pandas as pd
import pytest
import torch

import causalrec
from causalrec.layers import Interactions

GRAPH = """
user U from user_id; item I from item_id; outcome Y from logged(U, I)
U, I -> Y; Y ~ normal(dot(U, I), sd=0.8); serve E[Y | U, I]
train {{ dim = 3; l2 = 0.5; {} }}
"""
STEPS = {
    "fit Y": (0, 1, 1),
    "fit Y on log; fit Y on unlogged weight 0.1": (1, 0, 0.1),
    "fit Y on log weight 2; fit Y on pairs weight 0.3": (2, 0.3, 0.3),
}


@pytest.mark.parametrize("steps", STEPS)
def test_steps_lower_the_written_loss_until_its_gradient_vanishes(steps):
    torch.manual_seed(0)
    names = {}
    exec(causalrec.parse(GRAPH.format(steps)).compile(), names)
    model = names["Model"](31, 21)
    users, items = torch.randint(1, 31, (200,)), torch.randint(1, 21, (200,))
    log = Interactions.of_pairs(users, items, 31, 21)
    losses = [model.least_squares_step(log, l2=0.5) for _ in range(300)]
    assert np.diff(losses).max() < 1e-3

    rows = torch.zeros(31, 21).index_put((users, items), torch.ones(()), accumulate=True)[1:, 1:]
    per_row, per_pair, unlogged = STEPS[steps]
    weights = torch.where(rows > 0, per_row * rows + per_pair, unlogged)
    errors = (model(torch.arange(1, 31)[:, None], torch.arange(1, 21)) - (rows > 0).float()) / 0.8
    plain = 0.5 * (weights * errors**2).sum() + 0.25 * sum(
        p.square().sum() for p in model.parameters()
    )
    assert losses[-1] == pytest.approx(plain.item(), rel=1e-4)
    assert max(g.abs().max() for g in torch.autograd.grad(plain, list(model.parameters()))) < 0.02


@pytest.mark.parametrize(
    "steps", ["fit Y weight popularity(I)", 'solver = "gradient"', "negatives = 2"]
)
def test_other_losses_train_by_gradient(steps):
    assert "least_squares_step" not in causalrec.parse(GRAPH.format(steps)).compile()


def test_a_fit_finds_planted_tastes():
    rng = np.random.default_rng(0)
    users = rng.integers(300, size=4000)
    log = pd.DataFrame({"user_id": users, "item_id": 3 * rng.integers(40, size=4000) + users % 3})
    top = causalrec.parse(GRAPH.format("fit Y")).fit(log).recommend(k=5)
    assert (top.user_id % 3 == top.item_id % 3).mean() > 0.99
