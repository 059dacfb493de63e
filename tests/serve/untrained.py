"""Models with random weights, on a catalogue large enough for every quick path."""

from functools import cache

import numpy as np
import pandas as pd
import torch

import causalrec

USERS, ITEMS = 6, 2200
HEAD = "user U from user_id; item I from item_id; outcome Y from click; U, I -> Y\n"
PAIRS = pd.DataFrame(np.indices((USERS, ITEMS)).reshape(2, -1).T, columns=["user_id", "item_id"])


def log():
    """User 0 has seen all but three items."""
    rng = np.random.default_rng(0)
    items = np.concatenate([np.arange(ITEMS - 3), np.arange(ITEMS - 500, ITEMS)])
    users = np.where(np.arange(len(items)) < ITEMS - 3, 0, rng.integers(1, USERS, len(items)))
    numbers = {"click": 2, "position": 3, "timestamp": 1000}
    drawn = {name: rng.integers(count, size=len(items)) for name, count in numbers.items()}
    return pd.DataFrame({"user_id": users, "item_id": items, **drawn})


def untrained(graph, ids=int, **options):
    graph = causalrec.parse(HEAD + graph) if "serve" in graph else causalrec.load(graph)
    settings = {"steps": 1, "dim": 4}
    rows = log().astype({"user_id": ids, "item_id": ids})
    model = graph.fit(rows, trials=1, settings=settings, **options)
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in model.module.parameters():
            weight.normal_(0, 0.5)
    return model


def best_by_predict(model, pairs, k, **options):
    """The plain way to lists: score every pair that is not logged, and sort."""
    logged = log()[["user_id", "item_id"]].drop_duplicates().assign(logged=True)
    scored = model.predict(pairs, **options).merge(logged, how="left")
    unseen = scored[scored.logged.isna()].sort_values(["user_id", "score"], ascending=[True, False])
    return unseen.groupby("user_id").head(k)


shared = cache(untrained)
"""For tests that leave the model as it is."""
