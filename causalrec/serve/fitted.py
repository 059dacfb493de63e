"""Everything that serving needs of a fit."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from causalrec.diagnostics import Diagnostic, UsageError
from causalrec.encode import Encoder
from causalrec.layers import Interactions
from causalrec.resolve.graph import SERVED
from causalrec.serve.running import Runnable


@dataclass(frozen=True)
class Fit:
    """`seen` holds the pairs of the log and the random traffic, and `item_counts` the log's rows
    by item code. Each is None where the graph lacks those ids. `record` is plain JSON.
    """

    runnable: Runnable
    encoder: Encoder
    seen: Interactions | None
    item_counts: Tensor | None
    record: dict[str, Any]
    notes: tuple[Diagnostic, ...] = ()

    def at_strength(self, strength: float, query: str = SERVED) -> "Fit":
        """The same weights, serving this share of the correction."""
        plan = self.runnable.plan
        if strength == 1:
            return self
        if not 0 <= strength <= 1:
            raise UsageError(f"strength must be from 0 to 1, not {strength}")
        if query != SERVED:
            raise UsageError("strength applies to the served query only")
        if plan.adjustable is None:
            raise UsageError(
                "this graph takes no path out when it ranks, so it has no strength to set",
                "a correction made in training is changed with --set and a new fit",
            )
        model = copy.copy(self.runnable.model)
        model.strength = strength
        weaker = replace(plan, queries={**plan.queries, SERVED: plan.adjustable})
        return replace(self, runnable=replace(self.runnable, plan=weaker, model=model))
