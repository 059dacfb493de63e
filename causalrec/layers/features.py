"""The value of a node with mixed columns, tags or a history."""

from typing import NamedTuple

from torch import Tensor


class Features(NamedTuple):
    """Weighted slots of one vocabulary, both shaped (rows, slots). Padding has weight 0."""

    slots: Tensor
    weights: Tensor
