"""How good scores and rankings are, with intervals, and the splits to measure them on."""

from causalrec.metrics.catalogue import catalogue_metrics, coverage, gini, head_items
from causalrec.metrics.concordance import auc, auc_influence
from causalrec.metrics.measured import (
    Estimate,
    Measured,
    higher_is_better,
    mean_over_seeds,
    paired_difference,
)
from causalrec.metrics.policy import WeightSummary, policy_value, weight_summary
from causalrec.metrics.rows import row_metrics
from causalrec.metrics.splits import balanced_split, per_user_split, random_split, temporal_split

__all__ = [
    "Estimate",
    "Measured",
    "WeightSummary",
    "auc",
    "auc_influence",
    "balanced_split",
    "catalogue_metrics",
    "coverage",
    "gini",
    "head_items",
    "higher_is_better",
    "mean_over_seeds",
    "paired_difference",
    "per_user_split",
    "policy_value",
    "random_split",
    "row_metrics",
    "temporal_split",
    "weight_summary",
]
