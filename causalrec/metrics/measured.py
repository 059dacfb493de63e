"""A metric with each user's share in its error, from which every interval follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from causalrec.metrics.arrays import Floats, Indices, sums_by

Bounds: TypeAlias = tuple[float, float]
ANY: Bounds = (-np.inf, np.inf)
NOT_NEGATIVE: Bounds = (0.0, np.inf)
SHARE: Bounds = (0.0, 1.0)

_RESAMPLES = 2000
# More users than this are pooled at random, which keeps the variance and bounds the cost.
_MOST_POOLS = 1000
_LOWER_IS_BETTER = frozenset({"nll", "mse", "mae", "gini"})


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def to_json(self) -> dict[str, float]:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True, eq=False)
class Measured:
    """A metric on one set of test rows.

    `influence` has an entry for each user (or row) and sums to zero. To first order, the metric
    on a resample of users is `value` plus the sum of their entries.
    """

    value: float
    influence: Floats = field(repr=False)
    bounds: Bounds = field(default=ANY, repr=False)

    def estimate(self, seed: int = 0) -> Estimate:
        return mean_over_seeds([self], seed)

    def standard_error(self) -> float:
        return float(np.sqrt(np.square(self.influence).sum()))


def ratio(
    totals: Floats, weights: Floats, bounds: Bounds = ANY, users: Indices | None = None
) -> Measured:
    """The sum of `totals` over that of `weights`. Rows of one user are resampled together."""
    value = float(np.clip(totals.sum() / weights.sum(), *bounds))
    influence = (totals - value * weights) / weights.sum()
    # One user alone has no spread, so there the rows are resampled.
    if users is not None and users.any():
        influence = sums_by(users, influence)
    return Measured(value, influence, bounds)


def higher_is_better(name: str) -> bool:
    """Also for a decorated name, such as `gini@20`."""
    return name.partition("@")[0] not in _LOWER_IS_BETTER


def mean_over_seeds(runs: Sequence[Measured], seed: int = 0) -> Estimate:
    """One model's mean over training seeds, uncertain through both users and seeds."""
    _check_same_users(runs)
    return _interval(_mean_value(runs), _mean_influence(runs), [runs], runs[0].bounds, seed)


def paired_difference(
    first: Sequence[Measured], second: Sequence[Measured], seed: int = 0
) -> Estimate:
    """`first` minus `second`, measured on the same test rows in the same order."""
    _check_same_users(first, second)
    value = _mean_value(first) - _mean_value(second)
    influence = _mean_influence(first) - _mean_influence(second)
    low, high = first[0].bounds
    return _interval(value, influence, [first, second], (low - high, high - low), seed)


def _check_same_users(*models: Sequence[Measured]) -> None:
    if not all(models):
        raise ValueError("each model needs at least one run")
    if len({len(run.influence) for runs in models for run in runs}) > 1:
        raise ValueError("the runs were not measured on the same test rows")


def _mean_value(runs: Sequence[Measured]) -> float:
    return float(np.mean([run.value for run in runs]))


def _mean_influence(runs: Sequence[Measured]) -> Floats:
    return np.mean([run.influence for run in runs], axis=0)


def _interval(
    value: float, influence: Floats, models: list[Sequence[Measured]], bounds: Bounds, seed: int
) -> Estimate:
    random = np.random.default_rng(seed)
    errors = _user_errors(influence, random) + _seed_errors(models, random)
    low, high = np.clip(value + np.quantile(errors, [0.025, 0.975]), *bounds)
    return Estimate(value, min(value, float(low)), max(value, float(high)))


def _user_errors(influence: Floats, random: np.random.Generator) -> Floats:
    # Sorted before the shuffle, so that the order of the rows cannot move the interval.
    shuffled = random.permutation(np.sort(influence))
    pools = sums_by(np.arange(len(shuffled)) % _MOST_POOLS, shuffled)
    return pools[random.integers(len(pools), size=(_RESAMPLES, len(pools)))].sum(axis=1)


def _seed_errors(models: list[Sequence[Measured]], random: np.random.Generator) -> Floats:
    """Student's t with Welch's degrees of freedom: a bootstrap of three seeds is far too narrow."""
    values = [[run.value for run in runs] for runs in models if len(runs) > 1]
    variances = np.array([np.var(seeds, ddof=1) / len(seeds) for seeds in values])
    if not variances.sum():
        return np.zeros(_RESAMPLES)
    shares = variances / variances.sum()
    freedom = 1 / np.sum(shares**2 / [len(seeds) - 1 for seeds in values])
    return np.sqrt(variances.sum()) * random.standard_t(freedom, _RESAMPLES)
