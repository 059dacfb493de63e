"""The metrics that every side is scored by. Lists have `user_id`, `item_id` and `rank`."""

import numpy as np
import pandas as pd

K = 20


def recall(lists: pd.DataFrame, wanted: pd.DataFrame) -> float:
    return float(_ranks(lists, wanted).notna().groupby("user_id").mean().mean())


def ndcg(lists: pd.DataFrame, wanted: pd.DataFrame) -> float:
    gains = (1 / np.log2(1 + _ranks(lists, wanted))).fillna(0).groupby("user_id")
    ideal = np.cumsum(1 / np.log2(2 + np.arange(K)))[gains.size().clip(upper=K) - 1]
    return float((gains.sum() / ideal).mean())


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    ranks, positives = pd.Series(np.asarray(scores)).rank().to_numpy(), np.asarray(labels) > 0
    return float((ranks[positives].mean() - (positives.sum() + 1) / 2) / (~positives).sum())


def _ranks(lists: pd.DataFrame, wanted: pd.DataFrame) -> pd.Series:
    ids = ["user_id", "item_id"]
    found = wanted[ids].astype(str).merge(lists.astype(dict.fromkeys(ids, str)), "left", ids)
    return found.set_index("user_id")["rank"]
