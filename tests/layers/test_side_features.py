"""An item with no events is scored from its features, of whatever kind."""

import numpy as np
import pandas as pd
import pytest
from methods.market import Market, rank_correlation, rows
from scipy.special import expit

import causalrec

USERS, ITEMS, NEW = 60, 120, 30


def features(kind, trait, rng):
    """A column that tells about each item's one trait."""
    level = np.digitize(trait, [-0.8, 0, 0.8])
    return {
        "category": np.array(list("abcd"))[level],
        "number with gaps": np.where(rng.random(ITEMS) < 0.15, np.nan, 100 + 20 * trait),
        "tags": [[f"level {each}", f"noise {rng.integers(3)}"] for each in level],
        "vector": (trait[:, None] * [1, -1, 0] + 0.2 * rng.normal(size=(ITEMS, 3))).tolist(),
    }[kind]


@pytest.mark.parametrize(
    ("kind", "match"),
    [
        *((kind, "dot(U, I)") for kind in ("category", "number with gaps", "tags", "vector")),
        ("tags", "fm(U, I)"),
        ("vector", "mlp(U, I)"),
    ],
)
def test_a_new_item_is_scored_from_its_features(kind, match):
    market = Market(0, USERS, ITEMS)
    trait = market.traits[:, 0]
    market.taste = 1.5 * np.sign(market.wants[:, :1]) * trait
    u, i = np.indices((USERS, ITEMS - NEW)).reshape(2, -1)
    story = market.story(rows(u, i, click=market.happens(expit(market.taste[u, i]))))
    items = pd.DataFrame({"item_id": range(ITEMS), "about": features(kind, trait, market.rng)})
    graph = causalrec.load("unawareness").with_overrides(settings={"match": match})
    scores = story.scores(story.fit(graph, join=items))
    assert rank_correlation(scores[:, -NEW:], story.truth[:, -NEW:]) > 0.7
