"""Small generated logs, and quick fits on them."""

from functools import cache

import numpy as np
import pandas as pd

import causalrec

USERS = ["007", "7", "书虫", "NA", *(f"u{n}" for n in range(36))]
ITEMS = ["0042", "42", "红楼梦", *(f"i{n}" for n in range(27))]
QUICK = {"trials": 1, "settings": {"epochs": 15, "dim": 4, "l2": 0.3}}
QUICK_FLAGS = ["--trials", "1", "--set", "epochs=5", "--set", "dim=4"]


def tables():
    """A log, random traffic, validation and test rows. No pair is in two of them."""
    random = np.random.default_rng(0)
    user, item = np.divmod(random.permutation(len(USERS) * len(ITEMS)), len(ITEMS))
    liking = (user % 2 == item % 2) * 2.5 + item / len(ITEMS) + random.normal(0, 0.7, len(user))
    rating = np.clip(np.round(1.5 + liking), 1, 5).astype(int)
    rows = pd.DataFrame(
        {
            "user_id": np.array(USERS)[user],
            "item_id": np.array(ITEMS)[item],
            "position": random.integers(1, 4, len(user)),
            "timestamp": np.arange(len(user)),
            "rating": rating,
            "click": (rating >= 4).astype(int),
        }
    )
    cuts = {"log": (0, 600), "random": (600, 720), "valid": (720, 840), "test": (840, None)}
    return {name: rows.iloc[slice(*cut)].reset_index(drop=True) for name, cut in cuts.items()}


@cache
def fitted(graph="naive", outcome=None):
    data = tables()
    log = data["log"]
    if graph == "popularity":
        log = log[log.click == 1]
    columns = {"Y": outcome} if outcome else None
    return causalrec.load(graph).fit(log, valid=data["valid"], columns=columns, **QUICK)
