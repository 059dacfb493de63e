"""A small log with every kind of column, and the check that an export matches its model."""

import numpy as np
import pandas as pd
from api.logs import ITEMS, USERS
from export.server import Server

LONG_ID = "12345678901234567890"
SHOPPERS = [*USERS, LONG_ID, LONG_ID[:-1] + "1"]
QUICK = {"trials": 1, "settings": {"epochs": 2, "dim": 4}, "progress": False}


def events(rows=500, seed=0):
    random = np.random.default_rng(seed)

    def gapped(values):
        return pd.Series(values).mask(random.random(rows) < 0.1)

    return pd.DataFrame(
        {
            "user_id": random.choice(SHOPPERS, rows),
            "item_id": random.choice(ITEMS, rows),
            "position": random.integers(0, 4, rows),
            "day": 1_700_000_000_000 + random.integers(0, 10**9, rows),
            "设备": gapped(random.choice(["phone", "平板", "NA"], rows)),
            "member": random.random(rows) < 0.5,
            "score": gapped(random.integers(-2, 3, rows) / 10),
            "add": gapped(random.integers(0, 4, rows)),
            "words": gapped(random.choice(["a;b", "b; c;a", "c"], rows)),
            "taste": random.normal(size=(rows, 2)).tolist(),
            "click": random.integers(0, 2, rows),
        }
    )


def catalogue():
    """It lacks the first item, and has one that the log lacks."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "item_id": [*ITEMS[1:], "unlogged"],
            "price": random.integers(1, 50, len(ITEMS)),
            "brand": random.choice(["x", "y", "z"], len(ITEMS)),
            "genres": random.choice(["p|q", "q", "r|p|q"], len(ITEMS)),
        }
    )


def requests():
    """New rows, with ids, categories and tags that training never saw."""
    rows = events(120, seed=1)
    rows.loc[0:2, "user_id"], rows.loc[2:4, "item_id"] = "stranger", "novelty"
    rows.loc[5, ["item_id", "设备", "words"]] = "unlogged", "watch", "a;new;b;c"
    return rows


def served_alike(model, folder, rows, query="serve", overwrite=False):
    """Exports the model, and checks its scores on many rows and on one."""
    model.export(folder, query, overwrite=overwrite)
    server = Server(folder)
    wanted = model.predict(rows[server.columns], query)["score"].to_numpy()
    assert wanted.std() > 1e-4
    np.testing.assert_allclose(server.scores(rows), wanted, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(server.scores(rows[7:8]), wanted[7:8], rtol=1e-5, atol=1e-6)
    return server
