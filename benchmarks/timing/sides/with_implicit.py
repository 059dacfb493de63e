"""`implicit`. ALS has its default 15 iterations. BPR has a larger rate and fewer epochs."""

import os

import numpy as np
import threadpoolctl
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking

from timing.sides.clock import median_time
from timing.sides.factors import Clicks, asking_users
from timing.sides.quality import K

THREADS = int(os.environ["OMP_NUM_THREADS"])
threadpoolctl.threadpool_limits(1, "blas")  # as it asks, since it has threads of its own


def als() -> None:
    _fit(AlternatingLeastSquares(64, alpha=20, num_threads=THREADS, random_state=0), "als")


def bpr() -> None:
    _fit(BayesianPersonalizedRanking(64, 0.1, iterations=30, num_threads=THREADS), "bpr")


def recommend() -> None:
    model, log = AlternatingLeastSquares.load("implicit-als.npz"), Clicks.load()
    users = np.arange(len(log.users))
    top, scores = model.recommend(users, log.matrix, N=K)
    log.frame(users, top).assign(score=scores.ravel()).to_parquet("theirs.parquet")


def one_user() -> dict[str, float]:
    """From an id to ids, in plain arrays."""
    model, log = AlternatingLeastSquares.load("implicit-als.npz"), Clicks.load()
    codes, items = {name: n for n, name in enumerate(log.users)}, log.items.to_numpy()

    def serve(user: str) -> tuple[np.ndarray, np.ndarray]:
        top, scores = model.recommend(codes[user], log.matrix[codes[user]], N=K)
        return items[top], scores

    return {"median": median_time(serve, asking_users())}


def _fit(model: AlternatingLeastSquares | BayesianPersonalizedRanking, name: str) -> None:
    log = Clicks.read()
    model.fit(log.matrix, show_progress=False)
    model.save(f"implicit-{name}.npz")
    log.save()
