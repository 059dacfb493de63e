"""Debiasing methods on a coupon log that unlogged business rules have shaped.

    python benchmarks/coupon_rules.py [--seeds 1]

A campaign pushes one kind of coupon at each user, with a subsidy that wins clicks. Random traffic
is outside the campaigns. Each graph gets 2,000 random rows and one trial, and is scored by AUC on
20,000 others.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import Tables, print_table
from scipy.special import expit

import causalrec

USERS, COUPONS, KINDS, SHOWN = 300, 60, 4, 80
BACKBONES = ("mlp", "mmoe")
GRAPHS = ("dmbr", "ips", "unawareness", "fairco_loss", "macr", "pda", "decrs")
ON_CLICKS_ALONE = ("macr", "pda")


def coupon_tables(seed: int) -> Tables:
    rng = np.random.default_rng(seed)
    taste = 0.7 * rng.normal(size=(USERS, 3)) @ rng.normal(size=(3, COUPONS))
    appeal = taste + 0.5 * rng.normal(size=COUPONS) + 0.3 * rng.normal(size=(USERS, 1)) - 1.5
    kind = rng.integers(KINDS, size=COUPONS)
    pushed = rng.choice(KINDS, size=(USERS, 1), p=[0.4, 0.3, 0.2, 0.1]) == kind

    def table(users: np.ndarray, coupons: np.ndarray, logits: np.ndarray) -> pd.DataFrame:
        chance, kinds = expit(logits[users, coupons]), [f"kind {k}" for k in kind[coupons]]
        return pd.DataFrame(
            {
                "user_id": users,
                "item_id": coupons,
                "click": (rng.random(len(users)) < chance).astype(int),
                "timestamp": rng.permutation(len(users)),
                "genre": kinds,
                "item_group": kinds,
                "chance": chance,
            }
        )

    def random_rows(size: int) -> pd.DataFrame:
        return table(rng.integers(USERS, size=size), rng.integers(COUPONS, size=size), appeal)

    users = np.arange(USERS).repeat(SHOWN)
    coupons = (2.0 * pushed[users] + rng.gumbel(size=(len(users), COUPONS))).argmax(1)
    log = table(users, coupons, appeal + 2.5 * pushed)
    return {"log": log, "random": random_rows(2_000), "test": random_rows(20_000)}


def on_backbone(name: str, backbone: str) -> causalrec.CausalGraph:
    graph, match = causalrec.load(name), f"{backbone}(U, I)"
    if "match" in graph.resolved.lets:
        return graph.with_overrides(settings={"match": match})
    return causalrec.parse(f"{graph}Y ~ bernoulli(logit={match} + bias(U) + bias(I) + bias())")


def auc(scores: pd.Series, clicks: pd.Series) -> float:
    clicked = clicks.sum()
    wins = scores.rank()[clicks == 1].sum() - clicked * (clicked + 1) / 2
    return float(wins / (clicked * (len(clicks) - clicked)))


def measure(name: str, backbone: str, tables: Tables, seed: int) -> float:
    log = tables["log"][tables["log"].click == 1] if name in ON_CLICKS_ALONE else tables["log"]
    model = on_backbone(name, backbone).fit(
        log, random=tables["random"], settings={"dim": 8}, trials=1, seed=seed, progress=False
    )
    test = tables["test"]
    return auc(model.predict(test.drop(columns="timestamp")).score, test.click)


def results(seeds: int) -> Iterator[list[str]]:
    draws = [coupon_tables(seed) for seed in range(seeds)]
    for name in GRAPHS:
        found = [[measure(name, b, t, seed) for seed, t in enumerate(draws)] for b in BACKBONES]
        yield [f"`{name}`", *(f"{np.mean(each):.3f}" for each in found)]
    ceiling = np.mean([auc(each["test"].chance, each["test"].click) for each in draws])
    yield ["The true chance", *[f"{ceiling:.3f}"] * len(BACKBONES)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    header = ["Graph", *(f"AUC on `{backbone}`" for backbone in BACKBONES)]
    print_table(header, results(parser.parse_args().seeds))
