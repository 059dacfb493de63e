"""How a job takes its own times."""

import os
import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

now: Callable[[], float] = getattr(time, os.environ.get("BENCHMARK_CLOCK", "perf_counter"))
Curve = list[tuple[float, float]]
"""Seconds since the start, and the validation score by then."""
PATIENCE, MOST_EPOCHS = 3, 100


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = now()
    result = work(*arguments, **options)
    return now() - start, result


def median_time(work: Callable[[Any], Any], arguments: Iterable[Any]) -> float:
    return median(timed(work, each)[0] for each in arguments)


def until_stale(start: float, epoch: Callable[[], float]) -> Curve:
    """`epoch` trains and gives the validation score. It is called until that stops rising."""
    curve: Curve = []
    for done in range(MOST_EPOCHS):
        score = epoch()
        curve.append((now() - start, score))
        if done - max(range(done + 1), key=lambda n: curve[n][1]) >= PATIENCE:
            break
    return curve
