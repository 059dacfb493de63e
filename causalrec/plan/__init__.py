"""From a complete graph to the plan that a back end prints."""

from causalrec.plan.build import build_plan
from causalrec.plan.plan import Plan, RowSet

__all__ = ["Plan", "RowSet", "build_plan"]
