"""Advances a stage by gradient steps on batches."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from statistics import fmean

import torch
from torch import Tensor

from causalrec.layers import Embedding
from causalrec.layers.penalties import penalties
from causalrec.layers.threads import reserved_for_kernels
from causalrec.plan import RowSet
from causalrec.plan.ir import Layer, layers_of
from causalrec.plan.plan import Objective, Stage, Update
from causalrec.serve import Runnable
from causalrec.train.batches import Batch, stream, whole_set
from causalrec.train.data import TrainingData
from causalrec.train.divergence import Diverged, diverged
from causalrec.train.fusion import Fusion
from causalrec.train.lookahead import meta_gradients
from causalrec.train.negatives import NegativeSampler
from causalrec.train.optimiser import Slot, slots_of

FEWEST_STEPS_IN_A_ROUND = 10
FEWEST_FUSED_LOOKUPS = 10**6
"""A shorter stage is over before Numba has loaded."""
UNLISTED = (RowSet.PAIRS, RowSet.UNLOGGED, RowSet.FACTORED)


class GradientSolver:
    def __init__(self, runnable: Runnable, stage: Stage, data: TrainingData) -> None:
        self.runnable, self.stage, self.data = runnable, stage, data
        self.steps_per_epoch = self._steps_in_an_epoch()
        self.round_steps = self._steps_in_a_round()
        self.total_steps = stage.steps or stage.epochs * self.steps_per_epoch
        self.rounds = math.ceil(self.total_steps / self.round_steps)
        self._step, self._shown = 0, 0.0
        self._read_from(data)
        self._inner: list[Slot] = []
        self._meta: dict[Objective, list[tuple[Slot, Update]]] = defaultdict(list)
        self.mean_weights = self._weight_scales()
        for update in stage.updates:
            scale, own = self.mean_weights.get(update.layer, 1.0), update.layer.penalty or 1.0
            module = runnable.layer(update.layer)
            shared_out = penalties(module, update.l2, own, runnable.plan.feature_l2, scale)
            for slot in slots_of(module, update.lr, shared_out):
                if update.lookahead:
                    self._meta[update.lookahead].append((slot, update))
                else:
                    self._inner.append(slot)
        lookups = runnable.plan.lookups
        trained = {slot.table for slot in self._inner}
        for table in (each for each in runnable.model.modules() if isinstance(each, Embedding)):
            table.sparse = self._is_large(table, lookups) and table in trained and not self._meta
            table.twice_differentiable = bool(self._meta)
        self._fusion = self._fusion_of(self._inner if self._is_worth_fusing(lookups) else [])

    def _steps_in_an_epoch(self) -> int:
        data, sets = self.data, (each.rows for each in self.stage.objectives)
        listed = (data.log if rows in UNLISTED else data.listed(rows) for rows in sets)
        longest = max(data.size if each is data.log else len(each) for each in listed)
        return math.ceil(longest / self.runnable.plan.batch_size)

    def _steps_in_a_round(self) -> int:
        return max(self.steps_per_epoch, FEWEST_STEPS_IN_A_ROUND)

    def _is_large(self, table: Embedding, lookups: int) -> bool:
        """A table no larger than what a batch looks up is quicker to update whole."""
        size = self.runnable.plan.batch_size
        return len(table.weight) > (size // 2 if self.stage.is_long else lookups)

    def _fusion_of(self, fused: Sequence[Slot]) -> Fusion:
        return Fusion(fused)

    def _batch_size(self, rows: RowSet) -> int:
        return self.runnable.plan.batch_size

    def _read_from(self, source: TrainingData) -> None:
        self._source = source
        self._streams: dict[Objective, Iterator[Batch]] = {}
        self._negatives = NegativeSampler(self.runnable, source, pooled=self.stage.is_long)

    def _is_worth_fusing(self, lookups: int) -> bool:
        is_long = self.total_steps * min(lookups, self.data.size) >= FEWEST_FUSED_LOOKUPS
        return is_long and self.runnable.device.type == "cpu" and not self._meta

    def advance(self, round_: int, pace: float) -> float:
        self.runnable.model.train()
        self._streams.clear()
        self._negatives.restart()
        steps = min(self.round_steps, self.total_steps - round_ * self.round_steps)
        # Batches jostle the parameters, and the average of a round's later steps is far steadier.
        is_closing = self.stage.is_long and pace < 1
        is_noisy = self.steps_per_epoch > 1 and not (self.stage.steps or is_closing)
        averaged = [slot for slot in self._inner if is_noisy and self._is_averaged(slot)]
        stride = steps // 16 + 1 if self.stage.is_long else 1
        noted = range(steps // 2, steps, stride)
        losses = []
        with reserved_for_kernels() if self._is_all_lookups() else nullcontext():
            for step in range(steps):
                falling = 2 * (1 - (step + 0.5) / steps) if is_closing else 1
                losses.append(self._take_step(pace * falling))
                for slot in averaged if step in noted else ():
                    slot.note(noted.index(step) + 1)
        for slot in averaged:
            slot.settle()
        penalty = 0.0 if self._meta else sum(slot.penalty() for slot in self._inner)
        # The later steps of a long round say sooner where it ended.
        loss = fmean(losses[steps // 2 :] if self.stage.is_long else losses)
        return (loss + penalty) / self.data.size

    def _is_averaged(self, slot: Slot) -> bool:
        """A large table is only worth a pass where passes are few."""
        return self.stage.is_long or not (slot.table and slot.table.sparse)

    def _is_all_lookups(self) -> bool:
        """Whether the fused kernels do most of a step's work, and no matrix product does."""
        layers = layers_of(*(each.method.body for each in self.stage.objectives))
        is_dense = any(each.is_network or each.part.kind == "GraphConvolution" for each in layers)
        is_factored = any(each.rows is RowSet.FACTORED for each in self.stage.objectives)
        return bool(self._fusion.tables) and not (is_dense or is_factored)

    def reached(self) -> Iterator[tuple[Embedding, Tensor]]:
        return ((slot.table, slot.reached) for slot in self._inner if slot.table)

    def state(self) -> dict[str, Tensor]:
        found = {"progress": torch.tensor([self._step, self._shown], dtype=torch.float64)}
        for place, slot in enumerate(self._slots):
            found |= {f"{place}.{name}": value for name, value in slot.state().items()}
        return found

    def restore(self, state: Mapping[str, Tensor]) -> None:
        step, self._shown = state["progress"].tolist()
        self._step = int(step)
        for place, slot in enumerate(self._slots):
            slot.restore({name: state[f"{place}.{name}"] for name in slot.state()})

    @property
    def _slots(self) -> list[Slot]:
        return [*self._inner, *(slot for slots in self._meta.values() for slot, _ in slots)]

    def _take_step(self, pace: float) -> float:
        """One step on every objective. Gives the loss that shows progress: the outer, if any."""
        step = self._step
        self._step += 1
        self.runnable.model.epoch = step // self.steps_per_epoch
        due = [o for o in self.stage.objectives if step >= o.warmup and step % o.every == 0]
        with self._fusion.reading():
            loss = sum(self._loss(objective) for objective in due)
        if not (isinstance(loss, Tensor) and loss.requires_grad):
            return 0.0
        parameters = [slot.parameter for slot in self._inner]
        is_ahead = any(each.is_due(step) for slots in self._meta.values() for _, each in slots)
        found = torch.autograd.grad(loss, parameters, create_graph=is_ahead, allow_unused=True)
        moved = [(slot, g) for slot, g in zip(self._inner, found, strict=True) if g is not None]
        if not self._meta:
            self._shown = float(loss.detach())
        elif is_ahead or step == 0:
            self._shown = float(self._look_ahead(moved, step, pace))
        self._fusion.step({slot: gradient.detach() for slot, gradient in moved}, pace)
        return self._shown

    def _look_ahead(self, moved: list[tuple[Slot, Tensor]], step: int, pace: float) -> Tensor:
        parameters, gradients = [slot.parameter for slot, _ in moved], [g for _, g in moved]
        rates = [slot.rate(gradient.detach(), pace) for slot, gradient in moved]
        changes: list[tuple[Slot, Tensor]] = []
        outer = []
        for objective, slots in self._meta.items():
            awake = [slot for slot, update in slots if update.is_due(step)]
            loss, found = meta_gradients(
                parameters,
                gradients if awake else [gradient.detach() for gradient in gradients],
                rates,
                lambda objective=objective: self._loss(objective),  # type: ignore[misc]
                [slot.parameter for slot in awake],
            )
            outer.append(loss)
            changes += zip(awake, found, strict=True)
        for slot, gradient in changes:
            slot.step(gradient, pace)
        return torch.stack(outer).sum()

    def next_batch(self, objective: Objective) -> Batch:
        if objective not in self._streams:
            rows, size = objective.rows, self._batch_size(objective.rows)
            self._streams[objective] = stream(self._source, rows, size, self.stage.is_long)
        batch = next(self._streams[objective])
        if objective.rows is RowSet.SAMPLED:
            return self._negatives.after(batch)
        return self._negatives.against(batch) if objective.rows is RowSet.RANKED else batch

    def _loss(self, objective: Objective) -> Tensor:
        batch = self.next_batch(objective)
        losses = self.runnable.call(objective.method, batch.read).expand(len(batch.rows))
        loss = (losses * batch.share).sum()
        if not loss.isfinite():
            raise self._diverged(objective, batch)
        return loss

    def _diverged(self, objective: Objective, batch: Batch) -> Diverged:
        return diverged(self.runnable, objective, batch, self._step)

    @torch.no_grad()
    def _weight_scales(self) -> dict[Layer, float]:
        """The penalty grows with the weights, so that 1 / p and w / mean(w) train alike."""
        scales: dict[Layer, float] = {}
        for weight in self.stage.weights:
            batches = whole_set(self.data, RowSet.LOG)
            total = sum(float(self.runnable.on(weight.method, each.rows).sum()) for each in batches)
            for layer in weight.layers:
                scales[layer] = max(scales.get(layer, 1.0), total / len(self.data.log))
        return scales
