"""The operators of `encode.operators` on tensors, in the few double-precision steps ONNX has."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from causalrec.encode.values import Array


def blanked(values: Tensor, *operands: Tensor) -> Tensor:
    """Empty wherever an operand is."""
    return torch.where(reduce(torch.logical_or, map(torch.isnan, operands)), torch.nan, values)


def place_among(values: Tensor, known: Array) -> Tensor:
    """Each value's place in `known`, from 1, and 0 if it has none."""
    order = np.argsort(known)[: np.count_nonzero(~np.isnan(known))]
    if not len(order):
        return torch.zeros_like(values, dtype=torch.long)
    ordered = torch.from_numpy(known[order])
    nearest = torch.searchsorted(ordered, values).clamp_max(len(order) - 1)
    return torch.where(ordered[nearest] == values, torch.from_numpy(order + 1)[nearest], 0)


def _keeping_gaps(compute: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda left, right: blanked(compute(left, right).double(), left, right)


def _settled_by(answer: bool) -> Callable[..., Tensor]:
    """One side with this truth value decides, even when the other is empty."""

    def compute(left: Tensor, right: Tensor) -> Tensor:
        one, other = (side.abs() > 0 if answer else side == 0 for side in (left, right))
        is_settled = one | other
        result = (is_settled if answer else ~is_settled).double()
        return torch.where(is_settled, result, blanked(result, left, right))

    return compute


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "+": torch.add,
    "-": torch.sub,
    "*": torch.mul,
    "/": torch.div,
    "^": _keeping_gaps(torch.pow),
    "==": _keeping_gaps(torch.eq),
    "!=": _keeping_gaps(torch.ne),
    "<": _keeping_gaps(torch.lt),
    "<=": _keeping_gaps(torch.le),
    ">": _keeping_gaps(torch.gt),
    ">=": _keeping_gaps(torch.ge),
    "and": _settled_by(False),
    "or": _settled_by(True),
}

FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "tanh": torch.tanh,
    "relu": torch.relu,
    "elu": lambda x: torch.where(x > 0, x, x.exp() - 1),
    "softplus": lambda x: x.relu() + (-x.abs()).exp().log1p(),
    "exp": torch.exp,
    "log": torch.log,
    "log2": lambda x: x.log() / torch.tensor(np.log(2)),
    "log1p": torch.log1p,
    "sqrt": torch.sqrt,
    "abs": torch.abs,
    "clip": lambda x, low, high: x.maximum(low).minimum(high),
}
