"""The time to equal validation quality, for LightGCN and the networks.

Each side's clock starts after its imports, and counts reading the files, training, and validating
after each epoch. Both are scored by the same function. The goal is the lower of the two sides' best
scores, less half a percent of its lead over chance, and each side's best is shown. The settings
that either side names were chosen from a few, on the validation rows.
"""

from collections.abc import Iterator
from dataclasses import replace

from timing.bench import Bench, Run
from timing.logs import Log, click_log, impression_log
from timing.table import Row, both, missing

CONVOLVED = {
    "small": (3_000, 500, 100_000),
    "medium": (10_000, 2_000, 300_000),
    "large": (30_000, 5_000, 1_000_000),
}
TOLERANCE = 0.005
CHANCE = {"ndcg@20": 0.0, "auc": 0.5}
LIGHTGCN = """
user U from user_id;  item I from item_id
outcome Y from logged(U, I)
U, I -> Y
Y ~ ranking(lightgcn(U, I, layers=2))
serve E[Y | U, I]
train { dim = 64 }
"""
FEATURED = """
user U from user_id, age, region;  item I from item_id, genre, brand
outcome C from click
U, I -> C
train { dim = 16;  feature_l2 = 1 }
"""
NETWORKS = {
    "esmm": """
        outcome Y from conversion
        U, I, C -> Y
        let u = embed(U);  let i = embed(I)
        C ~ bernoulli(logit=mlp(u, i, 16 * u * i))
        Y ~ bernoulli(logit=mlp(u, i, 16 * u * i)) if C else 0
        serve E[Y | U, I]
    """,
    "mmoe": """
        outcome Y from conversion
        U, I -> Y
        C ~ bernoulli(logit=mmoe(U, I))
        Y ~ bernoulli(logit=mmoe(U, I))
        serve E[C | U, I]
        query sales = E[Y | U, I]
    """,
    "dcn": """
        C ~ bernoulli(logit=dcn(U, I))
        serve E[C | U, I]
    """,
}


def lightgcn(bench: Bench) -> Iterator[Row]:
    for popularity in bench.popularities:
        log = click_log(bench, popularity, CONVOLVED[bench.size])
        yield _race(bench, log, "lightgcn", "recbole", LIGHTGCN, None)


def networks(bench: Bench) -> Iterator[Row]:
    for name in bench.chosen(NETWORKS):
        log = impression_log(bench, bench.popularities[0])
        label = "conversion" if name == "esmm" else "click"
        yield _race(bench, log, name, "torch_rechub", FEATURED + NETWORKS[name], label)


def _race(bench: Bench, log: Log, model: str, package: str, text: str, label: str | None) -> Row:
    work, metric = f"`{model}` to equal quality, {log.label}", "auc" if label else "ndcg@20"
    if not (python := bench.python_with(package)):
        return missing(work, package)

    def goal(*runs: Run) -> float:
        best = min(map(_best, runs))
        return best - TOLERANCE * (best - CHANCE[metric])

    ours, theirs = [], []
    for seed in range(bench.repeats):
        peer = bench.job(log.folder, f"with_{package}.{model}", python, seed=seed)
        own = bench.job(log.folder, "ours.race", text=text, label=label, goal=goal(peer), seed=seed)
        for runs, run in ((ours, own), (theirs, peer)):
            reached = min(seconds for seconds, score in run.report if score >= goal(own, peer))
            runs.append(replace(run, seconds=reached))
    bests = (sum(map(_best, runs)) / len(runs) for runs in (ours, theirs))
    return Row(work, ours, f"`{package}`", theirs, "2x", both(f"best {metric}", *bests))


def _best(run: Run) -> float:
    return max(score for _, score in run.report)
