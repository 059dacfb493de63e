"""Generated logs, shaped like the public ones."""

import numpy as np
import pandas as pd


def clicks(users: int, items: int, rows: int, seed: int, skew: float = 0.8) -> pd.DataFrame:
    """About this many distinct clicks, in random order. Each user follows three of 100 topics, and
    an item's popularity falls with its rank to the power of `skew`.
    """
    rng = np.random.default_rng(seed)
    topics, drawn = min(100, items // 10), int(rows * 1.3)
    user = rng.choice(users, drawn, p=_shares(rng.lognormal(0, 0.8, users)))
    topic = rng.integers(topics, size=(users, 3))[user, rng.integers(3, size=drawn)]
    topic = np.where(rng.random(drawn) < 0.8, topic, rng.integers(topics, size=drawn))
    rank = rng.choice(items // topics, drawn, p=_shares(np.arange(1, items // topics + 1) ** -skew))
    pairs = rng.permutation(np.unique(user * items + rank * topics + topic))[:rows]
    return pd.DataFrame({"user_id": pairs // items, "item_id": pairs % items})


def impressions(users: int, items: int, rows: int, seed: int, skew: float = 0.8) -> pd.DataFrame:
    """Items shown in ten positions, with clicks and conversions. Tastes follow partly from two
    features of the user and two of the item. `seed` draws the rows, and the world stays the same.
    """
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    columns = {
        "user_id": rng.choice(users, rows, p=_shares(world.lognormal(0, 0.8, users))),
        "item_id": rng.choice(items, rows, p=_shares(np.arange(1, items + 1) ** -skew)),
    }

    def traits(ids: np.ndarray, count: int, features: dict[str, int]) -> np.ndarray:
        total = world.normal(size=(count, 6))
        for name, levels in features.items():
            level = world.integers(levels, size=count)
            total += world.normal(size=(levels, 6))[level]
            columns[name] = pd.Categorical.from_codes(level[ids], [f"c{n}" for n in range(levels)])
        return (total / np.sqrt(3)).astype(np.float32)[ids]

    user = traits(columns["user_id"], users, {"age": 8, "region": 30})
    item = traits(columns["item_id"], items, {"genre": 20, "brand": 50})
    match, position = (user[:, 2:] * item[:, 2:]).sum(1), rng.integers(1, 11, size=rows)
    liking = 0.7 * match + 0.5 * (user[:, 0] + item[:, 0]) + rng.logistic(size=rows)
    buying = 0.4 * match + 0.7 * (user[:, 1] + item[:, 1]) + rng.logistic(size=rows)
    click = (liking > 0.5) & (rng.random(rows) < position**-0.3)
    labels = {"position": position, "click": 1 * click, "conversion": 1 * (click & (buying > 1))}
    return pd.DataFrame(columns | labels)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


def rated_songs(
    users: int, items: int, per_user: float, seed: int, tested_users: float = 0.35
) -> dict[str, pd.DataFrame]:
    """People rate what they know and feel strongly about, and some rate ten random items too.

    The shares of each rating, in the log and at random, are close to those of Yahoo! R3. The random
    ratings are cut 5/5/90 into `random`, `valid` and `test`.
    """
    rng = np.random.default_rng(seed)
    strengths = 0.5 * 0.8 ** np.arange(12)
    match = (rng.normal(size=(users, 12)) * strengths) @ rng.normal(size=(12, items))
    fame, generosity = rng.normal(size=items), rng.normal(size=(users, 1))
    quality = 0.25 * fame + 0.25 * rng.normal(size=items)
    liking = match + quality + 0.6 * generosity + rng.normal(size=(users, items))
    ratings = 1 + np.searchsorted(np.quantile(liking, [0.526, 0.768, 0.912, 0.974]), liking)
    keenness = np.log([1, 0.8, 1.4, 2.6, 8])[ratings - 1]
    counts = np.minimum(10 + rng.lognormal(np.log(per_user - 10) - 0.7, 1.2, users), items / 3)
    order = np.argsort(-(1.2 * fame + 0.4 * match + keenness + rng.gumbel(size=liking.shape)))
    user, place = np.nonzero(np.arange(items) < counts[:, None].astype(int))
    tables = {"log": _table(user, order[user, place], ratings)}
    tested = np.repeat(rng.permutation(users)[: int(tested_users * users)], 10)
    return tables | cut(_table(tested, rng.integers(items, size=len(tested)), ratings), rng)


def planted_selection(ratings: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    """A fair fifth of real ratings, and a log of the rest that favours the high and the popular."""
    rng = np.random.default_rng(seed)
    ratings = ratings.assign(click=(ratings.rating >= 5).astype(int))
    counts = ratings.groupby("item_id").item_id.transform("size").to_numpy()
    is_fair = rng.random(len(ratings)) < 0.2
    chance = np.array([0.1, 0.1, 0.15, 0.3, 0.8])[ratings.rating - 1] * (counts / 150) ** 0.3
    log = ratings[~is_fair & (rng.random(len(ratings)) < chance)]
    return {"log": log} | cut(ratings[is_fair], rng)


def cut(fair: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    rows = np.split(rng.permutation(len(fair)), [len(fair) // 20, len(fair) // 10])
    return {
        name: fair.iloc[part] for name, part in zip(("random", "valid", "test"), rows, strict=True)
    }


def _table(users: np.ndarray, items: np.ndarray, ratings: np.ndarray) -> pd.DataFrame:
    rating = ratings[users, items]
    return pd.DataFrame(
        {"user_id": users, "item_id": items, "rating": rating, "click": 1 * (rating >= 4)}
    )
