"""A plain `logged(U, I)` graph beside the matrix factorisation libraries, all with 64 factors.

`fit`, `bpr` and `recommend` time whole processes, from file to file.
"""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from timing.bench import Bench, Run, reported
from timing.logs import Log, click_log
from timing.sides.quality import recall
from timing.table import Row, both, missing

PLAIN = ("naive", "log.csv", "--column", "Y=logged(U, I)")


def fit(bench: Bench) -> Iterator[Row]:
    return _fits(bench, {"implicit": "als"}, "2x, with 98% of its recall")


def bpr(bench: Bench) -> Iterator[Row]:
    return _fits(bench, {"implicit": "bpr", "cornac": "bpr"}, "")


def recommend(bench: Bench) -> Iterator[Row]:
    if not (python := bench.python_with("implicit")):
        yield missing("`recommend`", "implicit")
        return
    for log in _fitted_logs(bench, python):
        ours, theirs = bench.in_turn(
            partial(bench.shell, log.folder, *"recommend run -k 20 -o ours.parquet".split()),
            partial(bench.job, log.folder, "with_implicit.recommend", python),
        )
        test = pd.read_csv(log.folder / "test.csv")
        tested = [("user_id", "in", list(test.user_id.unique()))]
        recalls = (
            recall(pd.read_parquet(log.folder / f"{side}.parquet", filters=tested), test)
            for side in ("ours", "theirs")
        )
        work = f"`recommend` 20 for all, {log.label}"
        yield Row(work, ours, "`implicit`", theirs, "2x", both("recall@20", *recalls))


def one_user(bench: Bench) -> Iterator[Row]:
    if not (python := bench.python_with("implicit")):
        yield missing("One user's top 20", "implicit")
        return
    for log in _fitted_logs(bench, python):
        ours, theirs = bench.in_turn(
            partial(bench.job, log.folder, "ours.one_user"),
            partial(bench.job, log.folder, "with_implicit.one_user", python),
        )
        arrays = reported(theirs, "median")
        work = f"One user's top 20 as arrays, by `top`, {log.label}"
        yield Row(work, reported(ours, "top"), "`implicit`", arrays, "2x")
        work = "The same as an Arrow table, by `recommend`"
        yield Row(work, reported(ours, "recommend"), "`implicit`, as arrays", arrays)


def _fits(bench: Bench, models: dict[str, str], target: str) -> Iterator[Row]:
    pythons = {package: bench.python_with(package) for package in models}
    yield from (missing("`fit`", package) for package in models if not pythons[package])
    peers = [(package, models[package], python) for package, python in pythons.items() if python]
    for log in (click_log(bench, each) for each in bench.popularities if peers):
        bench.job(log.folder, "ours.compile_kernels")
        ours, *others = bench.in_turn(
            partial(_fit_ours, bench, log),
            *(partial(bench.job, log.folder, f"with_{p}.{m}", python) for p, m, python in peers),
        )
        our_recall = bench.job(log.folder, "ours.recall_of_run").report
        for (package, model, _), theirs in zip(peers, others, strict=True):
            found = bench.job(log.folder, "factors.recall_of_saved", saved=f"{package}-{model}")
            quality = both("recall@20", our_recall, found.report)
            against = f"`{package}` {model.upper()}"
            yield Row(f"`fit`, {log.label}", ours, against, theirs, target, quality)


def _fit_ours(bench: Bench, log: Log) -> Run:
    options = "--trials 1 --set dim=64 -o run --overwrite".split()
    return bench.shell(log.folder, "fit", *PLAIN, *options)


def _fitted_logs(bench: Bench, python: str) -> Iterator[Log]:
    """The models that `fit` left are used again."""
    for log in (click_log(bench, each) for each in bench.popularities):
        if not (log.folder / "run").exists():
            _fit_ours(bench, log)
        if not (log.folder / "implicit-als.npz").exists():
            bench.job(log.folder, "with_implicit.als", python)
        yield log
