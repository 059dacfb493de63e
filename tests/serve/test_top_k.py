"""Each quick way to a top-k list against sorting every score."""

import numpy as np
import pandas as pd
import pytest
import torch

import causalrec
from causalrec.layers import Interactions
from causalrec.serve.best import InnerProducts, best_of

HEAD = "user U from user_id; item I from item_id; outcome Y from click; U, I -> Y\n"


@pytest.mark.parametrize(("count", "k"), [(30, 30), (1000, 3), (5121, 20), (9000, 1)])
def test_groups_give_the_best_scores(count, k):
    scores = torch.randn(7, count, generator=torch.Generator().manual_seed(count)).round(decimals=1)
    best, places = best_of(scores, k)
    assert torch.equal(best, scores.topk(k).values)
    assert torch.equal(scores.gather(1, places), best)
    assert all(len(set(row)) == k for row in places.tolist())


@pytest.mark.parametrize("skew", [0, 1, 3])
@pytest.mark.parametrize("sign", [1, -1])
def test_skipping_short_items_is_exact(skew, sign):
    torch.manual_seed(skew)
    items = (torch.randn(6000, 4) + 2) * torch.rand(6000, 1) ** skew
    users = sign * (torch.randn(50, 4) + 2)
    users[0] = 0
    seen = torch.rand(50, 6000) < 0.05
    seen[1, items.norm(dim=1).topk(2000).indices] = True
    rows, met = seen.nonzero().T
    log = Interactions.of_pairs(rows, met + 1, 50, 6001)
    best, codes = InnerProducts(items).best(users, 10, torch.arange(50), log)
    scores = (users @ items.T).masked_fill(seen, -torch.inf)
    assert torch.allclose(best, scores.topk(10).values, atol=1e-5)
    assert torch.allclose(scores.gather(1, codes - 1), best, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "splits"),
    [
        ("serve E[Y | U, I]", True),
        ("Y ~ normal(dot(U, I) - bias(I)); serve E[Y | U, I]", True),
        (
            "Y ~ bernoulli(logit=dot(U, I) * bias(U) + dot(U, I)); serve -2 * E[score(Y) | U, I]",
            True,
        ),
        ("serve E[Y | U, I] * popularity(I)", False),
        ("Y ~ bernoulli(logit=mlp(U, I, hidden=4)); serve E[Y | U, I]", False),
    ],
)
def test_recommend_agrees_with_predict(text, splits):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "user_id": rng.integers(20, size=9000),
            "item_id": np.arange(9000) % 3000,
            "click": rng.integers(2, size=9000),
        }
    )
    model = causalrec.parse(HEAD + text).fit(log, trials=1, settings={"steps": 3, "l2": 0})
    assert ("def user_vectors" in model.code) == splits
    pairs = pd.DataFrame(np.indices((20, 3000)).reshape(2, -1).T, columns=["user_id", "item_id"])
    scored = model.predict(pairs).merge(log.drop_duplicates(["user_id", "item_id"]), how="left")
    unseen = scored[scored.click.isna()].sort_values(["user_id", "score"], ascending=[True, False])
    top = model.recommend(k=5)
    assert top.score.to_numpy() == pytest.approx(unseen.groupby("user_id").head(5).score, abs=1e-6)
    assert top.score.to_numpy() == pytest.approx(
        model.predict(top[["user_id", "item_id"]]).score, abs=1e-6
    )
