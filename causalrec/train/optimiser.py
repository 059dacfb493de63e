"""Adam with the L2 penalty in its gradient, touching only the rows that a sparse gradient holds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from causalrec.layers import Embedding, Intercept, Linear
from causalrec.layers.penalties import Penalty

MOMENTUM, MEMORY, EPSILON = 0.85, 0.99, 1e-10
DENSE_LR = 0.2
"""A network's weights are shared by every row, so they want smaller steps."""
INTERCEPT_LR = 3.0
"""Until the intercept has found its level, every other parameter is pulled towards it."""


@dataclass(eq=False)
class Slot:
    """One parameter and its optimiser state. `l2` is a number, or one for each row of a table."""

    parameter: nn.Parameter
    lr: float
    l2: Tensor | float
    table: Embedding | None = None
    steps: int = 0
    mean: Tensor = field(init=False)
    square: Tensor = field(init=False)
    _average: Tensor = field(init=False)

    def __post_init__(self) -> None:
        weight = self.parameter.detach()
        self.mean = torch.zeros_like(weight)
        # A table keeps one scale for each row, which is indifferent to how its factors are rotated.
        self.square = torch.zeros_like(weight[:, :1] if self.table else weight)
        if self.table:
            self.reached = torch.zeros(len(weight), dtype=torch.bool, device=weight.device)
            self._visits, self._last_visit = (
                torch.zeros_like(self.square),
                torch.zeros_like(self.square),
            )

    @torch.no_grad()
    def step(self, gradient: Tensor, pace: float) -> None:
        self.steps += 1
        if gradient.is_sparse:
            self._step_rows(gradient, pace)
            return
        if self.table:
            self.reached |= gradient.any(1)
        gradient = gradient + self.l2 * self.parameter
        self.parameter.sub_(self._change(gradient, self.mean, self.square, self.steps, pace))

    def state(self) -> dict[str, Tensor]:
        found = {"steps": torch.tensor(self.steps), "mean": self.mean, "square": self.square}
        if self.table:
            found |= {"reached": self.reached, "visits": self._visits, "last": self._last_visit}
        return found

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
        square = self.square / (1 - MEMORY ** max(1, self.steps)) + self._squared(gradient)
        return self.lr * pace / (square.sqrt() + EPSILON)

    @torch.no_grad()
    def penalty(self) -> float:
        return 0.5 * float((self.l2 * self.parameter.square()).sum())

    def _step_rows(self, gradient: Tensor, pace: float) -> None:
        rows, places = gradient._indices()[0].unique(return_inverse=True)
        values = gradient._values()
        summed = values.new_zeros(len(rows), values.shape[1]).index_add_(0, places, values)
        self.reached[rows] |= summed.any(1)
        weight, mean, square, visits, last_visit = (
            each.index_select(0, rows)
            for each in (self.parameter, self.mean, self.square, self._visits, self._last_visit)
        )
        l2 = self.l2[rows] if isinstance(self.l2, Tensor) else self.l2
        # A row pays the penalty for the steps that it sat out, so that rare rows are held as
        # firmly.
        summed.addcmul_(weight, l2 * (self.steps - last_visit))
        weight -= self._change(summed, mean, square, visits.add_(1), pace)
        self.parameter.index_copy_(0, rows, weight)
        self.mean.index_copy_(0, rows, mean)
        self.square.index_copy_(0, rows, square)
        self._visits.index_copy_(0, rows, visits)
        self._last_visit.index_fill_(0, rows, self.steps)

    def _change(
        self, gradient: Tensor, mean: Tensor, square: Tensor, steps: Tensor | int, pace: float
    ) -> Tensor:
        mean.lerp_(gradient, 1 - MOMENTUM)
        square.lerp_(self._squared(gradient), 1 - MEMORY)
        scale = (square / (1 - MEMORY**steps)).sqrt_().add_(EPSILON)
        return mean * (self.lr * pace / (1 - MOMENTUM**steps) / scale)

    def _squared(self, gradient: Tensor) -> Tensor:
        return gradient.square().mean(1, keepdim=True) if self.table else gradient.square()


def slots_of(layer: nn.Module, lr: float, penalties: Iterable[Penalty]) -> Iterator[Slot]:
    is_shallow = isinstance(layer, Linear) and layer.affine.out_features == 1
    for each in penalties:
        if isinstance(each.owner, Embedding):
            yield Slot(each.parameter, lr, each.l2, each.owner)
        elif isinstance(each.owner, Intercept):
            yield Slot(each.parameter, lr * INTERCEPT_LR, each.l2)
        else:
            yield Slot(each.parameter, lr if is_shallow else lr * DENSE_LR, each.l2)
