"""Our side. A small fit comes before each timed one, so that imports are left out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd

import causalrec
from causalrec.identify import identify
from timing.sides.clock import Curve, median_time, timed
from timing.sides.factors import asking_users
from timing.sides.quality import K, auc, ndcg, recall

QUIET = {"trials": 1, "progress": False}
EPOCH_LIMITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 40)


def fit(graph: str, columns: dict, settings: dict, serve: bool) -> dict[str, Any]:
    """An epoch is the mean round of the last stage, with validation left out."""
    loaded = causalrec.load(graph).with_overrides(columns, settings)
    random = "random.csv" if loaded.resolved.selection else None
    _warm_up(loaded, random=random and pd.read_csv(random, nrows=1000))
    with _timed_rounds() as stages:
        seconds, model = timed(loaded.fit, "log.csv", random=random, **QUIET)
    last = stages[-1]
    found = {"fit": seconds, "epoch": sum(last) / len(last), "epochs": sum(map(len, stages))}
    if serve:
        test = pd.read_csv("test.csv")
        model.recommend(K, test[["user_id"]][:100])
        found["recommend"], lists = timed(model.recommend, K)
        if "click" in test:
            found |= {"metric": "auc", "quality": auc(model.predict(test).score, test.click)}
        else:
            found |= {"metric": "recall@20", "quality": recall(lists, test)}
    return found


def race(text: str, label: str | None, goal: float, seed: int) -> Curve:
    """A whole fit with no limit on epochs, then others with rising limits until one is as good."""
    graph, valid = causalrec.parse(text), pd.read_csv("valid.csv")
    _warm_up(graph)

    def attempt(**settings: int) -> tuple[float, float]:
        seconds, model = timed(
            graph.fit, "log.csv", valid="valid.csv", settings=settings, seed=seed, **QUIET
        )
        if label:
            return seconds, auc(model.predict(valid).score, valid[label])
        return seconds, ndcg(model.recommend(K, valid[["user_id"]]), valid)

    curve = [attempt()]
    unlimited, best = curve[0]
    for epochs in EPOCH_LIMITS:
        curve.append(attempt(epochs=epochs))
        if curve[-1][1] >= min(goal, best) or curve[-1][0] > unlimited:
            break
    return curve


def compile_kernels() -> None:
    """Numba does this once for each installation."""
    _warm_up(causalrec.load("naive").with_overrides({"Y": "logged(U, I)"}))


def recall_of_run() -> float:
    test = pd.read_csv("test.csv")
    return recall(causalrec.load_run("run").recommend(K, test[["user_id"]]), test)


def one_user() -> dict[str, float]:
    model, users = causalrec.load_run("run", frames="arrow"), asking_users()
    return {
        "top": median_time(lambda user: model.top(user, K), users),
        "recommend": median_time(lambda user: model.recommend(K, [user]), users),
    }


def simulated(graphs: list[str], rows: int) -> dict[str, dict[str, float]]:
    found = {}
    for name in [graphs[0], *graphs]:
        graph = causalrec.load(name)
        graph.check()
        files = graph.simulate(rows).save(Path("simulated"), overwrite=True)
        tables = {table: files[table] for table in ("log", "random", "valid")}
        seconds, model = timed(graph.fit, **tables, **QUIET)
        scored = model.predict(files["test"])[["score", "truth"]].astype(float)
        found[name] = {"seconds": seconds, "correlation": scored.corr("spearman").iloc[0, 1]}
    return found


def identification(graphs: dict[str, list[list[str]]]) -> dict[str, float]:
    found = {}
    for name, edges in graphs.items():
        roles = {"Y": "outcome", "H": "latent"}
        lines = [f"{roles.get(node, 'observed')} {node}" for node in {n for e in edges for n in e}]
        lines += [*map(" -> ".join, edges), "serve E[Y | do(X)]"]
        graph = causalrec.parse("\n".join(sorted(lines)))
        graph.identified()
        found[name] = median_time(identify, [graph.resolved] * 3)
    return found


def _warm_up(graph: causalrec.CausalGraph, **tables: pd.DataFrame | None) -> None:
    with patch("causalrec.train.gradient.FEWEST_FUSED_LOOKUPS", 0):  # as on a long log
        graph.fit(pd.read_csv("log.csv", nrows=5000), settings={"epochs": 1}, **tables, **QUIET)


@contextmanager
def _timed_rounds() -> Iterator[list[list[float]]]:
    """The seconds of each round of each stage that is trained meanwhile."""
    from causalrec.train import Backend

    stages: list[list[float]] = []
    make = Backend.solver

    def solver(*arguments: Any) -> Any:
        made = make(*arguments)
        advance, rounds = made.advance, []
        stages.append(rounds)

        def timed_advance(*arguments: Any) -> float:
            seconds, objective = timed(advance, *arguments)
            rounds.append(seconds)
            return objective

        made.advance = timed_advance
        return made

    with patch.object(Backend, "solver", solver):
        yield stages
