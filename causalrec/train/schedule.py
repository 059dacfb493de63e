"""How fast a stage moves, which of its rounds is kept, and when it ends."""

import math
from collections.abc import Mapping, Sequence

from causalrec.plan.ir import Attribute, walk
from causalrec.plan.plan import Plan, Stage
from causalrec.train.judges import Score

Course = Mapping[int, Sequence[float]]
"""The stages to run, from 1, each with the paces of its rounds or none to follow its schedule."""
PLATEAU = 5e-4
"""A round that gains less than this share of the objective halves the step size."""
EXACT_PLATEAU = 5e-3
"""Exact steps have no size to halve, and one that gains less than this ends the stage."""
SLOWEST_PACE = 1 / 10
LONG_PLATEAU, UNJUDGED_PLATEAU = 1e-2, 3e-3
"""A long stage closes after a round that gains less than this, unless validation still rises."""
CLOSING_PACE = 0.5
"""The mean pace of its closing round, within which the step size falls to nothing."""
SURE = 2
"""Standard errors by which two scores must differ to count."""
ONWARD_PACE, SMALL_SHARE, MOST_ONWARD_SHARE = 0.25, 0.03, 0.11
"""One slow round takes in a small share of held-back rows. A larger share needs a full one too."""


class Schedule:
    """Depends on nothing but the calls to `keeps`, so repeating those restores it."""

    def __init__(self, stage: Stage, rounds: int, patience: int, replay: Sequence[float]) -> None:
        """`rounds` is the most in one repeat. `replay` gives the paces of an earlier run."""
        self.stage, self.rounds, self.replay = stage, rounds, replay
        self.done = 0
        self._pace, self._lowest = 1.0, float("inf")
        self._stopping = _Stopping(patience)
        self._closes = stage.is_long and not stage.alternation
        self._is_fixed = bool(stage.steps or stage.repeat > 1)

    @property
    def pace(self) -> float:
        """What the next round multiplies the learning rate by."""
        if self.replay:
            return self.replay[self.done]
        return CLOSING_PACE if self._closes and self.done == self.rounds - 1 else self._pace

    @property
    def is_over(self) -> bool:
        if self.replay:
            return self.done == len(self.replay)
        is_stopped = self._stopping.is_over and not (self.stage.steps or self._closes)
        is_settled = self._pace < SLOWEST_PACE or is_stopped
        return is_settled or self.done == self.stage.repeat * self.rounds

    @property
    def was_cut_short(self) -> bool:
        is_improving = self._pace == 1 and not self._stopping.stale
        return not (self._is_fixed or self.replay) and self.rounds > 1 and is_improving

    def keeps(self, objective: float, score: Score | None) -> bool:
        """Take note of a finished round, and say whether its weights are the ones to keep."""
        self.done += 1
        gain, self._lowest = self._lowest - objective, min(self._lowest, objective)
        if self._closes:
            return self._keeps_in_a_long_stage(gain / (abs(objective) or 1), score)
        if not self._is_fixed:
            plateau, slowing = (EXACT_PLATEAU, 0) if self.stage.alternation else (PLATEAU, 0.5)
            self._pace *= 1 if gain > plateau * abs(objective) else slowing
        return score is None or self._stopping.accepts(score)

    def _keeps_in_a_long_stage(self, gain: float, score: Score | None) -> bool:
        has_closed, stopping = self._pace < 1, self._stopping
        is_level, is_kept = gain < UNJUDGED_PLATEAU, True
        if score:
            best = stopping.best
            lead = best.errors_below(score) if best else math.inf
            is_rising = not best or (lead > 1 and score.value > best.value + best.error / 10)
            is_kept = stopping.accepts(score) or (has_closed and lead > -SURE)
            is_falling = stopping.stale > (1 if lead < -SURE else stopping.patience)
            is_level = is_falling or (gain < LONG_PLATEAU and not is_rising)
        self._pace = 0 if has_closed else CLOSING_PACE if is_level else 1
        return is_kept


def onward_course(plan: Plan, kept: Sequence[float], held_share: float) -> Course | None:
    """The rounds that take in the held-back rows from a trial's weights, or None to start over.

    `kept` are the paces of the trial's last stage.
    """
    stages = plan.stages
    if all(stage.alternation for stage in stages):
        return {len(stages): kept[-1:]}
    # A trial that was stopped for overfitting would only overfit further.
    has_closed = stages[-1].is_long and list(kept[-1:]) == [CLOSING_PACE]
    moved = [update.layer for stage in stages for update in stage.updates]
    parts = walk(*(each.method.body for each in plan.objectives), into_methods=True)
    is_timed = Attribute("epoch") in parts or any(each.warmup for each in plan.objectives)
    if not has_closed or is_timed or len(set(moved)) < len(moved) or held_share > MOST_ONWARD_SHARE:
        return None
    paces = [ONWARD_PACE] if held_share < SMALL_SHARE else [1, CLOSING_PACE]
    earlier = {n: [ONWARD_PACE] if stage.is_long else [] for n, stage in enumerate(stages, 1)}
    return earlier | {len(stages): paces}


class _Stopping:
    """Keeps the latest round that is not clearly worse than the best. On few validation rows the
    best round is mostly luck, and a model that has trained for longer is the better bet.
    """

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.best: Score | None = None
        self.stale = self.worse = 0

    def accepts(self, score: Score) -> bool:
        if self.best is None or score.value > self.best.value + 0.01 * self.best.error:
            self.best, self.stale, self.worse = score, 0, 0
            return True
        self.stale += 1
        self.worse = self.worse + 1 if score.errors_below(self.best) > 1 else 0
        return not self.worse

    @property
    def is_over(self) -> bool:
        return self.worse >= self.patience or self.stale >= 3 * self.patience
