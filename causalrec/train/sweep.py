"""Chooses the values that only a query reads, on a fitted model."""

from causalrec.serve import Runnable
from causalrec.train.judges import Judge, Score


def sweep(runnable: Runnable, judge: Judge, points: int) -> Score:
    """Set each value in turn to the best of a grid over its range, and give the score there."""
    ranges = runnable.plan.ranges if judge.reads_query else {}
    best = judge.score(runnable)
    for name in [*ranges, *list(ranges)[:-1]]:
        chosen = getattr(runnable.model, name)
        for value in {ranges[name].at(step / (points - 1)): None for step in range(points)}:
            runnable.set_attributes({name: value})
            score = judge.score(runnable)
            if score.value > best.value:
                best, chosen = score, value
        runnable.set_attributes({name: chosen})
    return best
