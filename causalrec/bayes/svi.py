"""Advances a stage by Pyro's SVI, on the generated model and guide."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence

import pyro
import torch
from pyro.infer import SVI, Trace_ELBO, TraceEnum_ELBO
from pyro.optim import PyroOptim
from torch import Tensor

from causalrec.diagnostics import DataError
from causalrec.emit.pyro_module import stage_prefix
from causalrec.layers import Embedding, Features
from causalrec.layers.bayesian import WIDEST_PRIOR, Bayesian, NegativeWeight
from causalrec.plan import RowSet
from causalrec.plan.ir import Free, Input
from causalrec.plan.plan import Objective, Stage
from causalrec.plan.plates import Plate, plates_of
from causalrec.serve import Runnable
from causalrec.train.batches import Batch
from causalrec.train.data import TrainingData
from causalrec.train.gradient import GradientSolver
from causalrec.train.optimiser import Slot

Arguments = tuple[object, ...]


class SlotOptimiser(PyroOptim):
    """The steps that the PyTorch back end takes, with the model's priors for their penalties."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        super().__init__(torch.optim.Adam, {})
        self.slots, self.pace = slots, 1.0
        self.precisions = {s: torch.as_tensor(s.l2).clamp_min(WIDEST_PRIOR**-2) for s in slots}
        self.reached = {slot: slot.reached.clone() for slot in slots if slot.table}
        for slot in slots:
            slot.l2 = 0.0

    @torch.no_grad()
    def __call__(self, params: object, *args: object, **kwargs: object) -> None:
        for slot in self.slots:
            gradient = slot.parameter.grad
            assert gradient is not None
            if slot.table:  # the prior moves every row, so look for more than its pull
                pull = self.precisions[slot] * slot.parameter
                excess = (gradient - pull).norm(dim=1)
                self.reached[slot] |= excess > 1e-4 * pull.norm(dim=1)
            slot.step(gradient, self.pace)

    def normaliser(self) -> float:
        """What the priors add to the loss whatever the weights are."""
        return sum(
            0.5 * float((2 * math.pi / precision).log().mean()) * slot.parameter.numel()
            for slot, precision in self.precisions.items()
        )


class SVISolver(GradientSolver):
    def __init__(self, runnable: Runnable, stage: Stage, data: TrainingData) -> None:
        super().__init__(runnable, stage, data)
        model, prefix = runnable.model, stage_prefix(stage, runnable.plan)
        assert isinstance(model, Bayesian)
        for layer in (update.layer for update in stage.updates):
            model.mean_weights[layer.name] = self.mean_weights.get(layer, 1.0)
        for table in (each for each in model.modules() if isinstance(each, Embedding)):
            table.sparse = False
        self._plates = plates_of(stage, runnable.plan)
        enumerates = any(site.latents for plate in self._plates for site in plate.sites)
        self._elbo = (TraceEnum_ELBO if enumerates else Trace_ELBO)(max_plate_nesting=1)
        self._optimiser = SlotOptimiser(self._inner)
        self._normaliser = self._optimiser.normaliser()
        programs = getattr(model, f"{prefix}model"), getattr(model, f"{prefix}guide")
        self._svi = SVI(*programs, self._optimiser, loss=self._mean_loss)

    def advance(self, round_: int, pace: float) -> float:
        self._optimiser.pace = pace
        with (
            pyro.get_param_store().scope(),
            pyro.validation_enabled(False),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Encountered NaN")  # reported below, with its line
            try:
                return super().advance(round_, pace)
            except NegativeWeight as error:
                message = f"a negative weight has no Bayesian reading, and {error}"
                raise DataError(message, "use --backend torch") from None

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        return ((s.table, rows) for s, rows in self._optimiser.reached.items() if s.table)

    def state(self) -> dict[str, Tensor]:
        reached = self._optimiser.reached.values()
        return super().state() | {f"evidence.{place}": rows for place, rows in enumerate(reached)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        super().restore(state)
        for place, rows in enumerate(self._optimiser.reached.values()):
            rows.copy_(state[f"evidence.{place}"])

    def _take_step(self, pace: float) -> float:
        batches = {objective: self.next_batch(objective) for objective in self.stage.objectives}
        loss = self._svi.step(self._calls(batches))
        if not math.isfinite(loss):
            raise self._diverged(*next(iter(batches.items())))
        return loss - self._normaliser

    def _mean_loss(self, model: Callable, guide: Callable, calls: Sequence[Arguments]) -> Tensor:
        losses = [self._elbo.differentiable_loss(model, guide, *each) for each in calls]
        return torch.stack(losses).mean()

    def _calls(self, batches: dict[Objective, Batch]) -> list[Arguments]:
        """Logged and unlogged pairs take a call each, and the mean of the two is unbiased."""
        if len(self._plates) > 1:
            return [tuple(_arguments(p, p.objectives[0], batches) for p in self._plates)]
        (plate,) = self._plates
        return [_arguments(plate, objective, batches) for objective in plate.objectives]


def _arguments(plate: Plate, objective: Objective, batches: dict[Objective, Batch]) -> Arguments:
    """A plate has one scale, so the rows that a batch gives no share are left out."""
    batch, strata = batches[objective], len(plate.objectives)
    shares = torch.as_tensor(batch.share, device=batch.rows.device).expand(len(batch.rows))
    kept = shares > 0
    if strata > 1 and objective.rows is RowSet.LOG:
        assert batch.once
        kept = torch.rand_like(shares) < batch.once()  # a pair counts once, however often logged
    if not kept.any():
        kept, shares = ~kept, torch.full_like(shares, 1e-30)

    def read(each: Free | Input) -> object:
        if each not in objective.method.parameters:
            return shares.new_zeros(int(kept.sum()))  # whether the pair is logged
        value = batch.read(each)
        if kept.all():
            return value
        assert isinstance(value, Tensor | Features)
        return value[kept] if isinstance(value, Tensor) else Features(*(v[kept] for v in value))

    total_rows = strata * float(shares[kept].sum())
    return (*map(read, (*plate.required, *plate.optional)), total_rows)
