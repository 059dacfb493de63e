"""Small comparisons on logs whose biases are known, shared by the tests of plots and pages."""

from functools import cache

import numpy as np
import pandas as pd

import causalrec

USERS, ITEMS = 120, 40
QUICK = {"trials": 1, "seeds": 1, "ks": 5, "progress": False}
SEEN_AT = np.array([1, 0.6, 0.35, 0.2])
ODD_NAME, ODD_GENRES = "<script>alert(1)<$x$>", ["$x$", "_drama", "<b>喜剧</b>", "a\x07&b"]
ITEM_TABLE = pd.DataFrame(
    {
        "item_id": np.arange(ITEMS),
        "duration": 10.0 * np.arange(1, ITEMS + 1),
        "released": pd.date_range("2024-01-01", periods=ITEMS).strftime("%Y-%m-%d"),
        "genre": np.resize(ODD_GENRES, ITEMS),
    }
)


def impressions(seed, rows, *, ranked):
    """Items with low ids are shown most. If `ranked`, a position decides what is seen."""
    random = np.random.default_rng(seed)
    user = random.integers(USERS, size=rows)
    item = (ITEMS * random.random(rows) ** (2 if ranked else 1)).astype(int)
    liked = user % 2 == item % 2
    place = np.minimum(random.integers(4, size=(2, rows)).min(0) + ~liked, 3) * ranked
    click = random.random(rows) < np.where(liked, 0.8, 0.2) * SEEN_AT[place]
    columns = {"user_id": user, "item_id": item, "position": place + 1, "click": click * 1}
    return pd.DataFrame(columns | {"age": 20 + 10 * (user % 3), "dice": random.random(rows)})


LOG, TEST = impressions(0, 6000, ranked=True), impressions(1, 1200, ranked=False).iloc[:, [0, 1, 3]]


@cache
def positions():
    text = str(causalrec.load("pal")).replace("dim = tune(2, 32)", "fit Y weight 1 + (P > 2)")
    settings = {"dim": 4}
    graph = causalrec.parse(text, f"{ODD_NAME}.cgraph")
    return causalrec.compare(
        graph, LOG, TEST, join=ITEM_TABLE, by="genre", settings=settings, **QUICK
    )


@cache
def clicks():
    log, test = (each.query("click == 1").iloc[:, :2] for each in (LOG, TEST))
    return causalrec.compare("dice", log, test, settings={"epochs": 100, "dim": 4}, **QUICK)


def sales(seed, chances):
    """A coupon adds 2 to the sum spent, and being keen 6."""
    random = np.random.default_rng(seed)
    keen = random.integers(2, size=3000)
    coupon = random.random(3000) < np.array(chances)[keen]
    spent = 1 + 2 * coupon + 6 * keen + random.normal(size=3000)
    return pd.DataFrame({"Z": keen, "X": np.where(coupon, "coupon", "none"), "Y": spent})


@cache
def study():
    text = "observed Z, X; outcome Y; Z -> X, Y; X -> Y; serve E[Y | do(X)]"
    log, test = sales(0, [0.8, 0.2]), sales(1, [0.5, 0.5])
    return causalrec.compare(causalrec.parse(text, "study"), log, test, by="Z", **QUICK)
