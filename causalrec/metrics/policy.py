"""What a new policy would earn, estimated from a log of another policy's choices."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from causalrec.metrics.arrays import finite, numbered_as_met, row_weights
from causalrec.metrics.measured import Measured, ratio


@dataclass(frozen=True)
class WeightSummary:
    low: float
    high: float
    effective_sample_size: float
    n_rows: int

    def to_json(self) -> dict[str, float]:
        return asdict(self)


def policy_value(
    rewards: ArrayLike,
    propensities: ArrayLike,
    target_probabilities: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    predicted_logged: ArrayLike | None = None,
    predicted_target: ArrayLike | None = None,
) -> dict[str, Measured]:
    """The mean reward a row under the target policy: `ips`, `snips` and, given predictions, `dr`.

    `propensities` and `target_probabilities` are each policy's chance of the logged action.
    `predicted_logged` is a model's reward for that action, and `predicted_target` is its mean over
    the target's actions. Rows of one group, such as a user, are resampled together.
    """
    rewards = finite(rewards, "rewards")
    propensities = finite(propensities, "propensities", len(rewards))
    targets = finite(target_probabilities, "target probabilities", len(rewards))
    if (propensities <= 0).any() or (targets < 0).any():
        raise ValueError("propensities must be above 0, and target probabilities at least 0")
    if (predicted_logged is None) != (predicted_target is None):
        raise ValueError("give both predicted_logged and predicted_target, or neither")
    if not len(rewards):
        return {}

    users = None if groups is None else numbered_as_met(groups)
    weights, ones = targets / propensities, np.ones(len(rewards))
    values = {"ips": ratio(weights * rewards, ones, users=users)}
    if weights.any():
        values["snips"] = ratio(weights * rewards, weights, users=users)
    if predicted_logged is not None and predicted_target is not None:
        residuals = rewards - finite(predicted_logged, "predictions", len(rewards))
        direct = finite(predicted_target, "predictions", len(rewards))
        values["dr"] = ratio(direct + weights * residuals, ones, users=users)
    return values


def weight_summary(weights: ArrayLike) -> WeightSummary:
    """The weights' range, and how many equally weighted rows would be as precise (Kish)."""
    weights = row_weights(weights, None)
    if not weights.any():
        return WeightSummary(0.0, 0.0, 0.0, len(weights))
    effective = float(weights.sum() ** 2 / np.square(weights).sum())
    return WeightSummary(float(weights.min()), float(weights.max()), effective, len(weights))
