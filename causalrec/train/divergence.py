"""Finds the term that made a loss stop being a number."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from causalrec.diagnostics import DataError
from causalrec.plan.plan import Objective, Summand
from causalrec.serve import Runnable
from causalrec.train.batches import Batch


class Diverged(DataError):
    """A loss is no longer a number."""


def diverged(runnable: Runnable, objective: Objective, batch: Batch, step: int) -> Diverged:
    culprits = list(_not_numbers(runnable, objective, batch)) or objective.summands
    terms = "; ".join(summand.comment for summand in culprits)
    values = {each.name: batch.read(each) for each in objective.method.parameters}
    gaps = [name for name, v in values.items() if isinstance(v, Tensor) and v.isnan().any()]
    hint = "look for a division by 0 or the log of 0, or lower lr"
    if gaps:
        hint = (
            f"{gaps[0]} is missing on some {objective.rows} rows, and only learned functions "
            "such as mlp and bias can read a missing value"
        )
    return Diverged(f"the loss is not a number at step {step}, in {terms}", hint)


@torch.no_grad()
def _not_numbers(runnable: Runnable, objective: Objective, batch: Batch) -> Iterator[Summand]:
    """The generated loss adds its terms up, so each is compiled alone and run on the same model."""
    for summand in objective.summands if len(objective.summands) > 1 else ():
        losses = runnable.call(replace(objective.method, body=summand.value), batch.read)
        if not (losses * batch.share).sum().isfinite():
            yield summand
