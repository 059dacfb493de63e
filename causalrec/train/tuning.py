"""Searches the values that training reads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from causalrec.layers.em_sides import FEWEST_DRAWS, MOST_EXACT_PAIRS
from causalrec.plan import Plan
from causalrec.plan.tunes import Tunable
from causalrec.train.divergence import Diverged
from causalrec.train.judges import Score
from causalrec.train.trainer import Trained

Values = dict[Tunable, float]
TRIALS_BY_WORK = ((3e4, 16), (5e5, 12), (2e6, 6), (8e6, 3))
NETWORK_WORK, PAIR_WORK = 8, 0.05


@dataclass(frozen=True)
class Trial:
    """`places` says where each value lies in its range, from 0 to 1."""

    values: Values
    places: tuple[float, ...]
    score: Score


def usual_trials(plan: Plan, space: Sequence[Tunable]) -> int:
    """Fewer where each costs more, and no more than the number of values warrants."""
    schema = plan.schema
    work = schema.rows * (1 + sum(each.count for each in plan.negatives))
    if any(stage.em for stage in plan.stages):
        sampled = max(MOST_EXACT_PAIRS, FEWEST_DRAWS * (schema.users + schema.items))
        work = int(PAIR_WORK * min(schema.users * schema.items, sampled))
    elif any(layer.is_network for layer in plan.layers):
        work *= NETWORK_WORK
    affordable = next((trials for limit, trials in TRIALS_BY_WORK if work <= limit), 1)
    return (
        min(affordable, 1 + 5 * len(space) if schema.users or schema.items else 3 * len(space)) or 1
    )


def search(
    space: Sequence[Tunable],
    count: int,
    seed: int,
    train: Callable[[Values], Trained],
    on_best: Callable[[Trained], None],
) -> tuple[Values, Trained, list[Trial]]:
    """The chosen values, the model trained with them, and every trial. The first is the middle."""
    trials: list[Trial] = []
    best: tuple[Trial, Trained] | None = None

    def attempt(places: Sequence[float]) -> tuple[Trial, Trained]:
        values = {each: each.at(place) for each, place in zip(space, places, strict=True)}
        trained = train(values)
        assert trained.score
        trials.append(Trial(values, tuple(places), trained.score))
        return trials[-1], trained

    if count == 1 or not space:
        trial, trained = attempt([0.5] * len(space))
        return trial.values, trained, trials
    failure = None
    proposals = _Proposals(len(space), count, seed)
    for _ in range(count - 1 if count > 3 else count):
        try:
            found = attempt(proposals.next())
        except Diverged as error:
            failure = error
            proposals.tell(-math.inf)
            continue
        proposals.tell(found[0].score.value)
        best = found if best is None or found[0].score.value > best[0].score.value else best
        on_best(best[1])
    if best is None:
        raise failure or AssertionError
    if count > 3:
        try:
            central = attempt(_centre(trials, best[0]))
            best = central if central[0].score.errors_below(best[0].score) < 1.5 else best
        except Diverged:
            pass
    on_best(best[1])
    return best[0].values, best[1], trials


def _centre(trials: Sequence[Trial], best: Trial) -> list[float]:
    """The middle of the trials that the validation rows cannot tell from the best.

    With few rows the best trial is largely the luckiest. With many, this is the best trial itself.
    """
    weights = [math.exp(-0.5 * trial.score.errors_below(best.score) ** 2) for trial in trials]
    return list(np.average([trial.places for trial in trials], axis=0, weights=weights))


class _Proposals:
    """The middle, then points that cover the space evenly, then Optuna's TPE."""

    def __init__(self, dimensions: int, count: int, seed: int) -> None:
        import optuna
        from scipy.stats import qmc

        self._names = [str(place) for place in range(dimensions)]
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        spread = qmc.LatinHypercube(dimensions, scramble=False, seed=seed).random(
            max(2, count // 4 * 2)
        )
        for places in [[0.5] * dimensions, *spread.tolist()]:
            self._study.enqueue_trial(dict(zip(self._names, places, strict=True)))

    def next(self) -> list[float]:
        self._trial = self._study.ask()
        return [self._trial.suggest_float(name, 0, 1) for name in self._names]

    def tell(self, score: float) -> None:
        self._study.tell(self._trial, score)
