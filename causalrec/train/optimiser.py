"""Adam with the L2 penalty in its gradient. A table moves row by row."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from causalrec.layers import Embedding, Intercept, Linear
from causalrec.layers.penalties import Penalty
from causalrec.layers.threads import in_parts

MOMENTUM, MEMORY, EPSILON = 0.85, 0.99, 1e-10
DENSE_LR = 0.2
"""A network's weights are shared by every row, so they want smaller steps."""
INTERCEPT_LR = 3.0
"""Until the intercept has found its level, every other parameter is pulled towards it."""


@dataclass(eq=False)
class Slot:
    """One parameter and its optimiser state. `l2` is a number, or one for each row of a table.

    A row of a table has one scale, which is indifferent to how its factors are rotated. Its
    `memory` holds that mean square, how full its two running means are, and its last step.
    """

    parameter: nn.Parameter
    lr: float
    l2: Tensor | float
    table: Embedding | None = None
    steps: int = 0
    mean: Tensor = field(init=False)
    memory: Tensor = field(init=False)
    _average: Tensor = field(init=False)

    def __post_init__(self) -> None:
        weight = self.parameter.detach()
        self.mean = torch.zeros_like(weight)
        self.memory = weight.new_zeros((len(weight), 4) if self.table else weight.shape)
        if self.table:
            self.reached = torch.zeros(len(weight), dtype=torch.bool, device=weight.device)

    @torch.no_grad()
    def step(self, gradient: Tensor, pace: float) -> None:
        """A sparse gradient moves only the rows that it holds."""
        self.steps += 1
        if not self.table:
            gradient = gradient + self.l2 * self.parameter
            self.mean.lerp_(gradient, 1 - MOMENTUM)
            self.memory.lerp_(gradient.square(), 1 - MEMORY)
            scale = (self.memory / (1 - MEMORY**self.steps)).sqrt_().add_(EPSILON)
            rate = self.lr * pace / (1 - MOMENTUM**self.steps)
            self.parameter.addcdiv_(self.mean, scale, value=-rate)
        elif gradient.is_sparse:
            rows, places = gradient._indices()[0].unique(return_inverse=True)
            values = gradient._values()
            summed = values.new_zeros(len(rows), values.shape[1]).index_add_(0, places, values)
            self.reached[rows] |= summed.any(1)
            whole = (self.parameter, self.mean, self.memory)
            parts = [each.index_select(0, rows) for each in whole]
            l2 = self.l2[rows] if isinstance(self.l2, Tensor) else self.l2
            self._move(summed, parts[0], parts[1], parts[2], l2, pace)
            for each, part in zip(whole, parts, strict=True):
                each.index_copy_(0, rows, part)
        else:
            self.reached |= gradient.any(1)
            self._move(gradient, self.parameter, self.mean, self.memory, self.l2, pace)

    @torch.no_grad()
    def step_fused(self, rows: Tensor, gradients: Tensor, pace: float) -> None:
        """The same step for these distinct rows, in one pass on the CPU. It zeroes `gradients`."""
        from causalrec.layers.row_kernels import adam

        self.steps += 1
        state = (self.parameter, self.mean, self.memory, self.reached)
        rates = torch.tensor([self.lr * pace, 1 - MOMENTUM, 1 - MEMORY, EPSILON])
        l2 = torch.as_tensor(self.l2, dtype=torch.float32).view(-1)
        in_parts(adam, (rows, gradients), *state, l2, float(self.steps), rates)
        torch.autograd.graph.increment_version(self.parameter)  # caches look for a new version

    def state(self) -> dict[str, Tensor]:
        found = {"steps": torch.tensor(self.steps), "mean": self.mean, "memory": self.memory}
        return found | ({"reached": self.reached} if self.table else {})

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, value in self.state().items():
            value.copy_(state[name])
        self.steps = int(state["steps"])

    @torch.no_grad()
    def note(self, count: int) -> None:
        """Make the parameter's present value the `count`-th of a running average."""
        self._average = (
            self.parameter.clone() if count == 1 else self._average.lerp_(self.parameter, 1 / count)
        )

    @torch.no_grad()
    def settle(self) -> None:
        self.parameter.copy_(self._average)

    def rate(self, gradient: Tensor, pace: float) -> Tensor:
        """What the next step multiplies this gradient by, momentum aside."""
        past, square = self.memory, gradient.square()
        if self.table:
            past, square = past[:, :1], square.mean(1, keepdim=True)
        square = past / (1 - MEMORY ** max(1, self.steps)) + square
        return self.lr * pace / (square.sqrt() + EPSILON)

    @torch.no_grad()
    def penalty(self) -> float:
        if not self.table:
            return 0.5 * float((self.l2 * self.parameter.square()).sum())
        lengths = torch.linalg.vector_norm(self.parameter, dim=1, keepdim=True)
        return 0.5 * float((self.l2 * lengths.square()).sum())

    def _move(
        self,
        gradient: Tensor,
        weight: Tensor,
        mean: Tensor,
        memory: Tensor,
        l2: Tensor | float,
        pace: float,
    ) -> None:
        square, mean_filled, square_filled, last_step = memory.split(1, dim=1)
        # A row pays the penalty for the steps that it sat out, which holds rare rows as firmly.
        gradient = gradient.addcmul(weight, l2 * (self.steps - last_step))
        mean.lerp_(gradient, 1 - MOMENTUM)
        square.lerp_(gradient.square().mean(1, keepdim=True), 1 - MEMORY)
        mean_filled.mul_(MOMENTUM).add_(1 - MOMENTUM)
        square_filled.mul_(MEMORY).add_(1 - MEMORY)
        last_step.fill_(self.steps)
        scale = (square / square_filled).sqrt_().add_(EPSILON).mul_(mean_filled)
        weight.addcdiv_(mean, scale, value=-self.lr * pace)


def slots_of(layer: nn.Module, lr: float, penalties: Iterable[Penalty]) -> Iterator[Slot]:
    is_shallow = isinstance(layer, Linear) and layer.affine.out_features == 1
    for each in penalties:
        if isinstance(each.owner, Embedding):
            yield Slot(each.parameter, lr, each.l2, each.owner)
        elif isinstance(each.owner, Intercept):
            yield Slot(each.parameter, lr * INTERCEPT_LR, each.l2)
        else:
            yield Slot(each.parameter, lr if is_shallow else lr * DENSE_LR, each.l2)
