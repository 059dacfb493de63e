"""Fitting and recommending beside `implicit`, file to file, each in a process of its own.

Needs `pip install implicit`. Both get the same log, 64 factors and every core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from generated import clicks

TESTED = 20_000
PEER_FIT = """
import implicit, numpy, pandas, scipy.sparse, threadpoolctl
threadpoolctl.threadpool_limits(1, "blas")
log = pandas.read_csv("log.csv", engine="pyarrow")
(rows, users), (columns, items) = pandas.factorize(log.user_id), pandas.factorize(log.item_id)
matrix = scipy.sparse.csr_matrix((numpy.ones(len(log), "float32"), (rows, columns)))
model = implicit.als.AlternatingLeastSquares(factors=64, alpha={alpha}, random_state=0)
model.fit(matrix, show_progress=False)
model.save("als.npz")
scipy.sparse.save_npz("seen.npz", matrix, compressed=False)
numpy.savez("ids.npz", users=users, items=items)
"""
PEER_RECOMMEND = """
import implicit.cpu.als, numpy, pandas, scipy.sparse, threadpoolctl
threadpoolctl.threadpool_limits(1, "blas")
model, ids = implicit.cpu.als.AlternatingLeastSquares.load("als.npz"), numpy.load("ids.npz")
seen = scipy.sparse.load_npz("seen.npz")
top, scores = model.recommend(numpy.arange(seen.shape[0]), seen, N=20)
found = dict(user_id=ids["users"].repeat(20), item_id=ids["items"][top.ravel()])
pandas.DataFrame(found).assign(score=scores.ravel()).to_parquet("peer.parquet")
"""


def run(folder: str, *arguments: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def recall(path: Path, test: pd.DataFrame) -> float:
    top = pd.read_parquet(path).astype({"user_id": int, "item_id": int})
    return test.merge(top, how="left").score.notna().groupby(test.user_id.to_numpy()).mean().mean()


def compared(name: str, ours: list, peer: list, quality: str) -> list[str]:
    ratios = np.array(peer)[:, 0] / np.array(ours)[:, 0]
    sides = (
        f"{seconds:.1f} s, {memory:.1f} GB" for seconds, memory in np.median([ours, peer], axis=1)
    )
    return [
        name,
        *sides,
        f"{np.median(ratios):.1f} ({ratios.min():.1f} to {ratios.max():.1f})",
        quality,
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shape",
        type=int,
        nargs=3,
        default=[300_000, 50_000, 10_000_000],
        metavar=("USERS", "ITEMS", "ROWS"),
    )
    parser.add_argument("--skew", type=float, default=0.8, help="0 makes all items equally popular")
    parser.add_argument("--alpha", type=float, default=20, help="the peer's weight of a click")
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    users, items, rows = given.shape
    events = clicks(users, items, rows + TESTED, seed=1, skew=given.skew)
    fit = (
        "-m causalrec fit naive log.csv --trials 1 --set dim=64 -o run --overwrite --column".split()
    )
    commands = {
        "fit": [*fit, "Y=logged(U, I)"],
        "peer fit": ["-c", PEER_FIT.format(alpha=given.alpha)],
        "recommend": "-m causalrec recommend run -k 20 -o ours.parquet".split(),
        "peer recommend": ["-c", PEER_RECOMMEND],
    }
    with tempfile.TemporaryDirectory() as folder:
        events[TESTED:].to_csv(Path(folder, "log.csv"), index=False)
        times: dict[str, list] = {name: [] for name in commands}
        for name in [*commands] * given.repeats:
            times[name].append(run(folder, *commands[name]))
        recalls = [
            recall(Path(folder, f"{side}.parquet"), events[:TESTED]) for side in ("ours", "peer")
        ]
    print_table(
        ["Work", "causalrec", "implicit", "Speed-up", "Recall@20, ours and theirs"],
        [
            compared("`fit`", times["fit"], times["peer fit"], "{:.3f}, {:.3f}".format(*recalls)),
            compared("`recommend`", times["recommend"], times["peer recommend"], ""),
        ],
    )
