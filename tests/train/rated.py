"""A small log in which people rate what they know and like, with fair rows beside it."""

import numpy as np
import pandas as pd


def rated(users=300, items=100, seed=0):
    """The tables, and every pair with its true chance of a click and of being logged."""
    rng = np.random.default_rng(seed)
    generosity, fame = rng.normal(size=(users, 1)), rng.normal(size=items)
    match = rng.normal(size=(users, 2)) @ rng.normal(size=(2, items))
    liking = match + 0.5 * generosity + 0.5 * rng.normal(size=items) - 1.5
    noisy = liking + rng.logistic(size=liking.shape)
    click = noisy > 0
    propensity = np.clip(0.08 * np.exp(0.7 * fame) * np.where(click, 4, 1), 0.02, 0.9)
    user, item = np.indices(liking.shape).reshape(2, -1)
    pairs = pd.DataFrame(
        {
            "user_id": user,
            "item_id": item,
            "click": click.ravel().astype(int),
            "rating": 1 + np.digitize(noisy.ravel(), [-2.5, -1.2, 0, 1.5]),
            "propensity": propensity.ravel(),
            "truth": 1 / (1 + np.exp(-liking.ravel())),
        }
    )
    log = pairs[rng.random(len(pairs)) < pairs.propensity].drop(columns="truth")
    fair = pairs.sample(1600, random_state=seed).drop(columns=["truth", "propensity"])
    return {"log": log, "random": fair[:800], "valid": fair[800:]}, pairs
